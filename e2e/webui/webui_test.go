package webui_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestMain(m *testing.M) { harness.Main(m, 1, 0) }

// oddName would be a picture, two links and some emphasis if it were read as Markdown.
const oddName = "![p](http://h1/p.png)http://h1/<b>b</b>_e_"

const inventory = `groups:
  - name: shop
    targets: [{name: web1, uri: h1}, {name: web2, uri: h1}, {name: db1, uri: "h1:2222"}]
  - name: odd
    targets: [web1, {name: "` + oddName + `", uri: "h1:2222"}]
`

func link(p *harness.Project, run ...string) string {
	return strings.TrimSpace(p.Starter(append([]string{"ui"}, run...)...).Stdout)
}

func awaitStatus(t *testing.T, p *harness.Project, run, status string) {
	t.Helper()
	harness.Eventually(t, run+" is "+status, func() bool { return p.Run("run", "show", run).Status == status })
}

func TestAPartlyFailedRunExplainsItselfWithNoWorker(t *testing.T) {
	p := harness.NewProject(t, harness.Files{"inventory.yaml": inventory})
	p.Env = append(p.Env, "RIVET_STORE_KEY=a key that is on no disk")
	full := p.Run("command", "run", "echo disk full >&2; exit 3", "-t", "web1").Expect("failed")
	partial := p.Run("command", "run", "uname", "-t", "shop", "--catch-errors").Expect("partial")
	p.Run("command", "run", "true", "-t", "web1", "--run-id", "all-well").Expect("completed")
	b := openBrowser(t, link(p))
	b.see(partial.ID, "all-well")

	b.visit("?query=" + url.QueryEscape(`RivetProject="elsewhere"`))
	b.see("No Workflows Found")
	b.visit("?query=" + url.QueryEscape(`RivetProject="demo" AND RivetOutcome="partial"`))
	b.see(partial.ID)
	assert.NotContains(t, b.text(), "all-well")

	b.click("td a", partial.ID)
	b.see(`"status": "partial"`, `"target": "db1"`, "Failed to connect to h1:2222: connection refused.")
	b.see("command web1", "command web2", "command db1", "succeeded web1 web2 Linux")
	b.photograph("partial-run.png")
	b.click("#user-metadata-tab", "")
	b.see("command run on shop", "starter run show "+partial.ID)

	// The page is open meanwhile, and no later command gives the server the new key.
	p.Write("new.key", "another key, for this test alone")
	rotation := p.Starter("state", "rotate-key", "--new-key-file", "new.key")
	require.Zero(t, rotation.Exit, rotation.Stderr)
	b.visit("/" + full.ID)
	b.see("command run 'echo disk full >&2; exit 3'", "failed web1 disk full The command failed with exit code 3")
	b.startCopy()
	b.see("no worker serves rivet-demo. Start `worker` in the project")

	b.isRefused("/namespaces/default/workflows/"+full.ID, "/runs/"+full.ID, "/runs/"+full.ID+"/log", "/runs/"+full.ID+"/text/0")
}

func TestStartingWatchingCancellingAndApproving(t *testing.T) {
	p := harness.NewProject(t, harness.Files{"inventory.yaml": inventory, "tf/main.tf": `resource "terraform_data" "web" {}`})
	p.Start("worker").AwaitOutput("serving")
	p.Run("terraform", "apply", "--dir", "tf", "--require-approval", "--detach", "--run-id", "gated")
	b := openBrowser(t, strings.Replace(link(p), "/workflows?", "/workflows/start-workflow?", 1))

	b.enter("input#workflowId", "by-hand")
	b.enter("input#taskQueue", "rivet-demo")
	b.enter("input#workflowType", "RunCommand")
	b.enter(".cm-content", `{"targets": ["odd"], "command": "touch /tmp/begun; sleep 900", "retries": 0}`)
	b.click("button[data-testid=start-workflow-button]", "")
	harness.Eventually(t, "the command has begun, and the other target has failed", func() bool {
		return labtest.Run(t, "h1", "ls /tmp/begun 2>/dev/null || true") != "" && p.Run("run", "show", "by-hand").Statuses()[oddName] == "failure"
	})

	b.openRun("by-hand")
	b.see("command web1", "command "+oddName)
	assert.Empty(t, call[[]string](b, "markup"))
	b.click("#user-metadata-tab", "")
	b.see("0 succeeded, 1 failed", oddName+" failed: Failed to connect")
	assert.Empty(t, call[[]string](b, "markup"))

	b.click("button", "Request Cancellation")
	b.click("dialog[open] [data-testid=confirm-modal-button]", "")
	awaitStatus(t, p, "by-hand", "cancelled")
	b.see("stopped midway web1")

	awaitStatus(t, p, "gated", "waiting")
	b.openRun("gated")
	b.click("#user-metadata-tab", "")
	b.see("Waiting for approval: 1 to add", "create terraform_data.web")
	assert.Empty(t, p.Read("tf/terraform.tfstate"))
	b.click("button", "More Actions")
	b.click("[data-testid=signal-button]", "")
	b.click("dialog[open] [data-testid=signal-select-button]", "")
	b.click("dialog[open] [role=option]", "approve")
	b.click("dialog[open] [data-testid=confirm-modal-button]", "")
	awaitStatus(t, p, "gated", "completed")
	assert.Contains(t, p.Read("tf/terraform.tfstate"), `"terraform_data"`)
}

const manyResources = `variable "other" { default = "web2" }
variable "disks" { default = 0 }
resource "terraform_data" "disk" { count = var.disks }
resource "terraform_data" "web" {
  for_each = toset(["web1", var.other])
  input    = var.other
}
output "other" { value = var.other }`

func TestALongTerraformPlanIsReadAndApprovedAndOutcomesAgree(t *testing.T) {
	p := harness.NewProject(t, harness.Files{"inventory.yaml": inventory, "tf/main.tf": manyResources})
	p.Start("worker").AwaitOutput("serving")
	p.Run("terraform", "apply", "--dir", "tf").Expect("completed")
	propose := func(id string, more ...string) {
		p.Run(append([]string{"terraform", "apply", "--dir", "tf", "--require-approval", "--detach", "--run-id", id}, more...)...)
		awaitStatus(t, p, id, "waiting")
	}
	propose("swap", "--var", "other=web3", "--var", "disks=54")
	b := openBrowser(t, link(p, "swap"))
	b.see(`55 to add, 1 to change, 1 to destroy delete terraform_data.web["web2"]`, "create terraform_data.disk[53]",
		`create terraform_data.web["web3"]`, `input = "web2" -> "web3"`)
	b.photograph("approval.png")
	b.click("#user-metadata-tab", "")
	b.see("Waiting for approval: 55 to add", "and 7 more")
	b.enter("input[name=by]", "alice")
	b.click("button[name=answer]", "Approve")
	b.see("approved, by alice (in the Web UI)", `Outputs other = "web3"`)
	b.until("no part of the page says that it waits", func() bool {
		text := b.text()
		return strings.Contains(text, "Current Details") && strings.Contains(text, "Apply complete!") && !strings.Contains(text, "Waiting for approval")
	})

	// The copy has the same ID and variables, so it finds nothing to change.
	b.startCopy()
	propose("refused")
	p.Run("run", "reject", "refused").Expect("cancelled")
	propose("ended")
	temporal := func(arguments string) {
		harness.Launch(t, p.Command("sh", "-c", `eval "$(starter server env)"; temporal workflow `+arguments)).Wait()
	}
	temporal("terminate -w ended")
	temporal(`execute -w mistyped -t rivet-demo --type RunCommand -i '{"comand": "true"}'`)

	for query, want := range map[string][]string{
		`RivetOutcome="failed"`: {"ended", "mistyped"}, `RivetOutcome="cancelled" AND ExecutionStatus="Canceled"`: {"refused"},
		`RivetOutcome="completed" AND WorkflowId="swap"`: {"swap", "swap"}, `RivetOutcome IN ("running", "waiting")`: nil,
	} {
		harness.Eventually(t, query+" finds "+strings.Join(want, ", "), func() bool { return slices.Equal(want, b.search(query)) })
	}
	b.visit("/ended")
	b.see("The workflow was terminated in Temporal")
	var listed struct{ Runs []harness.Run }
	p.Starter("run", "list", "--format", "json").Decode(&listed)
	statuses := map[string]string{}
	for _, run := range listed.Runs {
		statuses[run.ID] = run.Status
	}
	assert.Subset(t, statuses, map[string]string{"ended": "failed", "mistyped": "failed", "refused": "cancelled", "swap": "completed"})

	b.isRefused("/runs/swap", "/runs/swap/text/terraform-plan")
}

func TestAPlanStartsFromTheFormAndReadsAsItsCalls(t *testing.T) {
	p := harness.NewProject(t, harness.Files{"inventory.yaml": inventory, "plans/init.pp": `plan demo(TargetSpec $targets, Integer $n) {
  run_command("test ${n} = 2", $targets, 'Drain the node')
  run_command('true', $targets)
}`})
	p.Start("worker").AwaitOutput("serving")
	b := openBrowser(t, strings.Replace(link(p), "/workflows?", "/workflows/start-workflow?", 1))

	b.enter("input#workflowId", "by-hand")
	b.enter("input#taskQueue", "rivet-demo")
	b.enter("input#workflowType", "RunPlan")
	b.enter(".cm-content", `{"plan": "demo", "targets": ["web1"], "params": {"n": 2}}`)
	b.click("button[data-testid=start-workflow-button]", "")
	awaitStatus(t, p, "by-hand", "completed")

	b.openRun("by-hand")
	b.see("Drain the node (init.pp:2)", "run_command (init.pp:3)")
	b.click("td a", "Drain the node")
	b.see("test 2 = 2", "succeeded web1")
}
