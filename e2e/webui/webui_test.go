package webui_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
	partial := p.Run("command", "run", "true", "-t", "shop", "--catch-errors").Expect("partial")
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
	b.see("command web1", "command web2", "command db1")
	b.photograph("partial-run.png")
	b.click("#user-metadata-tab", "")
	b.see("command run on shop", "starter run show "+partial.ID)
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
}
