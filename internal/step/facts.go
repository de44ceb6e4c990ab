package step

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// defaultFactsTimeout ends a custom fact that never returns.
const defaultFactsTimeout = 10 * time.Minute

// runFactsTask gathers a target's facts. They are stored with its result.
func runFactsTask(ctx context.Context, v *visit) error {
	v.action, v.object = "task", wire.FactsTask
	if err := v.checkProxy(ctx); err != nil {
		return err
	}
	timeout, err := v.factsTimeout(v.attempt.Due)
	if err != nil {
		return err
	}
	plugins, err := v.tarball(ctx)
	if err != nil {
		return err
	}
	gather, err := puppet.FactsJob(v.node(), plugins)
	if err != nil {
		return err
	}
	op := v.puppetOperation(gather)
	op.ReadOnly, op.Timeout = true, timeout
	op.Keep = func(ended journal.Result) error { return v.keep(ctx, v.factsResult(ended)) }
	return v.runner.Journal.Run(ctx, op)
}

// factsTimeout returns how long a target may take, given when its turn came.
func (v *visit) factsTimeout(turn time.Time) (time.Duration, error) {
	limit, deadline := cmp.Or(v.part.Spec.FactsTimeout, v.part.Spec.Timeout, defaultFactsTimeout), v.stage.Deadline
	switch left := time.Until(deadline); {
	case deadline.IsZero():
		return limit, nil
	case left > 0:
		return min(limit, left), nil
	case turn.Before(deadline):
		return limit, nil // The time went on an outage of the worker, not on hung hosts.
	}
	return 0, fault.New(fault.Timeout, "The refresh ran out of time before it came to %s. "+
		"Give the schedule a longer interval or more --concurrency.", v.entry.Name)
}

func (v *visit) node() puppet.Node { return puppet.Node{Target: v.entry.Target, Host: v.host} }

// checkProxy fails a device whose proxy could not be given an agent.
func (v *visit) checkProxy(ctx context.Context) error {
	if v.entry.Proxy == record.NoProxy {
		return nil
	}
	for _, step := range []wire.Step{wire.StepHook, wire.StepInstall} {
		result, err := v.store.StepResult(ctx, v.part.Run.ID, v.entry.Proxy, step, 0)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if result.Status == wire.Failure {
			problem := result.Problem()
			blame := "Its proxy, " + v.host.Name + ", could not be prepared: "
			if problem.Msg = blame + problem.Msg; problem.Headline != "" {
				problem.Headline = blame + problem.Headline
			}
			return problem
		}
	}
	return nil
}

func (v *visit) factsResult(ended journal.Result) record.Result {
	if result, abnormal := v.abnormalResult(ended); abnormal {
		return result
	}
	gathered, failure := puppet.ParseFacts(ended.Outcome)
	if failure != nil {
		return v.result(nil, failure)
	}
	for _, warning := range gathered.Warnings {
		v.part.Emit(record.Event{Kind: record.EventWarning, Target: v.entry.Name, Text: warning})
	}
	return record.Result{Status: wire.Success, Action: v.action, Object: v.object, Value: gathered.JSON}
}

// gathering is what a step's result means for the target's stored facts, if anything.
func (v *visit) gathering(result record.Result) *store.Gathering {
	gathered := v.stage.Step == wire.StepFacts && result.Status == wire.Success
	prevented := (v.stage.Step == wire.StepFacts || v.stage.Step == wire.StepInstall) && result.Status == wire.Failure
	// A collection from only some modules would pass for the loss of the others' facts.
	if (!gathered && !prevented) || len(v.part.Spec.RequiredModules) > 0 || planArguments(v.part).NoModules || v.entry.ProxyOnly {
		return nil
	}
	g := &store.Gathering{
		FactKey: store.FactKey{Inventory: v.part.Root.InventoryKey(), Target: v.entry.Name},
		At:      v.attempt.Due,
		Error:   result.Error,
	}
	if gathered {
		g.Facts, g.Version = result.Value, v.store.Fingerprint(facts.Outline(result.Value))
		g.IsLike = func(earlier json.RawMessage) bool { return facts.Alike(earlier, result.Value) }
	}
	return g
}
