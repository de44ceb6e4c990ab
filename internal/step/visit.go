package step

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const kindInvalidProxy fault.Kind = "bolt/invalid-remote-target"

// visit is one attempt at one step on one target.
type visit struct {
	runner  *Runner
	store   *store.Store
	part    *scope.Part
	attempt Attempt

	stage wire.Stage
	entry record.Entry
	// host is where the step runs: a device's proxy, or the target itself.
	host *target.Target
	// try is zero, except for Terraform's steps.
	try int
	// action and object describe the step in Bolt's terms.
	action, object string
	// kept is what the store has, once this attempt has offered it a result.
	kept *record.Result
	// output is set for a command, script or task.
	output *capture
	// sensitive is a task's "_sensitive", if a plan may read it.
	sensitive json.RawMessage
	// changes counts those of an apply.
	changes int
}

func (r *Runner) newVisit(at Attempt, stage wire.Stage) *visit {
	return &visit{runner: r, store: r.Store, part: at.Part, attempt: at, stage: stage, action: string(stage.Step)}
}

// Take takes one step on one target. What it reports is always what the store has, so overlapping
// attempts agree.
func (r *Runner) Take(ctx context.Context, at Attempt, assignment wire.Assignment) (wire.Report, error) {
	v := r.newVisit(at, assignment.Stage)
	return v.report(v.make(ctx, assignment.Position, kindOf(assignment.Step).take))
}

// Fail gives a result to a target whose step broke.
func (r *Runner) Fail(ctx context.Context, at Attempt, mishap wire.Mishap) (wire.Report, error) {
	v := r.newVisit(at, mishap.Stage)
	if err := v.load(ctx, mishap.Position); errors.Is(err, store.ErrDamaged) {
		v.entry.Member = mishap.Member // That may be what broke it.
	} else if err != nil {
		return wire.Report{}, err
	}
	if err := v.failUnstarted(ctx, fault.New(fault.Engine, "%s", mishap.Message)); err != nil {
		return wire.Report{}, err
	}
	return v.report(v.stored(ctx))
}

func (v *visit) report(result record.Result, err error) (wire.Report, error) {
	if err != nil || v.entry.ProxyOnly {
		return wire.Report{}, err
	}
	// A plan may have made a path, or the user to run as, from a secret.
	if v.part.Request.Part != nil && result.Error != nil {
		result.Foreign = result.Foreign || slices.Contains([]fault.Kind{fault.TaskFile, fault.Escalate, fault.OutcomeUnknown}, result.Error.Kind)
	}
	return reportOf(result), nil
}

func reportOf(result record.Result) wire.Report {
	report := wire.Report{Status: result.Status, Changes: result.Changes}
	if result.Status == wire.Failure {
		brief := wire.BriefOf(result.Problem())
		report.Error = &brief
	}
	return report
}

func (v *visit) make(ctx context.Context, position int, take func(context.Context, *visit) error) (record.Result, error) {
	if err := v.load(ctx, position); err != nil {
		return record.Result{}, err
	}
	return v.conduct(ctx, func() error {
		if err := v.checkHost(); err != nil {
			return err
		}
		return take(ctx, v)
	})
}

// conduct takes a step unless an earlier attempt has, and returns the result that stands.
func (v *visit) conduct(ctx context.Context, take func() error) (record.Result, error) {
	if v.attempt.Number > 1 {
		result, err := v.stored(ctx)
		if err == nil { // In an outage, the spool may be all that there is of the result.
			v.tidy(ctx)
		}
		if !errors.Is(err, store.ErrNotFound) {
			return result, err
		}
	}
	if err := v.takeSlot(ctx); errors.Is(err, store.ErrSettled) {
		return v.stored(ctx)
	} else if err != nil {
		return record.Result{}, err
	}
	v.part.Emit(record.Event{Kind: record.EventStarted, Step: v.stage.Step, Target: v.entry.Name})

	err := take()
	if reason, stopped := errors.AsType[journal.Reason](err); stopped && ctx.Err() == nil {
		err = v.keep(ctx, v.stoppedResult(reason, nil))
	} else if problem, isFault := errors.AsType[*fault.Error](err); isFault && ctx.Err() == nil {
		err = v.failUnstarted(ctx, v.part.Root.UnpinError(problem))
	}
	if errors.Is(err, journal.ErrCollected) {
		// The other attempt's result stands. This one counts only if the store has lost that.
		err = v.keep(ctx, v.failure(v.unknown("its result was collected, and is not in the store.")))
	}
	if err != nil {
		return record.Result{}, err
	}
	return v.stored(ctx)
}

func (v *visit) load(ctx context.Context, position int) (err error) {
	if v.entry, err = v.store.Entry(ctx, v.part.Run.ID, position); err != nil {
		return err
	}
	if v.host = v.entry.Target; v.entry.Proxy != record.NoProxy {
		proxy, err := v.store.Entry(ctx, v.part.Run.ID, v.entry.Proxy)
		v.host = proxy.Target
		return err
	}
	return nil
}

func (v *visit) checkHost() error {
	if !v.entry.Target.IsDevice() {
		return nil
	}
	if v.host.IsDevice() {
		return fault.New(kindInvalidProxy, "%s runs on %s, which is a device too. Set its run-on to a host.", v.entry.Name, v.host.Name)
	}
	if kindOf(v.stage.Step).onHostsOnly {
		return fault.New(fault.Unsupported, "%s is a device, so it takes only tasks and manifests.", v.entry.Name)
	}
	return nil
}

func (v *visit) stored(ctx context.Context) (record.Result, error) {
	if v.kept != nil {
		return *v.kept, nil
	}
	return v.store.LeanResult(ctx, v.part.Run.ID, v.entry.Position, v.stage.Step, v.try)
}

// tidy removes the spool of an attempt that died just after it had kept its result.
func (v *visit) tidy(ctx context.Context) {
	op := v.operation(job.Job{})
	if claimed, _ := v.ledger().MayHaveStarted(ctx); claimed || v.stage.Step == wire.StepFacts || v.stage.Step == wire.StepQuery { // Tidying is optional.
		op.ReadOnly = !claimed
		v.runner.Journal.Tidy(ctx, op)
	}
}

// failUnstarted records a fault that came before the work could start, unless an earlier attempt
// got further.
func (v *visit) failUnstarted(ctx context.Context, problem *fault.Error) error {
	// Taking the claim keeps an overlapping attempt from starting what is reported as not run.
	claim, err := v.ledger().Confirm(ctx, string(journal.Abandoned))
	if err != nil {
		return err
	}
	if claim.Token != string(journal.Abandoned) {
		problem = v.unknown("Rivet could not resume it: " + wire.BriefOf(problem).Reason)
	}
	return v.keep(ctx, v.failure(problem))
}

func (v *visit) unknown(because string) *fault.Error { return journal.Unknown(v.entry.Name, because) }

func (v *visit) ledger() store.Ledger {
	return store.Ledger{Store: v.store, Run: v.part.Run.ID, Position: v.entry.Position, Step: v.stage.Step, Try: v.try}
}

// guardedLedger looks for a cancel after each claim, and so just before each start. A poll alone
// would let a job start in the moments after a cancel was accepted.
type guardedLedger struct {
	store.Ledger
	root *scope.Root
}

func (l guardedLedger) Confirm(ctx context.Context, token string) (journal.Claim, error) {
	claim, err := l.Ledger.Confirm(ctx, token)
	if err != nil {
		return claim, err
	}
	return claim, l.root.CheckCancel(ctx)
}

// operation describes a job for the journal, with the run's settings.
func (v *visit) operation(process job.Job) journal.Operation {
	return journal.Operation{
		ID: v.part.OperationID(v.stage.Step, v.entry.Position, v.try), Host: v.host, RunAs: v.part.Spec.RunAs, Job: process, Ledger: guardedLedger{v.ledger(), v.part.Root},
		Retries: v.part.Spec.RetriesOrDefault(), Timeout: v.part.Spec.Timeout, Cancel: v.part.Cancelled, Warn: v.part.Root.Warn,
		Shells: v.shells(),
	}
}

// shells is nil unless another step may follow on this host before its shell would have to give way.
func (v *visit) shells() *journal.Shells {
	root := v.part.Root
	if !root.Run.Command.Revisits() || v.entry.Position >= journal.MaxKept() || v.entry.Target.IsDevice() {
		return nil
	}
	shells, _ := scope.Shared(root, "", func() (*journal.Shells, error) { return &journal.Shells{}, nil })
	return shells
}

// puppetOperation lets Puppet stay loaded on the host, if a later step may want it.
func (v *visit) puppetOperation(process job.Job) journal.Operation {
	op := v.operation(process)
	op.MayHandOver = v.part.Root.Run.Command.FinalStep() != wire.StepFacts
	return op
}

// interpreter turns a finished job into Bolt's value, and its failure if it has one.
type interpreter func(journal.Result) (data.Map, *fault.Error)

// execute runs an operation through the journal, and keeps what interpret makes of it.
func (v *visit) execute(ctx context.Context, op journal.Operation, interpret interpreter) error {
	op.Keep = v.keeper(ctx, interpret)
	return v.runner.Journal.Run(ctx, op)
}

func (v *visit) keeper(ctx context.Context, interpret interpreter) func(journal.Result) error {
	return func(ended journal.Result) error {
		if result, abnormal := v.abnormalResult(ended); abnormal {
			return v.keep(ctx, result)
		}
		value, failure := interpret(ended)
		if ended.DiskFull {
			value = data.DeepMerge(value, data.Map{"_truncated": true})
			v.part.Emit(record.Event{Kind: record.EventWarning, Text: "The disk of " + v.host.Name + " was full, or its journal was removed, so some output may be missing."})
		}
		return v.keep(ctx, v.result(value, failure))
	}
}

// abnormalResult covers a job that did not run to its own end.
func (v *visit) abnormalResult(ended journal.Result) (record.Result, bool) {
	var partial data.Map
	if ended.Started && (v.stage.Step == wire.StepCommand || v.stage.Step == wire.StepScript) {
		partial = v.output.commandValue(ended.Truncated)
	}
	switch {
	case ended.Failure != nil && ended.Started:
		return v.result(partial, ended.Failure), true
	case ended.Failure != nil:
		return v.failure(ended.Failure), true
	case ended.Stopped != "":
		result := v.stoppedResult(ended.Stopped, partial)
		if !ended.Started && result.Status == wire.Skipped {
			result = record.Result{Status: wire.Skipped}
		}
		return result, true
	}
	return record.Result{}, false
}

func (v *visit) stoppedResult(reason journal.Reason, partial data.Map) record.Result {
	if reason == journal.TimedOut {
		return v.result(partial, fault.New(fault.Timeout,
			"The %s step on %s ran out of time, and was stopped. Find what hangs, or allow it more with --timeout.", v.stage.Step, v.entry.Name))
	}
	result := v.result(partial, fault.New(fault.Cancelled, "The %s step was stopped midway, as the run was cancelled.", v.stage.Step))
	result.Status = wire.Skipped
	return result
}

func (v *visit) result(value data.Map, problem *fault.Error) record.Result {
	result := record.Result{Status: wire.Success, Action: v.action, Object: v.object, Error: problem, Sensitive: v.sensitive, Changes: v.changes}
	if problem != nil {
		result.Status, result.Foreign, result.Headline = wire.Failure, problem.Foreign, problem.Headline
		value = data.DeepMerge(data.Map{"_error": problem}, value)
	}
	value, result.Excerpts = withoutExcerpts(value)
	var err error
	if result.Value, err = data.Encode(value); err != nil {
		return v.failure(fault.From(err))
	}
	return result
}

// failure is the result of a step that never began. As in Bolt, it has no object.
func (v *visit) failure(problem *fault.Error) record.Result {
	result := v.result(nil, problem)
	result.Object = ""
	return result
}

func (v *visit) keep(ctx context.Context, result record.Result) error {
	step := store.StepResult{Position: v.entry.Position, Step: v.stage.Step, Try: v.try, Result: result}
	step.Noop, step.Inventory = v.part.Spec.Noop, v.part.Root.InventoryKey()
	step.Event = finishedEvent(v.part, v.stage.Step, v.entry.Name, result)
	if v.output != nil {
		step.Spent = v.output.spent(result)
	}
	step.Facts = v.gathering(result)
	v.runner.Count(ctx, step.Step, v.outcome(result))
	step.FreesSlot = v.part.SharesWindow()
	defer v.part.SlotFreed()
	standing, err := v.store.SaveStep(ctx, v.part.Run.ID, step)
	if err == nil {
		v.kept = &standing
	}
	return err
}

// outcome is a step's status, except that a check which finds changes is no success.
func (v *visit) outcome(result record.Result) string {
	planned := result.Terraform != nil && result.Terraform.Plan != nil && result.Terraform.Plan.HasChanges
	if result.Status == wire.Success && v.part.Spec.FailOnChanges && (result.Changes > 0 || planned) {
		return string(record.CauseDrift)
	}
	return string(result.Status)
}

func finishedEvent(part *scope.Part, step wire.Step, name string, result record.Result) *record.Event {
	event := part.InLog(record.Event{Kind: record.EventFinished, Step: step, Target: name, Status: result.Status})
	if result.Error != nil {
		const maxText = 500
		event.Text = wire.Shorten(cmp.Or(result.Headline, result.Error.Msg), maxText)
	}
	return &event
}

// bounded limits work outside the journal by the run's cancel and by a timeout, if not zero.
func (v *visit) bounded(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, stop := v.part.UntilCancelled(ctx)
	if timeout == 0 {
		return ctx, stop
	}
	ctx, expire := context.WithTimeoutCause(ctx, timeout, journal.TimedOut)
	return ctx, func() { expire(); stop() }
}
