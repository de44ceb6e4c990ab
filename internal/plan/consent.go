package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan/retry"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
)

const (
	consentPrefix = "again-"
	mayRepeat     = "These calls finished in an earlier run. Their code, arguments or targets' addresses have changed, so they would run again"
)

// answerToHeld lets a held call go on, or returns errLater. It waits until every branch is blocked,
// since another may yet take the deed that the call seemed to repeat.
func (e *evaluation) answerToHeld(ctx context.Context) (record.PlanEntry, error) {
	if e.retry == nil {
		return record.PlanEntry{}, errLater
	}
	if e.retry.question = nil; len(e.retry.held) == 0 {
		return record.PlanEntry{}, errLater
	}
	now := e.present(ctx)
	var decisions []retry.Decision
	for _, held := range e.retry.held {
		decided := e.retry.Decide(held, false, now)
		if !decided.Repeats() {
			return record.PlanEntry{Kind: record.PlanAnswer, ID: held.ID}, now.err
		}
		decisions = append(decisions, decided)
	}
	repeats := e.retry.Repeats(decisions, now)
	if now.err != nil {
		return record.PlanEntry{}, now.err
	}
	allowed := &record.Reuse{}
	for _, repeat := range repeats {
		allowed.Allowed = append(allowed.Allowed, repeat.Key)
	}
	return record.PlanEntry{Kind: record.PlanAnswer, ID: e.retry.held[0].ID, Reuse: allowed}, e.consent(ctx, repeats)
}

// consent returns nil once it has been given, errLater while it is being asked for, and else a halt.
func (e *evaluation) consent(ctx context.Context, repeats []retry.Repeat) error {
	unknown := slices.DeleteFunc(slices.Clone(repeats), func(repeat retry.Repeat) bool { return !repeat.Unknown })
	switch {
	case len(unknown) > 0 && !e.retry.IncludeUnknown:
		return e.unconfirmed(unknown, "The outcome of these calls is unknown, and they would run again", "Check their targets, then", "--include-unknown")
	case e.root.Request.RetryEdited:
		e.tell(record.EventWarning, "Running again, as --yes allows: %s", strings.Join(listOf(repeats), "; "))
		return nil
	case !e.canWait():
		return e.unconfirmed(repeats, mayRepeat, "Undo the change, or", "--yes")
	}
	question := record.Question{
		ID:   consentPrefix + e.root.Store.Fingerprint(fmt.Append(nil, repeats))[:6],
		Text: "Run them again?", Choices: []string{"y", "n"}, Labels: []string{"yes", "no"}, Default: new("n"),
		Preface: []string{mayRepeat + ":"},
	}
	for _, line := range listOf(repeats) {
		question.Preface = append(question.Preface, "  "+line)
	}
	said, err := e.root.Store.Answered(ctx, e.root.Run.ID, question)
	if errors.Is(err, store.ErrNotFound) {
		e.retry.question = &question
		return errLater
	} else if err == nil && said != "y" {
		return e.unconfirmed(repeats, mayRepeat, "Undo the change, or", "--yes")
	}
	return err
}

func (e *evaluation) unconfirmed(repeats []retry.Repeat, why, advice, flag string) halt {
	listed := listOf(repeats)
	return halt{fault.New(retry.KindUnconfirmed, "%s:\n  %s\n%s go on with: starter run retry %s %s",
		why, strings.Join(listed, "\n  "), advice, e.root.Run.ID, flag).With("calls", listed)}
}

func listOf(repeats []retry.Repeat) (lines []string) {
	const maxListed = 100
	for _, repeat := range repeats[:min(len(repeats), maxListed)] {
		line := titleText(repeat.Title)
		if repeat.Targets != nil {
			line += " on " + someOf(repeat.Targets)
		}
		if repeat.Place != "" {
			line += " (" + repeat.Place + ")"
		}
		lines = append(lines, line)
	}
	if len(repeats) > maxListed {
		lines = append(lines, fmt.Sprintf("and %d more", len(repeats)-maxListed))
	}
	return lines
}

func (e *evaluation) dropHeld(id string) {
	if e.retry != nil {
		e.retry.held = slices.DeleteFunc(e.retry.held, func(held record.PlanEntry) bool { return held.ID == id })
	}
}

// putConsent replaces a question whose list is out of date, so that a "yes" covers only what was shown.
func (e *evaluation) putConsent(ctx context.Context) (asking bool, err error) {
	if e.retry == nil || !e.retry.hasHeld {
		return false, nil
	}
	current := e.retry.question
	all, err := e.root.Store.Questions(ctx, e.root.Run.ID)
	for _, open := range record.OpenPrompts(all) {
		if strings.HasPrefix(open.ID, consentPrefix) && (current == nil || open.ID != current.ID) && err == nil {
			err = e.root.Store.Withdraw(ctx, e.root.Run, open.ID)
		}
	}
	if current != nil && err == nil {
		err = e.root.Store.Ask(ctx, e.root.Run, *current)
	}
	e.retry.hasHeld = len(e.retry.held) > 0
	return current != nil, err
}
