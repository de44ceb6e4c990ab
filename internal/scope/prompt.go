package scope

import (
	"context"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/store"
)

const (
	answerPoll    = 100 * time.Millisecond
	answerTimeout = 5 * time.Minute
)

// Ask puts a question to whoever follows the run. The answer travels sealed, through the store.
func (r *Root) Ask(ctx context.Context, message string) (string, error) {
	if !r.Request.Interactive {
		return "", fault.New(fault.Usage, "There is no terminal on which to ask %q. "+
			"Run the command in one, or supply the value another way, such as env_var or an SSH agent.", message)
	}
	question, err := r.Store.Ask(ctx, r.Run.ID, message)
	if err != nil {
		return "", err
	}
	// An unanswered question goes with the run in any case.
	defer func() { _ = question.Withdraw(context.WithoutCancel(ctx)) }()
	ctx, stop := until(ctx, r.watch(r.Run.ID))
	defer stop()

	for deadline := time.Now().Add(answerTimeout); time.Now().Before(deadline); {
		answer, err := question.Answered(ctx)
		if !errors.Is(err, store.ErrNotFound) {
			return answer, err
		}
		if err := Sleep(ctx, answerPoll); err != nil {
			return "", err
		}
	}
	return "", fault.New(fault.Usage, "Nobody answered %q within %s.", message, answerTimeout)
}

type askerKey struct{}

// WithAsker lets the connection pool, which all runs share, ask on behalf of the one that dials.
func WithAsker(ctx context.Context, root *Root) context.Context {
	return context.WithValue(ctx, askerKey{}, root)
}

// AskThroughContext asks for the root that WithAsker named.
func AskThroughContext(ctx context.Context, message string) (string, error) {
	root, known := ctx.Value(askerKey{}).(*Root)
	if !known || root.Request.Detached {
		return "", fault.New(fault.Usage, "A detached run cannot ask %q. Add the key to an SSH agent.", message)
	}
	return root.Ask(ctx, message)
}

// WarnThroughContext warns the root that WithAsker named, once for each message.
func WarnThroughContext(ctx context.Context, message string) {
	type warned struct{}
	if root, known := ctx.Value(askerKey{}).(*Root); known {
		_, _ = Shared(root, message, func() (warned, error) { root.Warn(message); return warned{}, nil })
	}
}
