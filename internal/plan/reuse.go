package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/plan/retry"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// retrying is the state of a run that takes up an earlier one.
type retrying struct {
	retry.Ledger
	// held are the calls that wait for consent, and question asks for it.
	held     []record.PlanEntry
	question *record.Question
	// hasHeld says that a question may be in the store.
	hasHeld bool
}

func (e *evaluation) loadEarlier(ctx context.Context) error {
	if e.root.Request.RetryOf == "" {
		return nil
	}
	e.retry = &retrying{Ledger: retry.Ledger{IncludeUnknown: e.root.Request.RetryUnknown, CanAsk: e.canWait()}}
	e.log.observe = e.retry.Note
	return e.retry.Load(ctx, e.root.Store, e.root.Run)
}

// present answers the ledger's questions, and keeps the first error.
type present struct {
	e        *evaluation
	hasMoved func(string, record.Kept) (bool, error)
	err      error
}

func (e *evaluation) present(ctx context.Context) *present {
	return &present{e: e, hasMoved: func(name string, was record.Kept) (bool, error) { return e.hasMoved(ctx, name, was) }}
}

func (p *present) Copies(file, text string) int { return p.e.outlineOf(file).copies[text] }

func (p *present) HasMoved(name string, was record.Kept) bool {
	moved, err := p.hasMoved(name, was)
	p.err = cmp.Or(p.err, err)
	return moved
}

func (e *evaluation) hasMoved(ctx context.Context, name string, was record.Kept) (bool, error) {
	before, err := e.root.Store.Entry(ctx, was.Run, was.Position)
	if err != nil || before.Target == nil || before.Name != name { // Terraform's part has no host.
		return false, err
	}
	now, err := e.hosts.Layered(ctx, name)
	if refusal(ctx, err) != nil {
		return false, nil //nolint:nilerr // Any work on it is refused.
	}
	return err == nil && addressOf(now) != addressOf(before.Target), err
}

// addressOf leaves out the user and the credentials, since mending those does not make it another machine.
func addressOf(t *target.Target) string {
	const sshPort = 22
	if t.IsDevice() {
		return fmt.Sprint(t.URI, " ", t.Remote["host"])
	}
	return fmt.Sprint(t.Transport, " ", t.Options.ProxyJump, " ", t.Options.Host, " ", cmp.Or(t.Options.Port, sshPort))
}

// consult says what a retry makes of a call, and notes that in the entry. A call that is held is
// asked for again once it is answered.
func (e *evaluation) consult(ctx context.Context, asked *record.PlanEntry, gathers bool) (decided retry.Decision, held bool, err error) {
	hold := *asked
	hold.Kind = record.PlanHeld
	switch {
	case e.log.nextIs(record.PlanHeld):
		if hold, _, err = e.replay(ctx, hold, true); err != nil {
			return decided, false, err
		}
	case e.retry == nil || asked.Trace == nil:
		return decided, false, nil
	default:
		now := e.present(ctx)
		if decided = e.retry.Decide(*asked, gathers, now); now.err != nil || !decided.Repeats() {
			asked.Reuse = &decided.Reuse
			return decided, false, now.err
		}
		e.log.add(hold)
	}
	e.retry.held, e.retry.hasHeld = append(e.retry.held, hold), true
	return decided, true, nil
}

// addRest makes a part for the targets whose ends are not reused, or else a row that says that all are.
func (e *evaluation) addRest(ctx context.Context, c call, entry record.PlanEntry, decided retry.Decision, parent string) (*wire.Part, error) {
	running := entry.Running()
	if c.reused = len(c.Targets) - len(running); c.reused > 0 {
		e.tellOfReuse(c, entry, decided)
	}
	if len(running) == 0 {
		e.addReusedRow(c, entry, decided.Title, parent)
		return nil, nil
	}
	if shared, each := c.ownArguments(); each != nil && c.reused > 0 {
		var rest []json.RawMessage
		for i, own := range each {
			if entry.KeptAt(i) == nil {
				rest = append(rest, own)
			}
		}
		shared["each"], _ = data.Encode(rest) // What was just decoded can be encoded.
		c.Arguments, _ = data.Encode(shared)
	}
	c.Targets = running
	part, err := e.addPart(ctx, c, parent)
	if err == nil && len(decided.Resumes) > 0 {
		err = e.resume(ctx, &e.log.next.Parts[len(e.log.next.Parts)-1], decided)
	}
	return part, err
}

// resume carries over to a part what a retry of its own kind of run would: installs, and Terraform's state.
func (e *evaluation) resume(ctx context.Context, added *store.NewPart, decided retry.Decision) error {
	if earlier := decided.Earlier.Part; added.Run.Command.IsTerraform() && earlier != nil && !decided.Mended {
		part, err := e.root.Store.Run(ctx, earlier.ID)
		if part.Resolved && part.Command.IsTerraform() {
			added.Request.SameStateAs = part.ID
		}
		return err
	} else if added.Run.Command != wire.ApplyPrep {
		return nil
	}
	rebuilt, err := e.root.Store.LastTerraformChange(ctx)
	for i, entry := range added.Entries {
		if left := decided.Resumes[entry.Name]; left.Run != "" {
			added.Entries[i].Inherits = &record.Inheritance{Run: left.Run, Position: left.Position, Since: rebuilt}
		}
	}
	return err
}

func (e *evaluation) addReusedRow(c call, entry record.PlanEntry, title, parent string) {
	row := e.root.Run.NewPart(c.ID, parent, wire.Group, record.Call{Title: title, File: c.File, Line: c.Line, Quiet: true, Reused: c.reused})
	end := store.GroupEnd{ID: row.ID, Status: wire.Completed}
	if slices.ContainsFunc(entry.Reuse.Takes, func(take record.Take) bool { return take.Kept.Status != wire.Success }) {
		end.Status = wire.Failed
	}
	notes := e.log.note()
	notes.Opened, notes.Closed = append(notes.Opened, row), append(notes.Closed, end)
}

func (e *evaluation) tellOfReuse(c call, entry record.PlanEntry, decided retry.Decision) {
	var done, failed []string
	for i, name := range c.Targets {
		if kept := entry.KeptAt(i); kept != nil && kept.Status == wire.Success {
			done = append(done, name)
		} else if kept != nil && !slices.Contains(decided.Unknown, name) {
			failed = append(failed, name)
		}
	}
	title := titleText(decided.Title)
	switch {
	case done == nil:
	case decided.Mended:
		e.tell(record.EventWarning, "The failed call has changed, and does not run again on %s, where it had finished as: %s", someOf(done), title)
	case decided.Late && entry.Trace.Role == record.RoleChange:
		e.tell(record.EventWarning, "Not run again, although a call before it has been: %s on %s", title, someOf(done))
	case !c.Quiet:
		e.tell(record.EventNotice, "Reused: %s on %s", title, someOf(done))
	}
	if failed != nil && !c.Quiet {
		e.tell(record.EventNotice, "Reused, as a failure that the plan had got past: %s on %s", title, someOf(failed))
	}
	e.warnOfUnknown(decided)
}

func (e *evaluation) warnOfUnknown(decided retry.Decision) {
	if decided.Unknown != nil {
		e.tell(record.EventWarning, "The outcome of %s on %s is unknown, so it is not run again. Check, and retry with --include-unknown.",
			titleText(decided.Title), someOf(decided.Unknown))
	}
}

// warnOfTerraform covers new machines at old addresses, which nothing else would show.
func (e *evaluation) warnOfTerraform(ctx context.Context) error {
	if e.retry == nil {
		return nil
	}
	earlier, err := e.root.Store.Run(ctx, e.root.Request.RetryOf)
	if err != nil {
		return err
	}
	changed, err := e.root.Store.LastTerraformChange(ctx)
	if changed.After(earlier.FinishedAt) {
		e.tell(record.EventWarning, "Terraform has run since %s ended. If it has replaced a host, cancel this retry, which reuses the calls "+
			"that finished on the old one, and start a new run.", earlier.ID)
	}
	return err
}

// warnOfUnreached covers work that may have undone what was reused, such as a rollback.
func (e *evaluation) warnOfUnreached() {
	if e.retry == nil {
		return
	}
	if left := e.retry.Unreached(); left != nil {
		e.tell(record.EventWarning, "An earlier run finished calls that this one did not come to, and what they changed stands: %s",
			strings.Join(listOf(left), "; "))
	}
}

func (e *evaluation) tell(kind record.EventKind, format string, args ...any) {
	notes := e.log.note()
	notes.Events = append(notes.Events, record.Event{Run: e.root.Run.ID, At: time.Now(), Kind: kind, Text: fmt.Sprintf(format, args...)})
}

func titleText(title string) string {
	const maxTitle = 100
	return wire.Shorten(strings.Join(strings.Fields(title), " "), maxTitle)
}

func someOf(names []string) string {
	if len(names) > record.NamedTargets {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:record.NamedTargets], ", "), len(names)-record.NamedTargets)
	}
	return strings.Join(names, ", ")
}

// keptOf returns the ends that a call reuses, by position, once the inventory has learnt from them.
func (e *evaluation) keptOf(ctx context.Context, called record.PlanEntry) (kept []*record.Kept, err error) {
	if called.Reuse == nil {
		return nil, nil
	}
	var parts []string
	for i := range called.Targets {
		if kept = append(kept, called.KeptAt(i)); kept[i] != nil && !slices.Contains(parts, kept[i].Run) {
			parts = append(parts, kept[i].Run)
		}
	}
	learn := actionOf(called.Function).learn
	for i := 0; i < len(parts) && learn != nil; i++ {
		size, err := e.root.Store.Positions(ctx, parts[i])
		answer := record.CallEnd{Statuses: make([]wire.Status, size), Steps: make([]wire.Step, size)}
		for _, end := range kept {
			if end != nil && end.Run == parts[i] && end.Status == wire.Success && err == nil {
				answer.Statuses[end.Position], answer.Steps[end.Position] = end.Status, end.Step
			}
		}
		if called.Part = (&wire.Part{ID: parts[i]}); err == nil {
			err = learn(e, ctx, called, answer)
		}
		if err != nil {
			return nil, err
		}
	}
	return kept, nil
}
