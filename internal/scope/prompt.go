package scope

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const (
	answerPoll    = 100 * time.Millisecond
	answerTimeout = 5 * time.Minute
	secretPrefix  = "secret-"
)

// Ask puts a question to whoever follows the run. The answer travels sealed, through the store.
func (r *Root) Ask(ctx context.Context, message string) (string, error) {
	if !r.Request.Interactive {
		return "", fault.New(fault.Usage, "There is no terminal on which to ask %q. "+
			"Run the command in one, or supply the value another way, such as env_var or an SSH agent.", message)
	}
	if err := r.withdrawStaleSecrets(ctx); err != nil {
		return "", err
	}
	// The same text may ask for another secret, as after a wrong passphrase.
	question := record.Question{ID: secretPrefix + store.NewRequestID()[:6], Text: message, Sensitive: true, AtTerminal: true}
	if err := r.Store.Ask(ctx, r.Run, question); err != nil {
		return "", err
	}
	// An unanswered question ends with the run in any case.
	defer func() { _ = r.Store.Withdraw(context.WithoutCancel(ctx), r.Run, question.ID) }()
	ctx, stop := until(ctx, r.watch(r.Run.ID))
	defer stop()

	for deadline := time.Now().Add(answerTimeout); time.Now().Before(deadline); {
		answer, err := r.Store.Answered(ctx, r.Run.ID, question)
		if !errors.Is(err, store.ErrNotFound) {
			return answer, err
		}
		if err := Sleep(ctx, answerPoll); err != nil {
			return "", err
		}
	}
	return "", fault.New(fault.Usage, "Nobody answered %q within %s.", message, answerTimeout)
}

// withdrawStaleSecrets removes what a worker that has died was asking, as nobody would read its answer.
func (r *Root) withdrawStaleSecrets(ctx context.Context) error {
	_, err := Shared(r, "stale secrets", func() (struct{}, error) {
		asked, err := r.Store.Questions(ctx, r.Run.ID)
		for _, question := range record.OpenPrompts(asked) {
			if strings.HasPrefix(question.ID, secretPrefix) && err == nil {
				err = r.Store.Withdraw(ctx, r.Run, question.ID)
			}
		}
		return struct{}{}, err
	})
	return err
}

// Prompt opens a question that waits for as long as it takes, and returns its answer if there is one.
// It is to be called again after each answer signal.
func (r *Root) Prompt(ctx context.Context, question record.Question) (answer string, answered bool, err error) {
	if answer, err = r.Store.Answered(ctx, r.Run.ID, question); errors.Is(err, store.ErrNotFound) {
		return "", false, r.Store.Ask(ctx, r.Run, question)
	}
	return answer, err == nil, err
}

// TakeAnswers stores the answers that came as signals. One that fits no open question is a warning.
func (r *Root) TakeAnswers(ctx context.Context, answers []wire.Answer) error {
	for _, answer := range answers {
		err := r.Store.AnswerPrompt(ctx, r.Run, answer.Question, record.Answer{Text: answer.Text, By: answer.By, Comment: wire.Shorten(answer.Comment, wire.MaxRemark)})
		if fault.Is(err, fault.Usage) {
			r.Warn("An answer was ignored. " + err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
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
