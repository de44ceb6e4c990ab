package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

func TestAPlanThatNeedsTargets(t *testing.T) {
	files := rig.Files{"inventory.yaml": "config: {transport: local}\ntargets: [a]\ngroups: [{name: empty}]\n"}
	for name, c := range map[string]struct {
		body  string
		given []string
		fails bool
	}{
		"is not begun without any":    {"run_command('true', 'a')", []string{"empty"}, true},
		"fails if it never finds one": {"run_command('true', 'empty')", nil, true},
		"may find none for one call":  {"run_command('true', 'empty') run_command('true', 'a')", nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDriver(t, "plan demo(TargetSpec $targets = []) { "+c.body+" }", files).given(wire.Spec{Targets: c.given, FailOnNoTargets: new(true)})
			if problem := d.finish().Error; !c.fails {
				assert.Nil(t, problem)
			} else {
				require.NotNil(t, problem)
				assert.Equal(t, fault.NoTargets, problem.Kind)
				assert.Zero(t, d.turn.Started)
			}
		})
	}
}
