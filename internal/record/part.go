package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/wire"
)

// Call says which line of a root's program a part or a group stands for.
type Call struct {
	// Title may quote a command, so only the store holds it.
	Title string `json:"title"`
	// Label stands in for it in history: a description, or the name of a task or a function.
	Label string `json:"label,omitempty"`
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitempty"`
	// Quiet keeps its start and end out of the progress that people see.
	Quiet bool `json:"quiet,omitempty"`
	// Reused counts the targets whose results a retry took from an earlier run. The row has only the others.
	Reused int `json:"reused,omitempty"`
}

// NamedTargets is the most targets that a call's line names. More are counted.
const NamedTargets = 5

// Call is that of a part. One that no program asked for goes by its command.
func (r Run) Call() Call {
	if r.Origin.Call == nil {
		return Call{Title: string(r.Command)}
	}
	return *r.Origin.Call
}

// Began is the event with which a call starts.
func (r Run) Began(firstTargets []string) Event {
	event := r.callEvent(EventBegan)
	event.Parent, event.Count, event.Names = r.Parent, r.TargetCount, firstTargets
	return event
}

// Ended is the event with which a call ends, just now.
func (r Run) Ended(failures int) Event {
	event := r.callEvent(EventEnded)
	event.Count, event.Took = failures, time.Since(r.CreatedAt)
	return event
}

func (r Run) callEvent(kind EventKind) Event {
	return r.InLog(Event{Kind: kind, Text: r.Call().Title, Group: r.Command == wire.Group, Quiet: r.Call().Quiet})
}

// Place is FILE:LINE, or empty.
func (c Call) Place() string {
	if c.File == "" || c.Line == 0 {
		return c.File
	}
	return fmt.Sprintf("%s:%d", c.File, c.Line)
}

// Summary is what history shows of the call.
func (c Call) Summary() string {
	const maxLabel = 56
	if c.File == "" {
		return c.Label
	}
	c.File = filepath.Base(c.File)
	return wire.Shorten(c.Label, maxLabel) + " (" + c.Place() + ")"
}

// NewPart returns the record of a run below this root. An empty parent is the root itself.
func (r Run) NewPart(name, parent string, command wire.Command, call Call) Run {
	id := r.ID + "." + name
	return Run{
		ID: id, WorkflowID: id, Root: r.ID, Parent: cmp.Or(parent, r.ID), Command: command,
		Origin: Origin{By: r.Origin.By, Call: &call, RootExecution: r.JournalExecution()},
	}
}

// WithRequest makes a workflow's input refer to a request.
func WithRequest(input json.RawMessage, request string) (json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(input, &fields); err != nil {
		return nil, err
	}
	fields["request"] = json.RawMessage(`"` + request + `"`)
	return data.Encode(fields)
}

// HasWorkflow reports whether Temporal knows the run by its own workflow ID.
func (r Run) HasWorkflow() bool { return r.Command != wire.Group && !r.Origin.InRoot }

// JournalExecution is the execution that the run's operations are named by.
func (r Run) JournalExecution() string { return cmp.Or(r.Origin.RootExecution, r.Execution) }
