package activities_test

import (
	"context"
	"database/sql"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

const (
	tfLocal = "terraform {\nbackend \"local\" {}\n}\n"
	tfPlain = `
variable "s" { default = "default" }
resource "terraform_data" "a" { input = var.s }
output "s" { value = terraform_data.a.output }
`
	// tfSlow notes its start in tf/begun, and ends once tf/go exists.
	tfSlow = tfPlain + `
resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "echo >> begun; until [ -e go ]; do sleep 0.05; done" }
}
`
	// tfFlaky fails until tf/tries has three lines.
	tfFlaky = tfPlain + `
resource "terraform_data" "flaky" {
  depends_on = [terraform_data.a]
  provisioner "local-exec" { command = "echo try >> tries; [ $(wc -l < tries) -ge 3 ]" }
}
`
)

// tfRig has a configuration in tf/.
type tfRig struct {
	*rig.Rig
	t *testing.T
}

func newTFRig(t *testing.T, source string) tfRig {
	t.Parallel()
	// The wrapper keeps the version check off, and the tests apart from the user's own settings.
	return tfRig{t: t, Rig: rig.New(t, rig.Files{
		"tf/main.tf": source,
		"terraform":  "#!/bin/sh\necho $1 >> calls\nCHECKPOINT_DISABLE=1 TF_CLI_CONFIG_FILE=/dev/null exec terraform \"$@\"\n",
	})}
}

func tfInput(settings workflows.Terraform) workflows.TerraformInput {
	settings.Dir, settings.Binary = "tf", "./terraform"
	return workflows.TerraformInput{Terraform: settings, Yes: true}
}

func onState(file string) workflows.Terraform {
	return workflows.Terraform{BackendConfig: workflows.List{"path=" + file}}
}

func (r tfRig) start(id string, definition any, settings workflows.Terraform) *rig.Execution {
	return r.Prepare(id).Start(definition, tfInput(settings))
}

func (r tfRig) byHand(arguments ...string) {
	command := exec.CommandContext(r.t.Context(), r.Path("terraform"), arguments...)
	command.Dir = r.Path("tf")
	output, err := command.CombinedOutput()
	require.NoError(r.t, err, "%s", output)
}

func (r tfRig) calls() []string { return strings.Fields(r.Read("tf/calls")) }

func (r tfRig) awaitLine(id string) {
	r.Eventually(id+" is in line", func() bool {
		state, _ := r.Store.QueuedFor(r.t.Context(), id)
		return state != ""
	})
}

// awaitReview waits for the question that follows the given number of Terraform plans.
func (r tfRig) awaitReview(id string, plans int) {
	r.Eventually(id+" waits for an answer", func() bool {
		made := strings.Count(r.Read("tf/calls"), "show")
		run, _ := r.Store.Run(r.t.Context(), id)
		return made >= plans && run.Status == wire.Waiting
	})
}

func (r tfRig) problem(id string) string {
	failure := r.Results(id)["localhost"].Error
	require.NotNil(r.t, failure)
	return failure.Msg
}

func TestAQueuedDestroyDestroysItsOwnState(t *testing.T) {
	r := newTFRig(t, tfSlow+tfLocal)
	r.Write("tf/go", "")
	r.start("staging", workflows.TerraformApply, onState("staging.tfstate")).Wait().Expect(workflows.Completed)
	require.NoError(t, os.Remove(r.Path("tf/go")))

	apply := r.start("apply", workflows.TerraformApply, onState("prod.tfstate"))
	r.Eventually("the apply is under way", func() bool { return r.Read("tf/begun") == "\n\n" })
	destroy := r.start("destroy", workflows.TerraformDestroy, onState("prod.tfstate"))
	r.awaitLine("destroy")
	r.start("plan", workflows.TerraformPlan, onState("staging.tfstate")).Wait().Expect(workflows.Completed)
	r.byHand("init", "-backend-config=path=staging.tfstate")
	assert.Equal(t, []string{"init", "apply", "init", "apply", "plan", "show", "init"}, r.calls(), "the destroy waits, and no init is repeated")

	r.Write("tf/go", "")
	apply.Wait().Expect(workflows.Completed)
	destroy.Wait().Expect(workflows.Completed)
	assert.Contains(t, r.Read("tf/staging.tfstate"), "terraform_data")
	assert.Contains(t, r.Read("tf/prod.tfstate"), `"resources": []`)
}

func TestAnApprovedTerraformPlanKeepsItsWorkspaceAndGivesUpItsTurn(t *testing.T) {
	r := newTFRig(t, tfPlain)
	reviewed := r.start("reviewed", workflows.TerraformApply, workflows.Terraform{RequireApproval: true, ReturnOutput: true})
	r.awaitReview("reviewed", 1)
	r.start("meanwhile", workflows.TerraformPlan, workflows.Terraform{}).Wait().Expect(workflows.Completed)
	r.byHand("workspace", "new", "other")

	reviewed.Env.SignalWorkflow(wire.SignalApprove, nil)
	assert.Contains(t, string(reviewed.Wait().Expect(workflows.Completed).Result.Outputs["s"]), `"default"`)
	assert.Contains(t, r.Read("tf/terraform.tfstate"), "terraform_data")
	assert.Equal(t, "other", r.Read("tf/.terraform/environment"))
	left, _ := os.ReadDir(r.Path(".rivet/terraform-plans"))
	assert.Empty(t, left)

	retry := tfInput(workflows.Terraform{})
	retry.Request = r.Request(record.Request{SameStateAs: "reviewed"})
	assert.Contains(t, r.Run(workflows.TerraformDestroy, retry).Expect(workflows.Failed).Result.Error.Reason, "not the one that the run reviewed began with")
	assert.NotContains(t, r.calls(), "destroy")
}

func TestOnlyAnAnswerThatNamesItsTerraformPlanMayComeBeforeTheQuestion(t *testing.T) {
	r := newTFRig(t, tfPlain)
	run := r.Prepare("run")
	run.Env.OnActivity(string(wire.StepTerraformPlan.TerraformActivity()), mock.Anything, mock.Anything).Return(
		func(context.Context, wire.TerraformCall) (wire.TerraformReport, error) {
			run.Env.SignalWorkflow(wire.SignalApprove, nil)
			run.Env.SignalWorkflow(wire.SignalReject, wire.Answer{Plan: "digest", By: "ops"})
			return wire.TerraformReport{Report: wire.Report{Status: wire.Success}, Plan: &wire.TerraformPlanBrief{Digest: "digest", HasChanges: true}}, nil
		})
	run.Start(workflows.TerraformApply, tfInput(workflows.Terraform{RequireApproval: true})).Wait().Expect(workflows.Cancelled)

	asked, err := r.Store.Questions(t.Context(), "run")
	require.NoError(t, err)
	require.Len(t, asked, 1)
	assert.Equal(t, []string{record.Rejected, "ops"}, []string{asked[0].Answer.Text, asked[0].Answer.By})
}

func TestARejectionSaysWhatTheFirstAttemptDid(t *testing.T) {
	r := newTFRig(t, tfFlaky)
	run := r.start("run", workflows.TerraformApply, workflows.Terraform{RequireApproval: true, ApplyRetries: 1})
	r.awaitReview("run", 1)
	run.Env.SignalWorkflow(wire.SignalApprove, nil)
	r.awaitReview("run", 2)
	run.Env.SignalWorkflow(wire.SignalReject, nil)

	reason := run.Wait().Expect(workflows.Cancelled).Result.Error.Reason
	assert.Contains(t, reason, "Attempt 1 ended with 1 added, 0 changed, 0 destroyed and 1 left unfinished: terraform apply failed: local-exec")
	assert.NotContains(t, reason, "nothing was changed")
	assert.Equal(t, wire.Failure, r.Statuses("run")["localhost"])
}

func TestALostTerraformPlanFailsTheRun(t *testing.T) {
	r := newTFRig(t, tfPlain)
	run := r.start("run", workflows.TerraformApply, workflows.Terraform{RequireApproval: true})
	r.awaitReview("run", 1)
	database, err := sql.Open("sqlite", r.Path(".rivet/store.db")+"?_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	defer database.Close()
	_, err = database.ExecContext(t.Context(), `DELETE FROM blobs WHERE owner = $1`, store.Scratch("run"))
	require.NoError(t, err)
	run.Env.SignalWorkflow(wire.SignalApprove, nil)
	run.Wait().Expect(workflows.Failed)
	assert.Contains(t, r.problem("run"), "missing from the store")
}

func TestAFailedApplyIsRepeatedOnlyAsOftenAsAsked(t *testing.T) {
	r := newTFRig(t, tfFlaky)
	r.start("once", workflows.TerraformApply, workflows.Terraform{ReturnOutput: true}).Wait().Expect(workflows.Failed)
	assert.Equal(t, []string{"apply"}, r.calls())
	r.start("again", workflows.TerraformApply, workflows.Terraform{ApplyRetries: 5}).Wait().Expect(workflows.Completed)
	assert.Equal(t, []string{"apply", "apply", "apply"}, r.calls())
	assert.Equal(t, wire.Success, r.Statuses("again")["localhost"])
}

func TestWhatIsTriedAgainDependsOnTheCause(t *testing.T) {
	for title, want := range map[string][]string{
		"Failed to reach the provider":   {"refresh", "refresh", "refresh"},
		"No value for required variable": {"refresh"},
		"Module not installed":           {"refresh", "init", "refresh"},
	} {
		t.Run(title, func(t *testing.T) {
			r := newTFRig(t, "")
			r.Write("terraform", "#!/bin/sh\necho $1 >> calls\n[ $1 = init ] && exit\necho 'Error: "+title+"' >&2\nexit 1\n")
			r.start("run", workflows.TerraformRefresh, workflows.Terraform{}).Wait().Expect(workflows.Failed)
			assert.Equal(t, want, r.calls())
			assert.Contains(t, r.problem("run"), title)
		})
	}
}

func TestAHeldLockIsWaitedForAndNeverForced(t *testing.T) {
	var refusalsLeft, unlocks atomic.Int32
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == "UNLOCK" {
			unlocks.Add(1)
		} else if request.Method == "LOCK" && refusalsLeft.Add(-1) >= 0 {
			w.WriteHeader(http.StatusLocked)
			_, _ = io.WriteString(w, `{"ID": "lock-42", "Who": "someone@laptop"}`)
		}
	}))
	t.Cleanup(backend.Close)
	r := newTFRig(t, tfPlain+"terraform {\nbackend \"http\" {}\n}\n")
	settings := workflows.Terraform{LockTimeout: workflows.Duration(time.Millisecond)}
	for _, name := range []string{"address", "lock_address", "unlock_address"} {
		settings.BackendConfig = append(settings.BackendConfig, name+"="+backend.URL)
	}

	refusalsLeft.Store(1000)
	r.start("impatient", workflows.TerraformApply, settings).Wait().Expect(workflows.Failed)
	assert.Regexp(t, `lock ID lock-42\)\. Nothing was changed`, r.problem("impatient"))
	assert.Zero(t, unlocks.Load())

	refusalsLeft.Store(2)
	settings.LockTimeout = workflows.Duration(time.Hour)
	r.start("patient", workflows.TerraformApply, settings).Wait().Expect(workflows.Completed)
	assert.EqualValues(t, -1, refusalsLeft.Load())
}

func TestRunsOnOneStateTakeTurnsInOrder(t *testing.T) {
	r := newTFRig(t, "")
	r.Write("terraform", "#!/bin/sh\necho $1 >> calls\nuntil [ -e go ] || [ $1 = output ]; do sleep 0.05; done\necho {}\n")
	first := r.start("first", workflows.TerraformApply, workflows.Terraform{})
	r.Eventually("the first has begun", func() bool { return len(r.calls()) == 1 })
	var waiting []*rig.Execution
	for i, definition := range []any{workflows.TerraformApply, workflows.TerraformRefresh, workflows.TerraformDestroy} {
		id := string(rune('a' + i))
		waiting = append(waiting, r.start(id, definition, workflows.Terraform{}))
		r.awaitLine(id)
	}
	r.start("output", workflows.TerraformOutput, workflows.Terraform{}).Wait().Expect(workflows.Completed)
	waiting[0].Env.CancelWorkflow()
	waiting[0].Wait().Expect(workflows.Cancelled)

	r.Write("tf/go", "")
	for _, run := range append(waiting[1:], first) {
		run.Wait().Expect(workflows.Completed)
	}
	assert.Equal(t, []string{"apply", "output", "refresh", "destroy"}, r.calls())
}

func TestTheSavedTerraformPlanOfAnEndedRunIsRemoved(t *testing.T) {
	r := newTFRig(t, "")
	r.Write("terraform", "#!/bin/sh\necho $1 >> calls\nuntil [ -e go ] || [ $1 != plan ]; do sleep 0.05; done\necho '{\"format_version\": \"1.2\"}'\n")
	r.start("ended", workflows.TerraformOutput, workflows.Terraform{}).Wait()
	left := []string{".rivet/terraform-plans/plan-1/plan", ".rivet/plan-2.tfplan"}
	r.Write(".rivet/terraform-plans/plan-1/run", "ended")
	for _, path := range left {
		r.Write(path, "secret")
	}

	planning := r.start("planning", workflows.TerraformPlan, workflows.Terraform{})
	r.Eventually("it is planning", func() bool { return len(r.calls()) == 2 })
	for _, path := range left {
		assert.NoFileExists(t, r.Path(path))
	}
	r.start("sweeper", workflows.TerraformOutput, workflows.Terraform{}).Wait()
	r.Write("tf/go", "")
	planning.Wait().Expect(workflows.Completed)
}

func TestProvisionReadsTheStateThatItApplied(t *testing.T) {
	for name, use := range map[string]struct {
		reference string
		settings  workflows.Terraform
	}{
		"file":    {"", workflows.Terraform{Workspace: "staging"}},
		"backend": {"backend: remote, ", onState("staging.tfstate")},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTFRig(t, tfPlain+tfLocal)
			r.Write("bolt-project.yaml", "name: demo\nplugin-cache: {ttl: 600}\n")
			r.Write("inventory.yaml", "config: {transport: local}\ntargets: [{_plugin: terraform, dir: tf, "+use.reference+
				"resource_type: terraform_data, target_mapping: {name: output.value}}]\n")
			r.byHand("init", "-backend-config=path=prod.tfstate")
			r.byHand("apply", "-auto-approve", "-var=s=prod-host")

			use.settings.Var = map[string]any{"s": "staging-host"}
			// A pattern that matches nothing stops the run before it touches a host.
			run := r.Prepare("run")
			run.Start(workflows.Provision, workflows.ProvisionInput{
				Terraform: tfInput(use.settings).Terraform, Fleet: workflows.Fleet{Targets: workflows.List{"staging-*", "prod-*"}},
			}).Wait().Expect(workflows.Failed)
			assert.Contains(t, run.Result.Error.Reason, "prod-*")
			assert.NoFileExists(t, r.Path(".plugin_cache.json"))
		})
	}
}

// The stand-in refuses what the remote backend refuses, and plans to destroy what tf/doomed names.
const tfRemote = `#!/bin/sh
echo $1 >> calls
case " $* " in *" -out="* | " refresh "* | " show "*) echo 'Error: Saving a generated plan is currently not supported' >&2; exit 1 ;; esac
[ $1 = plan ] || exit 0
printf '  # %s will be destroyed\nPlan: 0 to add, 0 to change, 1 to destroy.\n' $(cat doomed)
exit 2
`

func TestABackendThatWorksElsewhere(t *testing.T) {
	r := newTFRig(t, "terraform {\nbackend \"remote\" {}\n}\n")
	r.Write("terraform", tfRemote)
	r.Write("tf/doomed", "vm.a")
	refused := r.start("refused", workflows.TerraformApply, workflows.Terraform{RequireApproval: true}).Wait().Expect(workflows.Failed)
	assert.Contains(t, refused.Result.Error.Reason, "--require-approval does not work with the remote backend")
	assert.Empty(t, r.calls())

	r.start("refresh", workflows.TerraformRefresh, workflows.Terraform{}).Wait().Expect(workflows.Completed)
	r.start("plan", workflows.TerraformPlan, workflows.Terraform{}).Wait().Expect(workflows.Completed)
	assert.Contains(t, string(r.Results("plan")["localhost"].Value), `{"address":"vm.a","action":"delete"}`)

	asking := tfInput(workflows.Terraform{})
	asking.Yes = false
	destroy := func(id, doomedByThen string) *rig.Execution {
		run := r.Prepare(id).Start(workflows.TerraformDestroy, asking)
		r.awaitReview(id, 0)
		r.Write("tf/doomed", doomedByThen)
		run.Env.SignalWorkflow(wire.SignalApprove, nil)
		return run.Wait()
	}
	destroy("stale", "vm.b").Expect(workflows.Failed)
	assert.NotContains(t, r.calls(), "destroy")
	destroy("fresh", "vm.b").Expect(workflows.Completed)
	assert.Contains(t, r.calls(), "destroy")
}

func TestTheLogHasAnErrorsHeadline(t *testing.T) {
	r := newTFRig(t, "")
	r.Write("terraform", "#!/bin/sh\nprintf 'Some warning:\\n\\nError: Cycle: a, b\\n\\nMore.\\n' >&2\nexit 1\n")
	r.start("run", workflows.TerraformApply, workflows.Terraform{}).Wait().Expect(workflows.Failed)
	result := r.Results("run")["localhost"]
	assert.Equal(t, "Cycle: a, b", result.Problem().Headline)
	assert.NotContains(t, string(result.Value), "headline")
	var logged []string
	_, err := r.Store.Events(t.Context(), "run", 0, func(event record.Event) { logged = append(logged, event.Text) })
	require.NoError(t, err)
	assert.Contains(t, logged, "Cycle: a, b")
}
