package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan/retry"
	"github.com/rivet/rivet/internal/plan/roll"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/wire"
)

// rolling is the state of a run that runs its plan once for each batch of targets.
type rolling struct {
	roll.Roll
	// order is the same for every batch, but for its targets and IDs.
	order order
	// checked says that the plan and its parameters were accepted.
	checked bool
}

func rolls(spec wire.Spec) bool {
	return spec.Canary != 0 || spec.BatchSize != "" || spec.MaxFailures != ""
}

func nothingToRoll() *fault.Error {
	return fault.New(fault.Usage, "A canary, a batch size and a limit on failures divide up a plan's targets. Give those with --targets.")
}

// beginRoll first has the plan only checked, so that a mistake is not taken for a batch's failure.
func (e *evaluation) beginRoll(whole order, patterns []string) (order, error) {
	if whole.Targets == nil {
		return whole, nothingToRoll()
	}
	names, err := e.hosts.Select(patterns)
	if err != nil {
		return whole, err
	}
	e.search.note(names)
	pace, err := step.Rolling(e.root.Spec, len(names))
	e.rolling = &rolling{Roll: roll.Roll{Batches: roll.Split(names, pace)}, order: whole}
	if pace.Budget != nil {
		e.rolling.Budget = *pace.Budget
	}
	if e.retry != nil && e.retry.Batches != nil {
		var gone, added []string
		if e.rolling.Batches, gone, added = roll.Resume(e.retry.Batches, names); gone != nil {
			e.tell(record.EventWarning, "Left out, and perhaps half done, as the run's targets do not include them any more: %s", someOf(gone))
		}
		if added != nil {
			e.tell(record.EventWarning, "Left out, as they were in none of the earlier run's batches: %s", someOf(added))
		}
	}
	whole.Check = true
	return whole, err
}

// nextBatch takes the outcome of the last order, and gives the next.
func (e *evaluation) nextBatch(ctx context.Context) (order, error) {
	r, outcome := e.rolling, e.outcomes[len(e.outcomes)-1]
	var err error
	switch {
	case outcome.Error != nil && (!r.checked || outcome.Error.Kind == fault.Engine):
		return order{}, errOver
	case r.checked:
		err = e.endBatch(ctx, outcome)
	default:
		r.checked, err = true, e.layOut(ctx)
	}
	if err != nil {
		return order{}, err
	}
	batch := r.Current()
	if batch == nil {
		if !e.log.isLive() {
			return order{}, e.log.diverged(record.PlanEntry{Kind: record.PlanStart})
		}
		e.outcomes = append(e.outcomes, r.Outcome())
		return order{}, errOver
	}
	next := r.order
	next.ID, next.Group, next.Targets = retry.BatchID(*batch), retry.BatchID(*batch), new(strings.Join(batch.Targets, ","))
	err = e.openGroup(ctx, group{callSite: callSite{ID: next.ID}, Kind: "batch", Title: r.Title(*batch)})
	e.keepGroup(next.ID)
	return next, err
}

func (e *evaluation) layOut(ctx context.Context) error {
	batches := e.rolling.Batches
	for i := range batches {
		if batches[i].Outcome == nil {
			batches[i].Group = e.root.Run.NewPart(retry.BatchID(batches[i]), "", wire.Group, record.Call{}).ID
		}
	}
	return e.keepBatches(ctx, "", slices.Clone(batches)...)
}

func (e *evaluation) endBatch(ctx context.Context, outcome record.PlanOutcome) error {
	if err := e.awaitUnwanted(ctx); err != nil {
		return err
	}
	batch := e.rolling.End(outcome)
	if err := e.closeGroup(ctx, groupEnd{ID: retry.BatchID(batch), OK: batch.Completed(), Error: outcome.Error}); err != nil {
		return err
	}
	return e.keepBatches(ctx, retry.BatchID(batch), batch)
}

func (e *evaluation) keepBatches(ctx context.Context, id string, batches ...record.Batch) error {
	entry, logged, err := e.replay(ctx, record.PlanEntry{Kind: record.PlanBatch, ID: id}, false)
	if err == nil && !logged {
		e.log.add(entry)
		e.log.next.Batches = append(e.log.next.Batches, batches...)
	}
	return err
}

// awaitUnwanted stops the parts of blocks that ran out of time, so that no batch overlaps the next.
func (e *evaluation) awaitUnwanted(ctx context.Context) error {
	if len(e.open) == 0 {
		return nil
	}
	if err := e.log.commit(ctx); err != nil { // A part has no row until then.
		return err
	}
	for id := range e.open {
		if err := e.root.Store.RequestCancel(ctx, id); err != nil {
			return err
		}
	}
	for len(e.open) > 0 {
		if _, err := e.deliver(ctx, nothing{}); err != nil {
			return err
		}
	}
	return nil
}
