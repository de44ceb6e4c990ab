package record

import (
	"time"

	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/wire"
)

// EventKind says which fields of an Event are set.
type EventKind string

// The kinds of event.
const (
	EventStage    EventKind = "stage"    // Step begins, for Count targets
	EventStarted  EventKind = "started"  // Step began on Target
	EventFinished EventKind = "finished" // Step ended on Target with Status, and Text if it failed
	EventOutput   EventKind = "output"   // Operation wrote Chunk to Stream at Offset
	EventNotice   EventKind = "notice"   // Text
	EventWarning  EventKind = "warning"  // Text, perhaps about Target
	EventQuestion EventKind = "question" // Text is the question whose ID is Operation
	EventBegan    EventKind = "began"    // the call Text began, below Parent, on Count targets whose first are Names
	EventEnded    EventKind = "ended"    // the call Text ended after Took, with Count failures
	EventMessage  EventKind = "message"  // A plan said Text, at a Level
)

// Level is "message" or "verbose" for a plan's out:: functions, or else the name of a log:: function.
type Level string

// IsShown reports whether a message of this level is printed as it comes.
func (l Level) IsShown(verbose bool) bool {
	return l != "trace" && l != "debug" && (verbose || l != "verbose" && l != "info")
}

// IsOutput tells the plan's own output from its log.
func (l Level) IsOutput() bool { return l == "message" || l == "verbose" }

// Event is one line of a run's log.
type Event struct {
	// Run is the root run.
	Run      string `json:"-"`
	Sequence int64  `json:"-"`

	// Part is the run that the event is about, unless that is the root.
	Part   string `json:"part,omitempty"`
	Parent string `json:"parent,omitempty"`
	// Group and Quiet are those of a call.
	Group bool          `json:"group,omitempty"`
	Quiet bool          `json:"quiet,omitempty"`
	Names []string      `json:"names,omitempty"`
	Took  time.Duration `json:"took,omitempty"`

	At        time.Time      `json:"at"`
	Kind      EventKind      `json:"kind"`
	Step      wire.Step      `json:"step,omitempty"`
	Target    string         `json:"target,omitempty"`
	Status    wire.Status    `json:"status,omitempty"`
	Count     int            `json:"count,omitempty"`
	Text      string         `json:"text,omitempty"`
	Level     Level          `json:"level,omitempty"`
	Operation string         `json:"operation,omitempty"`
	Stream    journal.Stream `json:"stream,omitempty"`
	Offset    int            `json:"offset,omitempty"`
	Chunk     []byte         `json:"chunk,omitempty"`
	// Size stands in for Chunk where the output is long, and so is stored apart from the log.
	Size int `json:"size,omitempty"`
	// Terraform marks the events of Terraform's steps, whose output has lines of progress.
	Terraform bool `json:"terraform,omitempty"`
}

// IsWarning reports whether the event is a warning, of Rivet's or of a plan's own.
func (e Event) IsWarning() bool { return e.Kind == EventWarning || e.Level == "warn" }

// InLog addresses one of the run's events to the log of its tree.
func (r Run) InLog(event Event) Event {
	event.Run, event.Terraform = r.Root, r.Command.IsTerraform()
	if r.ID != r.Root {
		event.Part = r.ID
	}
	return event
}
