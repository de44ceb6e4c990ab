package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"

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
		Origin: Origin{By: r.Origin.By, Call: &call},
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
