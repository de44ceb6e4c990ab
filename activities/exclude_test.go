package activities_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func TestExcludedTargetsAreLeftOut(t *testing.T) {
	r := rig.New(t, nil)
	fleet := workflows.Fleet{Targets: workflows.List{"all,!a"}, Exclude: workflows.List{"c"}}
	run := r.Run(workflows.RunCommand, workflows.RunCommandInput{Fleet: fleet, Command: "true"}).Expect(workflows.Completed)
	assert.Equal(t, map[string]wire.Status{"b": wire.Success}, r.Statuses(run.ID))
}
