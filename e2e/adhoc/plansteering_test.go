package adhoc_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestAPlanIsRolledAndItsRetryLeavesFinishedBatchesAlone(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Files{"inventory.yaml": "targets: [h1, h2, {name: last, uri: h1}]\n", "plans/init.yaml": `
parameters: {targets: {type: TargetSpec}}
steps:
  - {command: "echo drain ${targets} >>/tmp/rolled", targets: h1}
  - {command: "hostname | grep h1 || test -e /tmp/rolled-mended", targets: $targets}
  - {command: "echo undrain ${targets} >>/tmp/rolled", targets: h1}
return: $targets`})
	failed := p.Starter("plan", "run", "demo", "-t", "h1,h2,last", "--canary", "1", "--batch-size", "1", "--run-id", "roll")
	assert.Equal(t, 1, failed.Exit)
	assert.Contains(t, failed.Stdout, "Starting: batch 1 of 3 (canary)")
	assert.Contains(t, failed.Stdout, "The plan failed on batch 2 of 3, which leaves 1 target untried.")
	assert.Equal(t, map[string]string{"h1": "success", "h2": "failure", "last": "skipped"}, p.Run("run", "show", "roll").Statuses())

	labtest.Run(t, "h2", "touch /tmp/rolled-mended")
	var retried struct{ Value, Untried []string }
	p.Starter("run", "retry", "roll", "--format", "json").Decode(&retried)
	assert.Equal(t, []string{"h1", "h2", "last"}, retried.Value)
	assert.Empty(t, retried.Untried)
	assert.Equal(t, "drain h1\nundrain h1\ndrain h2\nundrain h2\ndrain last\nundrain last", labtest.Run(t, "h1", "cat /tmp/rolled"))
}

func TestACancelledPlanIsRetriedFromWhereItStopped(t *testing.T) {
	t.Parallel()
	change := newGate(t, "h2")
	const source = `plan demo(String $change) {
		run_command("echo first >>/tmp/retried", 'all')
		$set = run_command("echo second >>/tmp/retried; hostname | grep h1 || { ${change}; }", 'all')
		return({'set' => $set.map |$result| { $result['stdout'] }})
	}`
	p := harness.NewProject(t, harness.Files{"inventory.yaml": twoHosts, "plans/init.pp": source})
	p.Start("starter", "plan", "run", "demo", "change="+change.command(), "--run-id", "first", "--stream").AwaitOutput("out: begun")
	harness.Eventually(t, "h1 has finished", func() bool { return p.Run("run", "show", "first.2").Statuses()["h1"] == "success" })
	p.Run("run", "cancel", "first").Expect("cancelled")
	change.open()

	p.Write("plans/init.pp", strings.Replace(source, "first", "edited", 1))
	refused := p.Starter("run", "retry", "first")
	assert.Equal(t, 1, refused.Exit)
	assert.Contains(t, refused.Stdout+refused.Stderr, "command 'echo first >>/tmp/retried' on h1, h2")

	retried := p.Run("run", "retry", "first", "--yes", "--run-id", "last").Expect("completed")
	assert.Equal(t, []any{"h1\n", "begun\nended\n"}, retried.Value["set"])
	assert.Equal(t, retried.Value, p.Run("run", "retry", "first", "--yes", "--run-id", "last").Value, "the same command attaches")
	assert.Contains(t, p.Run("run", "retry", "first").Expect("failed").Error.Msg, "nothing to retry")
	assert.Equal(t, "first\nsecond\nedited", labtest.Run(t, "h1", "cat /tmp/retried"))
	assert.Equal(t, "first\nsecond\nedited\nsecond", labtest.Run(t, "h2", "cat /tmp/retried"))
}

func TestAPlanAsksOnATerminalOrWaits(t *testing.T) {
	t.Parallel()
	const ctrlC, ctrlD = "\x03", "\x04"
	p := harness.NewProject(t, harness.Files{"plans/init.pp": `plan demo() {
		$length = prompt('Password', 'sensitive' => true).unwrap.length
		$both = parallelize(['Left', 'Right']) |$side| { prompt($side, 'default' => 'usual') }
		$size = prompt::menu('Size', ['small', 'large'])
		prompt('Token', 'sensitive' => true)
		return({'said' => [$length, $both, $size, prompt('Name'), prompt('Later')]})
	}`})
	screen := p.Terminal().Type("starter plan run demo --run-id asks; echo left $?\n")
	screen.Await("Password: ").Type("made-up\n")
	screen.Await("Left [usual]: ").Type("\n").Await("Right [usual]: ").Type("typed\n")
	screen.Await("(2) large").Await("Size: ").Type("3\n").Await("not a choice").Await("Size: ").Type("2\n")
	screen.Await("Token: ").Type("made-up, and not entered")
	p.Starter("run", "answer", "asks", "made-up elsewhere", "--detach")
	screen.Await("Name: ").Type("web\n").Await("web").Await("Later: ").Type(ctrlD).Await("left 0")
	answered := p.Run("run", "answer", "asks", "tomorrow").Expect("completed")
	assert.Equal(t, []any{7.0, []any{"usual", "typed"}, "large", "web", "tomorrow"}, answered.Value["said"])

	screen.Type("starter plan run demo --run-id stopped; echo left $?\n").Await("Password: ").Type("made-up" + ctrlC).Await("left 130")
	screen.Type("echo $((6 * 7))\n").Await("6 * 7").Await("42")
	assert.NotContains(t, screen.Screen()+answered.Stdout+p.Starter("run", "logs", "asks").Stdout, "made-up")

	assert.EqualValues(t, "bolt/no-tty-error", p.Run("plan", "run", "demo").Expect("failed").Error.Kind)
	detached := p.Run("plan", "run", "demo", "--detach")
	harness.Eventually(t, "it waits", func() bool { return p.Run("run", "show", detached.ID).Status == "waiting" })
	p.Run("run", "cancel", detached.ID).Expect("cancelled")
}
