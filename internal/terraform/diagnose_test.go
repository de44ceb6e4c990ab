package terraform_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/terraform"
)

func TestHeldLock(t *testing.T) {
	withBoth(t, basic, func(l *lab) {
		var held atomic.Bool
		backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == "LOCK" && held.Load() {
				w.WriteHeader(http.StatusLocked)
				_, _ = fmt.Fprint(w, `{"ID": "lock-1234", "Who": "ada@laptop", "Operation": "OperationTypeApply"}`)
			}
		}))
		defer backend.Close()
		l.write("backend.tf", "terraform {\nbackend \"http\" {}\n}")
		l.BackendConfig = []string{"address=" + backend.URL, "lock_address=" + backend.URL, "unlock_address=" + backend.URL}
		key := l.pin().StateKey
		l.succeed(terraform.Init)
		assert.False(l, l.pin().NeedsInit())
		assert.Equal(l, key, l.pin().StateKey)

		held.Store(true)
		failure := l.fail(terraform.Apply, terraform.Locked)
		// Terraform 1.11 does not pass on an HTTP lock's holder, and must not be taken to mean us.
		assert.Regexp(l, `^(\w+ apply .* by ada@laptop|terraform apply .* by someone else) \(lock ID lock-1234\)$`, failure.Reason)
		assert.Contains(l, failure.Error.Msg, failure.Reason)
		held.Store(false)
		l.succeed(terraform.Apply)
	})
}

func TestLockOnLocalState(t *testing.T) {
	withBoth(t, basic, func(l *lab) {
		l.write("terraform.tfstate", "")
		l.write(".terraform.tfstate.lock.info", `{"ID": "lock-1234", "Who": "ada@laptop"}`)
		state, err := os.OpenFile(l.path("terraform.tfstate"), os.O_RDWR, 0)
		require.NoError(l, err)
		defer state.Close()
		require.NoError(l, syscall.FcntlFlock(state.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))
		assert.Contains(l, l.fail(terraform.Plan, terraform.Locked).Reason, "ada@laptop (lock ID lock-1234)")
	})
}

func TestTheHeadlineIsTheFirstErrorWhateverComesBefore(t *testing.T) {
	t.Setenv("TF_CLI_CONFIG_FILE", t.TempDir()+"/absent")
	problem := newLab(t, "terraform", `variable "needed" {}`).fail(terraform.Apply, terraform.Invalid).Error
	require.Regexp(t, `^There are some problems with the CLI configuration`, problem.Msg)
	assert.Equal(t, "No value for required variable (main.tf line 1)", problem.Headline)
}

func TestProvisionerCannotPassForTerraform(t *testing.T) {
	withBoth(t, `
variable "s" {}
resource "terraform_data" "bad" {
  provisioner "local-exec" { command = "printf '\\nError: Error acquiring the state lock\\n\\nError: Module not installed\\n'; echo ${var.s}; exit 1" }
}`, func(l *lab) {
		l.set("s", "a canary that is long enough to be wrapped over more than one line of the error text")
		failure := l.fail(terraform.Apply, terraform.Other)
		assert.Equal(l, fault.Kind("terraform/apply-error"), failure.Error.Kind)
		assert.Regexp(l, `^\w+ apply failed: local-exec provisioner error \(main.tf line 4\)$`, failure.Reason)
		assert.Contains(l, failure.Error.Msg, "on main.tf line 4")
		assert.NotContains(l, failure.Error.Msg, "canary")
	})
}

func TestMistakesAreInvalid(t *testing.T) {
	withBoth(t, `resource "terraform_data" {`, func(l *lab) {
		assert.False(l, l.pin().NeedsInit())
		assert.Contains(l, l.fail(terraform.Apply, terraform.Invalid).Reason, "main.tf line 1")
		assert.Contains(l, l.fail(terraform.Init, terraform.Invalid).Error.Msg, "main.tf line 1")

		l.write("main.tf", `
variable "names" {
  type = list(string)
  validation {
    condition     = var.names[0] == "ok"
    error_message = "Not ${var.names[0]}."
  }
}`)
		assert.Contains(l, l.fail(terraform.Plan, terraform.Invalid).Reason, "No value for required variable")
		for _, value := range []string{`["the \"canary\""]`, `["canary" "too"`} {
			l.set("names", value)
			failure := l.fail(terraform.Plan, terraform.Invalid)
			assert.NotContains(l, failure.Error.Msg+failure.Error.Headline+failure.Reason, "canary")
		}
		l.Vars = []terraform.Var{{Name: "names", Value: `["ok"]`}, {Name: "nope", Value: "1"}}
		assert.Contains(l, l.fail(terraform.Refresh, terraform.Invalid).Error.Msg, "nope")
	})
}

func TestDoubtfulOutcomesAreNeverSafeToRepeat(t *testing.T) {
	locked := []byte("\nError: Error acquiring the state lock\n")
	for name, outcome := range map[string]job.Outcome{
		"after a change": {ExitCode: 1, Stderr: locked, Stdout: []byte("a.b[\"x\"]: Destroying... [id=1]\n")},
		"output cut":     {ExitCode: 1, Stderr: locked, Truncated: true},
		"killed":         {ExitCode: 137, Stderr: locked},
		"silent":         {ExitCode: 2},
		"huge":           {ExitCode: 1, Stderr: []byte(strings.Repeat("noise\n", 1<<20))},
	} {
		failure := terraform.Invocation{Step: terraform.Apply}.Diagnose(outcome)
		require.NotNil(t, failure, name)
		assert.Equal(t, terraform.Other, failure.Cause, name)
		assert.NotEmpty(t, failure.Error.Msg, name)
		assert.Less(t, len(failure.Error.Msg), 65<<10, name)
	}
}

func TestProgress(t *testing.T) {
	for line, want := range map[string]string{
		"module.m[0].a.b: Creation complete after 1m2s [id=secret]\r\n": "module.m[0].a.b: Creation complete after 1m2s",
		"a.b: Still modifying... [id=secret, 00m10s elapsed]":           "a.b: Still modifying... [00m10s elapsed]",
		"a.b (deposed object 1f): Destroying... [id=x]":                 "a.b (deposed object 1f): Destroying...",
		"a.b[\"\x1b[2J\"]: Creating...":                                 `a.b["[2J"]: Creating...`,
		"Warning: Check block assertion failed\n":                       "Warning: Check block assertion failed",
		"a.b (local-exec): a.c: Creating...":                            "",
		`      + input = "a.b: Creating..."`:                            "",
	} {
		got, ok := terraform.Progress(line)
		assert.Equal(t, want, got)
		assert.Equal(t, want != "", ok)
	}
}

func TestUnreadableJSON(t *testing.T) {
	for _, text := range []string{"", "garbage", `{"a": {"value": `} {
		_, err := terraform.ParseOutputs([]byte(text))
		assert.True(t, fault.Is(err, "terraform/output-error"), text)
		_, err = terraform.ParsePlanText(text)
		assert.True(t, fault.Is(err, "terraform/plan-error"), text)
		_, err = terraform.ParsePlan([]byte(text))
		assert.True(t, fault.Is(err, "terraform/show-error"), text)
	}
}

func TestOnlyARunThatChangedNothingSaysSo(t *testing.T) {
	for _, title := range []string{"Error acquiring the state lock", "Saved plan is stale"} {
		outcome := job.Outcome{ExitCode: 1, Stderr: []byte("\nError: " + title + "\n")}
		invocation := terraform.Invocation{Step: terraform.ApplyPlan}
		assert.Contains(t, invocation.Diagnose(outcome).Error.Msg, "Nothing was changed")
		invocation.MayHaveChanged = true
		assert.NotContains(t, invocation.Diagnose(outcome).Error.Msg, "Nothing was changed")
	}
}
