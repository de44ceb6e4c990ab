package plan

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
)

// call is what language/evaluator/action.rb asks for.
type call struct {
	callSite
	Group       string   `json:"group"`
	Targets     []string `json:"targets"`
	Description string   `json:"description"`
	// Quiet is set inside without_default_logging.
	Quiet bool `json:"quiet"`

	// Object is the command, script, task or file.
	Object      string `json:"object"`
	RunAs       string `json:"run_as"`
	CatchErrors bool   `json:"catch_errors"`
	// Arguments are the function's own.
	Arguments json.RawMessage `json:"arguments"`
	// Source is an apply block's. It is not compared, so that the rest of its file may be edited.
	Source record.BlockSource `json:"source"`

	// reused counts the targets that a retry has taken out of Targets.
	reused int
}

// draft is a part in the making.
type draft struct {
	call
	command wire.Command
	// input is the workflow's. History shows it, so it takes nothing that the plan made.
	input   data.Map
	request record.Request
	// title describes a call that has no description.
	title string
}

type startedCall struct {
	// Run is empty if the call is Held, or if an end is Kept for every target.
	Run  string         `json:"run,omitempty"`
	Held bool           `json:"held,omitempty"`
	Kept []*record.Kept `json:"kept,omitempty"`
}

// call records a part, for the workflow to start. Its end comes through deliver.
func (e *evaluation) call(ctx context.Context, c call) (startedCall, error) {
	if err := e.count(c.callSite); err != nil {
		return startedCall{}, err
	}
	e.search.note(c.Targets)
	parent := e.keepGroup(c.Group)
	asked := c.entry(record.PlanCall)
	asked.Targets = c.Targets
	asked.Digest = e.root.Store.Fingerprint([]byte(e.root.Unpin(fmt.Sprintf("%q %q %s", c.Object, c.RunAs, c.Arguments))))
	asked.Trace = e.traceAction(c)
	decided, held, err := e.consult(ctx, &asked, c.Function == "apply_prep" || (c.Function == "run_task" && c.Object == "facts"))
	if held || err != nil {
		return startedCall{Held: held}, err
	}

	entry, logged, err := e.replay(ctx, asked, c.Loose)
	if err == nil && !logged {
		// The checks look at real files, so a replay takes their verdict from the log.
		if entry.Part, err = e.addRest(ctx, c, entry, decided, parent); refusal(ctx, err) != nil {
			entry.Refusal, entry.Reuse, err = e.root.UnpinError(fault.From(err)), nil, nil
		}
		if err == nil {
			e.log.add(entry)
		}
	}
	switch {
	case err != nil:
		return startedCall{}, err
	case entry.Refusal != nil:
		return startedCall{}, entry.Refusal
	}
	kept, err := e.keptOf(ctx, entry)
	if err != nil || entry.Part == nil {
		return startedCall{Kept: kept}, err
	}
	entry.Targets = entry.Running()
	e.open[entry.Part.ID], e.unstarted = entry, append(e.unstarted, *entry.Part)
	return startedCall{Run: entry.Part.ID, Kept: kept}, nil
}

func (e *evaluation) addPart(ctx context.Context, c call, parent string) (*wire.Part, error) {
	kind := actionOf(c.Function)
	d := &draft{call: c, command: kind.command, input: data.Map{"catch_errors": c.CatchErrors}}
	d.request.Part = &record.PartArguments{Object: c.Object, RunAs: c.RunAs}
	if spec := e.root.Spec; spec.Timeout > 0 {
		d.input["timeout"] = spec.Timeout.String()
	}
	if retries := e.root.Spec.Retries; retries != nil {
		d.input["retries"] = *retries
	}
	if err := kind.fill(e, ctx, d); err != nil {
		return nil, err
	}
	if err := e.takeOverTerraform(ctx, d); err != nil {
		return nil, err
	}
	input, err := data.Encode(d.input)
	if err != nil {
		return nil, err
	}
	added, part, err := e.runner.Steps.PreparePart(ctx, e.root, e.hosts, step.PartOrder{
		Name: c.ID, Parent: parent, Command: d.command, Input: input, Request: d.request, Targets: c.Targets, Here: kind.here,
		Call: record.Call{Title: cmp.Or(c.Description, d.title), Label: e.label(c), File: c.File, Line: c.Line, Quiet: c.Quiet, Reused: c.reused},
	})
	if err != nil {
		return nil, err
	}
	for i := range added.Entries {
		added.Entries[i].AtHome = added.Entries[i].AtHome || kind.atHome
	}
	e.log.next.Parts = append(e.log.next.Parts, added)
	return &part, nil
}

// label names a call in history. It uses only words that the plan's file has as they stand, since
// any others may have been made from a secret.
func (e *evaluation) label(c call) string {
	isLiteral := func(text string) bool {
		return text != "" && bytes.Contains(e.outlineOf(c.File).text, []byte(text)) && !inventory.HasPassword(text)
	}
	switch {
	case isLiteral(c.Description):
		return c.Description
	case c.Function != "run_command" && isLiteral(c.Object):
		return strings.Join([]string{c.Function, c.Object}, " ")
	}
	return c.Function
}
