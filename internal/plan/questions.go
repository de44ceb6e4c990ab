package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const kindNoTerminal fault.Kind = "bolt/no-tty-error"

// promptRequest is what language/evaluator/functions/prompt.rb asks for.
type promptRequest struct {
	callSite
	Question record.Question `json:"question"`
}

// openQuestion is one that a branch waits on.
type openQuestion struct {
	record.Question
	// put says that the store is known to have it.
	put bool
}

// canWait reports whether an answer may ever come: from a terminal, `run answer` or a signal.
func (e *evaluation) canWait() bool {
	hasStarter := e.root.Run.Origin.Workflow != ""
	return e.root.Request.Interactive || e.root.Request.Detached || !hasStarter
}

// prompt returns the answer, or nil if that is to come through deliver.
func (e *evaluation) prompt(ctx context.Context, asked promptRequest) (*string, error) {
	if err := e.count(asked.callSite); err != nil {
		return nil, err
	}
	question, entry := asked.Question, asked.entry(record.PlanQuestion)
	question.ID = asked.ID
	entry.Digest = e.root.Store.Fingerprint(fmt.Appendf(nil, "%q %q %q %t", question.Text, question.Choices, question.Labels, question.Sensitive))
	role := record.RoleValue
	if question.Sensitive {
		role = record.RoleSecret
	}
	entry.Trace = e.trace(asked.callSite, role)
	decided, _, err := e.consult(ctx, &entry, false)
	if err != nil {
		return nil, err
	}
	entry, logged, err := e.replay(ctx, entry, asked.Loose)
	if err != nil {
		return nil, err
	}
	if !logged {
		if entry.KeptAt(0) != nil {
			entry.Said = decided.Earlier.Said
			e.tell(record.EventNotice, "Reused: the answer to %q", question.Text)
		} else if !e.canWait() {
			entry.Said = question.Default
		}
		e.log.add(entry)
	}
	switch {
	case entry.Said != nil:
	case e.canWait():
		e.questions = append(e.questions, openQuestion{Question: question})
	default:
		return nil, fault.New(kindNoTerminal, "There is no terminal on which to ask '%s'. "+
			"Run the plan in one, or add --detach and answer with `starter run answer`.", question.Text)
	}
	return entry.Said, nil
}

// answerToQuestion returns errLater if no question has one.
func (e *evaluation) answerToQuestion(ctx context.Context) (record.PlanEntry, error) {
	for _, open := range e.questions {
		if said, err := e.root.Store.Answered(ctx, e.root.Run.ID, open.Question); !errors.Is(err, store.ErrNotFound) {
			return record.PlanEntry{Kind: record.PlanAnswer, ID: open.ID, Said: &said}, err
		}
	}
	return record.PlanEntry{}, errLater
}

// dropQuestion reports whether there was one with the ID.
func (e *evaluation) dropQuestion(id string) bool {
	before := len(e.questions)
	e.questions = slices.DeleteFunc(e.questions, func(open openQuestion) bool { return open.ID == id })
	return len(e.questions) < before
}

// putQuestions comes after the commit, so that nobody answers what a replay might word otherwise.
func (e *evaluation) putQuestions(ctx context.Context) (asking bool, err error) {
	for i := range e.questions {
		if open := &e.questions[i]; !open.put {
			if err := e.root.Store.Ask(ctx, e.root.Run, open.Question); err != nil {
				return false, err
			}
			open.put = true
		}
	}
	asking, err = e.putConsent(ctx)
	return asking || len(e.questions) > 0, err
}

// takeSignals stores a turn's answers once. A second attempt would give them to the next question.
func takeSignals(ctx context.Context, root *scope.Root, turn wire.Advance) error {
	if len(turn.Answers) == 0 {
		return nil
	}
	owner, mark := store.Scratch(root.Run.ID), fmt.Sprintf("signals/%d", turn.Now.UnixNano())
	if _, err := root.Store.Blob(ctx, owner, mark); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if err := root.TakeAnswers(ctx, turn.Answers); err != nil {
		return err
	}
	return root.Store.PutBlob(ctx, owner, mark, nil)
}
