package workflows

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"

	"github.com/rivet/rivet/internal/wire"
)

// fakeFleet stands in for the activities, to provoke failures and sizes that the lab cannot.
type fakeFleet struct {
	size  int
	pace  wire.Pace
	fails func(step wire.Step, position int) bool
	// changes is what an apply finds at each position.
	changes map[int]int
	// prepare, if set, adjusts the environment before the run.
	prepare func(*testsuite.TestWorkflowEnvironment)

	mutex  sync.Mutex
	failed map[int]bool
	taken  map[wire.Step][]int
	// endedBefore says how many steps had ended when each position's last one began.
	endedBefore map[int]int
	ended       int
	closing     wire.Closing
}

func (f *fakeFleet) run(t *testing.T, definition, input any) (Result, error) {
	t.Helper()
	f.failed, f.taken, f.endedBefore = map[int]bool{}, map[wire.Step][]int{}, map[int]int{}
	suite := &testsuite.WorkflowTestSuite{}
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
	Register(env)
	activities := map[wire.Activity]any{
		wire.OpenRun: func(wire.Opening) (wire.Opened, error) { return wire.Opened{Run: "run"}, nil },
		wire.ResolveTargets: func(string) (wire.Fleet, error) {
			return wire.Fleet{Positions: f.size, Targets: f.size, Pace: f.pace}, nil
		},
		wire.GetHooks:     func(string) (wire.Hooks, error) { return wire.Hooks{ToInstall: f.size}, nil },
		wire.BuildTarball: func(wire.TarballRequest) (wire.Tarball, error) { return wire.Tarball{Digest: "d"}, nil },
		wire.ListTargets:  f.list,
		wire.RecordFailure: func(mishap wire.Mishap) (wire.Report, error) {
			return wire.Report{Status: wire.Failure, Error: &wire.Brief{Reason: mishap.Message}}, nil
		},
		wire.FinishRun: func(closing wire.Closing) (wire.Counts, error) {
			f.closing = closing
			return wire.Counts{Failed: len(f.failed)}, nil
		},
	}
	for _, step := range []wire.Step{wire.StepInstall, wire.StepFacts, wire.StepCompile, wire.StepPreview, wire.StepApply, wire.StepCommand} {
		activities[step.TargetActivity()] = f.take
	}
	for name, fake := range activities {
		env.RegisterActivityWithOptions(fake, activity.RegisterOptions{Name: string(name)})
	}
	if f.prepare != nil {
		f.prepare(env)
	}
	env.ExecuteWorkflow(definition, input)

	var result Result
	err := env.GetWorkflowResult(&result)
	if err != nil {
		var explained bool
		result, explained = ResultOf(err)
		require.True(t, explained, err)
	}
	return result, err
}

func (f *fakeFleet) list(span wire.Span) (members []wire.Member, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for position := span.From; position < span.To; position++ {
		if !f.failed[position] {
			members = append(members, wire.Member{Position: position, Name: fmt.Sprint("t", position)})
		}
	}
	return members, nil
}

func (f *fakeFleet) take(_ context.Context, assignment wire.Assignment) (wire.Report, error) {
	f.mutex.Lock()
	f.endedBefore[assignment.Position] = f.ended
	f.taken[assignment.Step] = append(f.taken[assignment.Step], assignment.Position)
	f.mutex.Unlock()
	time.Sleep(time.Millisecond) // Lets the others overlap with it.

	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.ended++
	if f.fails == nil || !f.fails(assignment.Step, assignment.Position) {
		report := wire.Report{Status: wire.Success}
		if assignment.Step.RunsCatalog() {
			report.Changes = f.changes[assignment.Position]
		}
		return report, nil
	}
	f.failed[assignment.Position] = true
	return wire.Report{Status: wire.Failure, Error: &wire.Brief{Kind: "test/failed", Reason: "no"}}, nil
}

func (f *fakeFleet) took(step wire.Step) []int { return slices.Sorted(slices.Values(f.taken[step])) }

func failing(at wire.Step, positions ...int) func(wire.Step, int) bool {
	return func(step wire.Step, position int) bool { return step == at && slices.Contains(positions, position) }
}

func TestTheResultPolicy(t *testing.T) {
	caught := Options{CatchErrors: true}
	for name, c := range map[string]struct {
		definition, input any
		fails             func(wire.Step, int) bool
		status            Status
		failedStep        wire.Step
		lastStep          wire.Step
		reached           []int
	}{
		"all is well":                   {ApplyPrep, ApplyPrepInput{}, nil, Completed, "", wire.StepFacts, []int{0, 1, 2}},
		"a failed hook stops the run":   {ApplyPrep, ApplyPrepInput{}, failing(wire.StepInstall, 1), Failed, wire.StepInstall, wire.StepFacts, nil},
		"caught, the survivors go on":   {ApplyPrep, ApplyPrepInput{Options: caught}, failing(wire.StepInstall, 1), Partial, "", wire.StepFacts, []int{0, 2}},
		"failed facts fail the run":     {ApplyPrep, ApplyPrepInput{}, failing(wire.StepFacts, 1), Failed, wire.StepFacts, wire.StepFacts, []int{0, 1, 2}},
		"apply goes on, and then fails": {Apply, ApplyInput{}, failing(wire.StepInstall, 0), Failed, wire.StepApply, wire.StepApply, []int{1, 2}},
		"noop installs nothing":         {Apply, ApplyInput{Noop: true}, nil, Completed, "", wire.StepInstall, nil},
		"a refresh catches errors":      {FactRefresh, FactRefreshInput{}, failing(wire.StepFacts, 1), Partial, "", wire.StepInstall, nil},
		"unless none succeeded":         {FactRefresh, FactRefreshInput{}, failing(wire.StepFacts, 0, 1, 2), Failed, wire.StepFacts, wire.StepFacts, []int{0, 1, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := &fakeFleet{size: 3, pace: wire.Pace{Window: 10}, fails: c.fails}
			result, err := fleet.run(t, c.definition, c.input)
			assert.Equal(t, c.status, result.Status)
			assert.Equal(t, c.status == Failed, err != nil, "only a failed run fails its workflow")
			assert.Equal(t, c.failedStep, fleet.closing.FailedStep)
			assert.Equal(t, c.reached, fleet.took(c.lastStep))
		})
	}
}

func TestDrift(t *testing.T) {
	check, down := ApplyInput{Noop: true, FailOnChanges: true}, failing(wire.StepFacts, 1)
	caught := check
	caught.CatchErrors = true
	for name, c := range map[string]struct {
		input   ApplyInput
		changes map[int]int
		fails   func(wire.Step, int) bool
		status  Status
		reason  string
	}{
		"none":                  {check, nil, nil, Completed, ""},
		"not asked for":         {ApplyInput{Noop: true}, map[int]int{0: 1}, nil, Completed, ""},
		"some":                  {check, map[int]int{0: 1, 2: 3}, nil, Failed, "Puppet would make 4 changes on 2 hosts: t0, t2."},
		"put right":             {ApplyInput{FailOnChanges: true}, map[int]int{2: 1}, nil, Failed, "Puppet made 1 change on 1 host: t2."},
		"beside a failure":      {check, map[int]int{2: 1}, down, Failed, "Puppet would make 1 change on 1 host: t2. Also, 1 target failed."},
		"it cannot be caught":   {caught, map[int]int{2: 1}, nil, Failed, "Puppet would make 1 change on 1 host: t2."},
		"only a caught failure": {caught, nil, down, Partial, ""},
	} {
		t.Run(name, func(t *testing.T) {
			result, _ := (&fakeFleet{size: 3, pace: wire.Pace{Window: 10}, changes: c.changes, fails: c.fails}).run(t, Apply, c.input)
			assert.Equal(t, c.status, result.Status)
			if c.reason != "" {
				assert.Equal(t, &Failure{Kind: "rivet/drift", Reason: c.reason}, result.Error)
			}
		})
	}
}

func TestHistoryNamesOnlyTheFirstHostsThatDrifted(t *testing.T) {
	fleet := &fakeFleet{size: 12, pace: wire.Pace{Window: 100}, changes: map[int]int{}}
	for position := range fleet.size {
		fleet.changes[position] = 2
	}
	result, _ := fleet.run(t, Apply, ApplyInput{NoPrep: true, Noop: true, FailOnChanges: true})
	assert.Regexp(t, `^Puppet would make 24 changes on 12 hosts: (t\d+, ){9}t\d+ and 2 more\.$`, result.Error.Reason)
}

func TestRollingChanges(t *testing.T) {
	for name, c := range map[string]struct {
		size  int
		pace  wire.Pace
		fails []int
		tried int
		kind  string
	}{
		"failures within the budget": {10, wire.Pace{Batch: 2, Budget: new(3)}, []int{0, 1}, 10, "bolt/run-failure"},
		"exactly the budget":         {10, wire.Pace{Batch: 2, Budget: new(2)}, []int{0, 1}, 10, "bolt/run-failure"},
		"past the budget":            {10, wire.Pace{Batch: 2, Budget: new(2)}, []int{0, 1, 5}, 6, string(kindBudget)},
		"no failure allowed":         {10, wire.Pace{Batch: 3, Budget: new(0)}, []int{1}, 3, string(kindBudget)},
		"a failed canary":            {10, wire.Pace{Canary: 2}, []int{1}, 2, string(kindCanary)},
		"a healthy canary":           {10, wire.Pace{Canary: 2}, []int{2}, 10, "bolt/run-failure"},
		"a budget across shards":     {600, wire.Pace{Batch: 50, Budget: new(1)}, []int{10, 260}, 300, string(kindBudget)},
	} {
		t.Run(name, func(t *testing.T) {
			c.pace.Window = 100
			fleet := &fakeFleet{size: c.size, pace: c.pace, fails: failing(wire.StepCommand, c.fails...)}
			result, _ := fleet.run(t, RunCommand, RunCommandInput{})
			assert.Len(t, fleet.took(wire.StepCommand), c.tried)
			assert.Equal(t, c.kind, result.Error.Kind)
		})
	}
}

func TestABatchWaitsForAllBeforeIt(t *testing.T) {
	fleet := &fakeFleet{size: 11, pace: wire.Pace{Window: 100, Canary: 1, Batch: 4}}
	_, err := fleet.run(t, RunCommand, RunCommandInput{})
	require.NoError(t, err)
	for position, wave := range []int{0, 1, 1, 1, 1, 5, 5, 5, 5, 9, 9} {
		assert.GreaterOrEqual(t, fleet.endedBefore[position], wave, position)
	}
}

func TestABrokenActivityFailsOnlyItsTarget(t *testing.T) {
	fleet := &fakeFleet{size: 3, pace: wire.Pace{Window: 3}, fails: func(_ wire.Step, position int) bool {
		if position == 1 {
			panic("a bug")
		}
		return false
	}}
	result, err := fleet.run(t, RunCommand, RunCommandInput{Options: Options{CatchErrors: true}})
	require.NoError(t, err)
	require.Len(t, result.Failures, 1)
	assert.Equal(t, "t1", result.Failures[0].Target)
}

func TestInputIsReadAsPeopleTypeIt(t *testing.T) {
	var input RunTaskInput
	require.NoError(t, json.Unmarshal([]byte(
		`{"targets": "web", "timeout": 90, "batch_size": 5, "max_failures": "10%", "params": {"n": 12345678901234567890}}`), &input))
	assert.Equal(t, Fleet{Targets: List{"web"}, BatchSize: "5", MaxFailures: "10%"}, input.Fleet)
	assert.Equal(t, Duration(90*time.Second), input.Timeout)
	assert.Equal(t, json.Number("12345678901234567890"), input.Params["n"])

	require.ErrorContains(t, json.Unmarshal([]byte(`{"targets": "web", "no_op": true}`), &input), "no_op")
	require.ErrorContains(t, json.Unmarshal([]byte(`{"noop": "yes"}`), &input), "noop")
	require.ErrorContains(t, json.Unmarshal([]byte(`{"timeout": "soon"}`), &input), "soon")
}
