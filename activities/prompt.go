package activities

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

// ask puts a question to whoever follows the run. The answer travels sealed, through the store.
func (s *session) ask(ctx context.Context, message string) (string, error) {
	if !s.request.Interactive {
		return "", fault.New(fault.Usage, "There is no terminal on which to ask %q. "+
			"Run the command in one, or supply the value another way, such as env_var or an SSH agent.", message)
	}
	question, err := s.store.Ask(ctx, s.run.Root, message)
	if err != nil {
		return "", err
	}
	// An unanswered question goes with the run in any case.
	defer func() { _ = question.Withdraw(context.WithoutCancel(ctx)) }()
	ctx, stop := s.untilCancelled(ctx)
	defer stop()

	for deadline := time.Now().Add(answerTimeout); time.Now().Before(deadline); {
		answer, err := question.Answered(ctx)
		if !errors.Is(err, store.ErrNotFound) {
			return answer, err
		}
		if err := sleep(ctx, answerPoll); err != nil {
			return "", err
		}
	}
	return "", fault.New(fault.Usage, "Nobody answered %q within %s.", message, answerTimeout)
}

type askerKey struct{}

// withAsker lets the connection pool, which all runs share, ask on behalf of the one that dials.
func withAsker(ctx context.Context, s *session) context.Context {
	return context.WithValue(ctx, askerKey{}, s)
}

func askThroughContext(ctx context.Context, message string) (string, error) {
	s, known := ctx.Value(askerKey{}).(*session)
	if !known || s.request.Detached {
		return "", fault.New(fault.Usage, "A detached run cannot ask %q. Add the key to an SSH agent.", message)
	}
	return s.ask(ctx, message)
}
