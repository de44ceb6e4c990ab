package adhoc_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestAKilledPlanGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	change := newGate(t, "h1")
	project := harness.NewProject(t, harness.Files{"inventory.yaml": twoHosts, "modules/site/plans/init.pp": `
		plan site(TargetSpec $targets, String $change, String $mark) {
			$began = Timestamp().strftime('%s.%N')
			out::message('first line')
			run_command("echo ${began} >>${mark}", $targets)
			$nap = background() || { ctrl::sleep(0.1) 'rested' }
			$held = run_command($change, 'h1').first['stdout']
			return({'began' => $began, 'held' => $held, 'nap' => wait($nap)[0]})
		}`})
	mark := change.path + ".mark"
	starter := project.Start("starter", "plan", "run", "site", "change="+change.command(), "mark="+mark, "-t", "h2", "--run-id", "killed", "--stream")
	starter.AwaitOutput("out: begun")
	starter.Kill()
	change.open()

	value := project.Run("run", "attach", "killed").Expect("completed").Value
	assert.Equal(t, map[string]any{"began": labtest.Run(t, "h2", "cat "+mark), "held": "begun\nended\n", "nap": "rested"}, value)
	assert.Equal(t, "1", change.changes())
	assert.Equal(t, 1, strings.Count(project.Starter("run", "logs", "killed").Stdout, "first line"))
}
