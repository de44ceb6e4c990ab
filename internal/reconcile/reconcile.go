// Package reconcile recognises a store that is behind Temporal, as one is after it alone has been
// restored, and keeps what it lacks from passing for work that was never started.
//
// An activity completes only after its result is committed. So a step that history shows as
// reported, and that has no result in the store, was lost from the store.
package reconcile

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
)

// KindBehind is the kind of error that ends a run of which the store has lost some results.
const KindBehind fault.Kind = "rivet/store-behind"

const (
	behind       = "The store is behind Temporal, as after it was restored from a backup"
	takenAndLost = "the step was taken, but the store has lost its result"
)

func resultsLost() *fault.Error {
	return fault.New(KindBehind, behind+". The outcomes that it lacks are unknown, so check those targets.")
}

// History is the part of Temporal that says what a run has asked for.
type History interface {
	Calls(ctx context.Context, ref engine.Ref, settled map[string]bool) ([]engine.Call, error)
	Input(ctx context.Context, ref engine.Ref) (json.RawMessage, error)
}

// Finding is how a store stands to a run's history.
type Finding struct {
	// Problem is nil unless the store is behind. It is what the run must end with.
	Problem *fault.Error
	// Stranded says that the run cannot go on, as the store lacks what its next steps need.
	Stranded bool
}

// Run compares an open run with its history. If the store is behind, the outcomes that it lacks
// become unknown, and the problem is kept as the run's ending. It is safe to repeat.
func Run(ctx context.Context, records *store.Store, history History, root record.Run) (Finding, error) {
	parts, err := records.Parts(ctx, root.ID)
	if err != nil {
		return Finding{}, err
	}
	// A plan may have thousands of parts, and few need their histories read.
	settled := map[string]bool{}
	for _, part := range parts {
		cut, err := wasCutShort(ctx, records, part)
		if err != nil {
			return Finding{}, err
		}
		settled[part.WorkflowID] = !part.Status.IsOpen() && !cut
	}
	// History is read before the results, so that a step which ends meanwhile is not taken for lost.
	calls, err := history.Calls(ctx, engine.Ref{WorkflowID: root.WorkflowID, Execution: root.Execution, Continues: root.Command.Branches()}, settled)
	if err != nil {
		return Finding{}, err
	}
	missing, err := compare(ctx, records, calls)
	if err != nil {
		return Finding{}, err
	}
	finding := Finding{Problem: Noted(root)}
	switch {
	case missing.log:
		finding.Problem, finding.Stranded = record.LogIsBehind(), true
	case missing.targets:
		finding.Problem, finding.Stranded = fault.New(fault.OutcomeUnknown,
			behind+", and lacks even the targets that this run worked on. What it changed is unknown, so check them."), true
	case len(missing.results) > 0:
		finding.Problem = resultsLost()
	case finding.Problem == nil:
		return finding, nil
	}
	// The ending goes first: once the results are filled in, nothing else shows what happened.
	if err := records.SetEnding(ctx, root.ID, record.Ending{Error: finding.Problem}); err != nil {
		return finding, err
	}
	for _, call := range missing.claims {
		ledger := store.Ledger{Store: records, Run: call.Run, Position: call.Position, Step: call.Step, Try: call.Try}
		if err := ledger.Presume(ctx); err != nil {
			return finding, err
		}
	}
	lost := map[string][]store.StepResult{}
	for _, call := range missing.results {
		// Nobody can approve or apply a Terraform plan, or a preview, that is gone.
		finding.Stranded = finding.Stranded || call.Step == wire.StepTerraformPlan || call.Step == wire.StepPreview
		lost[call.Run] = append(lost[call.Run], store.StepResult{Position: call.Position, Step: call.Step, Try: call.Try, FreesSlot: true,
			Result: Unknown(call.Step, takenAndLost)})
	}
	for run, results := range lost {
		if err := records.SaveSteps(ctx, run, results...); err != nil {
			return finding, err
		}
	}
	return finding, nil
}

// Noted returns the problem that Run has found with an open run, if it has.
func Noted(run record.Run) *fault.Error {
	if problem := run.Ending.Error; problem != nil && (problem.Kind == KindBehind || problem.Kind == fault.OutcomeUnknown) {
		return problem
	}
	return nil
}

// gaps is what history has and the store does not.
type gaps struct {
	// targets says that the store lacks a run, or its targets.
	targets bool
	// log says that it lacks the end of a plan's log.
	log bool
	// results are the calls that were reported.
	results []engine.Call
	// claims are the calls that are still going. In a store that is behind, any may have lost its claim.
	claims []engine.Call
}

func compare(ctx context.Context, records *store.Store, calls []engine.Call) (missing gaps, err error) {
	triesOf, logged := map[string]map[store.StepKey]int{}, engine.Call{}
	for _, call := range calls {
		if call.Step == "" {
			if call.Logged > logged.Logged {
				logged = call
			}
			continue
		}
		tries, read := triesOf[call.Run]
		if !read {
			if tries, err = latestTries(ctx, records, call.Run); err != nil {
				return missing, err
			}
			triesOf[call.Run] = tries
		}
		switch try, stored := tries[store.StepKey{Position: call.Position, Step: call.Step}]; {
		case tries == nil:
			missing.targets = true
		case stored && try >= call.Try:
		case call.Reported:
			missing.results = append(missing.results, call)
		default:
			missing.claims = append(missing.claims, call)
		}
	}
	if logged.Logged == 0 {
		return missing, nil
	}
	rows, err := records.PlanLogRows(ctx, logged.Run)
	missing.log = rows < logged.Logged
	return missing, err
}

// latestTries returns nil for a run whose targets are not in the store.
func latestTries(ctx context.Context, records *store.Store, id string) (map[store.StepKey]int, error) {
	switch run, err := records.Run(ctx, id); {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case err != nil || !run.Resolved:
		return nil, err
	}
	return records.LatestTries(ctx, id)
}

// Unknown is the result of a step whose outcome nobody can tell.
func Unknown(step wire.Step, because string) record.Result {
	problem := fault.New(fault.OutcomeUnknown, "The outcome is unknown: %s. Check the target.", because)
	value, _ := data.Encode(data.Map{"_error": problem}) // It holds only strings.
	return record.Result{Status: wire.Failure, Action: string(step), Value: value, Error: problem}
}
