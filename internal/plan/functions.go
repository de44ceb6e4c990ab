package plan

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
)

// nature says what repeating a Ruby function would do. language/evaluator/recording.rb knows each one's.
type nature string

const (
	// reads does no harm.
	reads nature = "read"
	// hasEffect must never be repeated. Any other may be, once the log has all that led to it.
	hasEffect nature = "effect"
)

// functionCall is a call of a Ruby function that is not known to be pure.
type functionCall struct {
	callSite
	Nature  nature          `json:"nature"`
	Digest  string          `json:"digest"`
	Outcome json.RawMessage `json:"outcome"`
}

func (c functionCall) entry(kind record.PlanEntryKind) record.PlanEntry {
	entry := c.callSite.entry(kind)
	entry.Digest = c.Digest
	return entry
}

// interrupted is an outcome in the evaluator's form of an error: message, kind and details.
func (c functionCall) interrupted() json.RawMessage {
	outcome, _ := data.Encode(data.Map{"error": []any{ // It is only text.
		fmt.Sprintf("The outcome is unknown: the function %s was interrupted, and is not called twice. Check what it does.", c.Function),
		fault.OutcomeUnknown, data.Map{"function": c.Function},
	}})
	return outcome
}

// recall returns the function's outcome, or nil if the evaluator is to call it.
func (e *evaluation) recall(ctx context.Context, c functionCall) (json.RawMessage, error) {
	// Which functions are only read from may differ between releases, so the log decides.
	begun, asked := false, c.entry(record.PlanBegun)
	asked.Trace = e.trace(c.callSite, c.role())
	decided, held, err := e.consult(ctx, &asked, false)
	if held || err != nil {
		return json.RawMessage(`{"held":true}`), err
	}
	if e.log.nextIs(record.PlanBegun) {
		if _, _, err := e.replay(ctx, c.entry(record.PlanBegun), c.Loose); err != nil {
			return nil, err
		}
		begun = true
	}
	if entry, logged, err := e.replay(ctx, c.entry(record.PlanRecord), c.Loose); logged || err != nil {
		return entry.Outcome, err
	}
	switch {
	case asked.KeptAt(0) != nil:
		e.warnOfUnknown(decided)
		if asked.Kind, asked.Outcome = record.PlanRecord, decided.Earlier.Outcome; asked.Outcome == nil {
			asked.Outcome = c.interrupted()
		}
		e.log.add(asked)
		return asked.Outcome, nil
	case c.Nature == reads:
		return nil, nil
	case begun && c.Nature == hasEffect:
		c.Outcome = c.interrupted()
		return c.Outcome, e.record(ctx, c)
	case !begun:
		// A poll alone would let a function begin just after a cancel was accepted.
		if err := e.root.RefuseIfCancelled(ctx); err != nil {
			return nil, err
		}
		e.log.add(asked)
		if err := e.log.commit(ctx); err != nil {
			return nil, err
		}
	}
	e.ruby.inEffect.Store(true)
	return nil, nil
}

func (e *evaluation) record(_ context.Context, c functionCall) error {
	entry := c.entry(record.PlanRecord)
	entry.Outcome, entry.Trace = c.Outcome, e.trace(c.callSite, c.role())
	e.log.add(entry)
	e.ruby.inEffect.Store(false)
	return nil
}
