package plan

import (
	"context"
	"errors"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
)

// handlerOf is the one table of what the evaluator can ask and tell.
func handlerOf(kind string) handler {
	switch kind {
	case "files":
		return asked((*evaluation).files)
	case "next":
		return asked((*evaluation).next)
	case "outcome":
		return told((*evaluation).keepOutcome)

	case "call":
		return asked((*evaluation).call)
	case "check_task":
		return asked((*evaluation).checkTask)
	case "timer":
		return asked((*evaluation).startTimer)
	case "prompt":
		return asked((*evaluation).prompt)
	case "abandon":
		return told((*evaluation).abandon)
	case "idle":
		return asked((*evaluation).deliver)
	case "results":
		return asked((*evaluation).results)

	case "select":
		return asked((*evaluation).selectTargets)
	case "view":
		return asked((*evaluation).view)
	case "change":
		return asked((*evaluation).change)
	case "resolve":
		return asked((*evaluation).resolveReferences)
	case "puppetdb":
		return asked((*evaluation).askPuppetDB)

	case "recall":
		return asked((*evaluation).recall)
	case "record":
		return told((*evaluation).record)

	case "open":
		return told((*evaluation).openGroup)
	case "close":
		return told((*evaluation).closeGroup)
	case "say":
		return told((*evaluation).say)
	}
	return handler{}
}

// A handler may return these instead of a reply.
var (
	// errLater ends the turn. The same request is handled again in the next.
	errLater = errors.New("the plan waits")
	errOver  = errors.New("the plan has ended")
)

type request struct {
	kind string
	body []byte
}

type reply struct {
	Value any          `json:"value"`
	Error *fault.Error `json:"error,omitempty"`
	// Live says that there is nothing more to replay.
	Live bool `json:"live"`
}

// handler serves one kind of request. A fault that it returns is raised in the plan, and so must
// be the same on every replay, or come from the log.
type handler struct {
	handle  func(*evaluation, context.Context, []byte) (any, error)
	replies bool
}

// nothing is the body of a request, or the value of a reply, that has none.
type nothing struct{}

func asked[In, Out any](handle func(*evaluation, context.Context, In) (Out, error)) handler {
	return handler{replies: true, handle: func(e *evaluation, ctx context.Context, body []byte) (any, error) {
		var in In
		if err := data.Decode(body, &in); err != nil {
			return nil, fault.New(kindFatal, "An argument is not of the right form: %s.", data.Explain("", err))
		}
		if placed, is := any(&in).(interface{ unpin(*evaluation) }); is {
			placed.unpin(e)
		}
		return handle(e, ctx, in)
	}}
}

func told[In any](handle func(*evaluation, context.Context, In) error) handler {
	h := asked(func(e *evaluation, ctx context.Context, in In) (nothing, error) { return nothing{}, handle(e, ctx, in) })
	h.replies = false
	return h
}

// converse serves the evaluator until a handler, or the evaluator's loss, ends the turn.
func (e *evaluation) converse(ctx context.Context) error {
	defer e.ruby.watch(ctx, e.runner.Limits.Memory)()
	for ctx.Err() == nil || e.ruby.inEffect.Load() {
		if e.held == nil {
			next, err := e.ruby.receive(e.runner.Limits)
			if err != nil {
				return err
			}
			e.held = &next
		}
		if err := e.serve(ctx, *e.held); err != nil {
			return err
		}
		e.held = nil
		if e.log.size+e.log.unsaved > e.runner.Limits.Log {
			return halt{fault.New(fault.Limit, "The plan's log has passed the limit of %d MiB. "+
				"Look for a loop without an end, or read and print less.", e.runner.Limits.Log>>20)}
		}
		if err := e.log.commitIfLarge(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (e *evaluation) serve(ctx context.Context, asked request) error {
	h := handlerOf(asked.kind)
	if h.handle == nil {
		return halt{fault.New(fault.Engine, "The plan's evaluator made a request that Rivet does not know.")}
	}
	before := e.log.count()
	value, err := h.handle(e, ctx, asked.body)
	if e.log.count() > before {
		e.log.unsaved += len(asked.body)
	}
	answer := reply{Value: value, Live: e.log.isLive()}
	if problem := refusal(ctx, err); problem != nil && h.replies {
		answer.Value, answer.Error, err = nil, e.root.UnpinError(problem), nil
	}
	if err != nil || !h.replies {
		return err
	}
	return e.ruby.reply(answer)
}

// refusal returns the error if it is the plan's own doing.
func refusal(ctx context.Context, err error) *fault.Error {
	if problem, is := errors.AsType[*fault.Error](err); is && ctx.Err() == nil && problem.Kind != fault.Store {
		return problem
	}
	return nil
}

// callSite names a call, and says where in the plan it is.
type callSite struct {
	ID       string `json:"id"`
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Loose says that it is inside a Ruby function which a replay runs again, and which may then
	// pass other arguments, such as the name of a temporary file.
	Loose bool `json:"loose"`
}

func (c *callSite) unpin(e *evaluation) { c.File = e.root.Unpin(c.File) }

func (c callSite) entry(kind record.PlanEntryKind) record.PlanEntry {
	return record.PlanEntry{Kind: kind, ID: c.ID, Function: c.Function, File: c.File, Line: c.Line}
}

func (c callSite) halt(kind fault.Kind, format string, args ...any) halt {
	problem := fault.New(kind, format, args...)
	if c.File != "" {
		problem = problem.With("file", c.File).With("line", c.Line)
	}
	return halt{problem}
}
