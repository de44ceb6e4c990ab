package workflows

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

const (
	// A root continues as new past maxEvents. One turn adds at most 9 for each of maxOpenParts,
	// so its history stays well under the 10,000 at which Temporal warns.
	maxEvents                  = 2000
	minOpenParts, maxOpenParts = 16, 250
	// homePatience is how long a turn waits for the machine that has the program loaded.
	homePatience = 15 * time.Second
)

// tree is a root that starts any number of parts, side by side, as its program asks for them.
type tree struct {
	*run
	program wire.Activity
	wire.Carried

	// news is set by whatever should give the program another turn.
	news bool
	// launching counts the children that Temporal has yet to start.
	launching int
	// inherited are the open parts that an earlier execution started.
	inherited []string
	// chained is set while a part may take the next turn, and taken once it has.
	chained bool
	taken   *wire.Progress
}

// drive gives a program turns until it is done. When its history is long it continues as new with
// the input that again returns; its parts go on meanwhile.
func drive[In any](r *run, program wire.Activity, carried wire.Carried, again func(wire.Carried) In) (Result, error) {
	info := workflow.GetInfo(r.ctx)
	if info.ContinuedExecutionRunID == "" {
		carried = wire.Carried{} // The input was copied from another run's.
	}
	t := &tree{run: r, program: program, Carried: carried, inherited: slices.Clone(carried.Open)}
	for _, part := range slices.Clone(carried.Small) {
		t.inherited = slices.DeleteFunc(t.inherited, func(id string) bool { return id == part.ID })
		part.Small.Again = true
		t.takeSmall(part)
	}
	workflow.Go(r.ctx, t.awaitInherited)
	workflow.Go(r.ctx, t.hearAnswers)

	var progress wire.Progress
	for asking := false; !r.stopped(); {
		progress = t.turn()
		if progress.Done || r.stopped() {
			break
		}
		t.chain(progress)
		for _, part := range progress.Parts {
			t.start(part)
		}
		if asking != progress.Asking {
			asking = progress.Asking
			r.label(map[bool]wire.RunStatus{true: wire.Waiting, false: wire.Running}[asking])
		}
		r.describe(t.headline(asking))
		t.await(progress)
		if !r.stopped() && t.taken == nil && t.isLong() {
			t.until(func() bool { return t.launching == 0 && workflow.GetSignalChannel(r.ctx, wire.SignalAnswer).Len() == 0 })
			if !r.cancelled() {
				r.unlabel()
				return Result{}, workflow.NewContinueAsNewError(r.ctx, info.WorkflowType.Name, again(t.Carried))
			}
		}
	}
	t.windDown(progress)
	return r.finish()
}

func (t *tree) isLong() bool {
	info := workflow.GetInfo(t.ctx)
	return info.GetCurrentHistoryLength() > maxEvents || info.GetContinueAsNewSuggested()
}

func (t *tree) room() int { return min(max(t.Window, minOpenParts), maxOpenParts) - len(t.Open) }

func (t *tree) nextTurn() wire.Advance {
	return wire.Advance{
		Run: t.Run, Started: t.Started, Room: t.room(), Ended: t.Ended, Answers: t.Answers, Now: workflow.Now(t.ctx), Logged: t.Logged,
	}
}

func (t *tree) turn() (progress wire.Progress) {
	advance := t.nextTurn()
	var err error
	if t.taken != nil {
		progress, t.taken = *t.taken, nil
	} else {
		t.Ended, t.Answers, t.news = nil, nil, false
		progress, err = t.ask(advance)
	}
	if t.accept(err, progress.Error) {
		t.HomeQueue, t.Window, t.Logged = progress.HomeQueue, progress.Window, progress.Logged
		// With no room left over, the program may have had more parts to give.
		t.news = t.news || (len(progress.Parts) == advance.Room && t.room() > len(progress.Parts))
	}
	return progress
}

// ask prefers the machine that took the last turn, since a program is costly to load and may have
// written files there.
func (t *tree) ask(advance wire.Advance) (wire.Progress, error) {
	step := call{activity: t.program, summary: "advance"}
	if t.HomeQueue != "" && t.HomeQueue != workflow.GetInfo(t.ctx).TaskQueueName {
		step.queue, step.patience = t.HomeQueue, homePatience
	}
	progress, err := execute[wire.Progress](t.ctx, step, advance)
	if temporal.IsTimeoutError(err) && step.queue != "" {
		return execute[wire.Progress](t.ctx, call{activity: t.program, summary: "advance"}, advance)
	}
	return progress, err
}

func (t *tree) start(part wire.Part) {
	t.Started, t.Open = t.Started+1, append(t.Open, part.ID)
	if part.Small != nil {
		t.Small = append(t.Small, wire.Part{ID: part.ID, Summary: part.Summary, Small: part.Small})
		t.takeSmall(part)
		return
	}
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(t.cancellable, workflow.ChildWorkflowOptions{
		WorkflowID:            part.ID,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		StaticSummary:         summaryOf(part.Summary),
		WaitForCancellation:   true,
		WorkflowTaskTimeout:   heartbeatTimeout,
		ParentClosePolicy:     enumspb.PARENT_CLOSE_POLICY_ABANDON, // It must outlive a continue-as-new.
	}), part.Workflow, part.Input)
	t.launching++
	workflow.Go(t.ctx, func(ctx workflow.Context) {
		// The store has each part's outcome, and the program reads it there.
		_ = child.GetChildWorkflowExecution().Get(ctx, nil)
		t.launching--
		_ = child.Get(ctx, nil)
		t.ended(part.ID)
	})
}

func (t *tree) takeSmall(part wire.Part) {
	small := t.withNextTurn(part)
	taken := start(t.ctx, call{activity: wire.TakeSmallPart, summary: part.Summary, queue: small.Queue}, small)
	workflow.Go(t.ctx, func(ctx workflow.Context) {
		var ending wire.SmallEnding
		t.accept(taken.Get(ctx, &ending), nil)
		t.Small = slices.DeleteFunc(t.Small, func(open wire.Part) bool { return open.ID == part.ID })
		if t.chained = false; ending.Turned {
			t.Open, t.taken = nil, &ending.Progress
		} else {
			t.ended(part.ID)
		}
	})
}

func (t *tree) ended(ids ...string) {
	isEnded := func(id string) bool { return slices.Contains(ids, id) }
	t.Open, t.inherited = slices.DeleteFunc(t.Open, isEnded), slices.DeleteFunc(t.inherited, isEnded)
	t.Ended, t.news = append(t.Ended, ids...), true
}

// awaitInherited stands in for the futures of children, which do not survive a continue-as-new.
func (t *tree) awaitInherited(ctx workflow.Context) {
	for len(t.inherited) > 0 {
		ended, err := execute[[]string](ctx, call{activity: wire.AwaitParts, summary: "wait for earlier parts"},
			wire.Awaited{Run: t.Run, Parts: slices.Clone(t.inherited)})
		if !t.accept(err, nil) {
			ended = slices.Clone(t.inherited)
		}
		t.ended(ended...)
	}
}

func (t *tree) hearAnswers(ctx workflow.Context) {
	for signals := workflow.GetSignalChannel(ctx, wire.SignalAnswer); ; t.news = true {
		var payload json.RawMessage
		var answer wire.Answer
		// A signal with no payload only says that the store has an answer.
		if signals.Receive(ctx, &payload); len(payload) == 0 || string(payload) == "null" {
			continue
		}
		if json.Unmarshal(payload, &answer.Text) == nil || json.Unmarshal(payload, &answer) == nil {
			t.Answers = append(t.Answers, answer)
		}
	}
}

func (t *tree) await(progress wire.Progress) {
	if t.chained {
		t.awaitChained()
		return
	}
	if len(t.Open) == 0 && !t.news && !progress.Asking && progress.WakeAt.IsZero() {
		t.stop(wire.Failed, &wire.Brief{Kind: fault.Engine, Reason: "The run waits, and nothing is left that could wake it."})
	}
	woken := func() bool { return t.news || t.stopped() }
	if progress.WakeAt.IsZero() {
		t.until(woken)
	} else if left := progress.WakeAt.Sub(workflow.Now(t.ctx)); left > 0 && !woken() {
		ctx, stop := workflow.WithCancel(t.ctx)
		defer stop()
		timer := workflow.NewTimer(ctx, left)
		t.until(func() bool { return woken() || timer.IsReady() })
	}
}

// windDown waits for the parts that are still open. It first stops those that must not go on.
func (t *tree) windDown(last wire.Progress) {
	for _, id := range slices.Clone(t.Open) {
		unwanted := !last.Done || slices.Contains(last.Unwanted, id)
		isSmall := slices.ContainsFunc(t.Small, func(part wire.Part) bool { return part.ID == id })
		// A cancel reaches small parts and this execution's own children by itself.
		switch {
		case isSmall && unwanted && !t.cancelled():
			_, _ = bookkeep[nothing](t.ctx, wire.RequestCancel, id) // It is retried until it works.
		case t.cancelled() && slices.Contains(t.inherited, id), !t.cancelled() && unwanted:
			workflow.RequestCancelExternalWorkflow(t.ctx, id, "")
		}
	}
	t.until(func() bool { return len(t.Open) == 0 })
}

func (t *tree) until(condition func() bool) {
	_ = workflow.Await(t.ctx, condition) // This context is never cancelled.
}

func (t *tree) headline(asking bool) string {
	headline := fmt.Sprintf("%s started, %d of them running", wire.Plural(t.Started, "part"), len(t.Open))
	if asking {
		headline = "**Waiting for an answer**. Give it with `starter run answer`, or the signal `answer`. " + headline
	}
	return headline
}
