package record

import (
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// Role says what a retry makes of a plan's call.
type Role string

// The roles of calls. One that has none, such as lookup, is always made anew.
const (
	RoleChange Role = "change" // an action, which is repeated only by consent
	RoleEffect Role = "effect" // a module's Ruby function, likewise
	RoleLook   Role = "look"   // an action that changes nothing
	RoleWrite  Role = "write"  // it changes a file on the controller, and is harmless to repeat
	RoleRead   Role = "read"   // it reads such a file, which a later write may have changed
	RoleValue  Role = "value"  // a time, a random value, an answer or a sleep, on which later calls may depend
	RoleSecret Role = "secret" // a sensitive answer, likewise
)

// Trace is what a retry knows a call by, after edits have changed the IDs and the lines' numbers.
type Trace struct {
	Role Role `json:"role"`
	// Strand names its batch and its branch by their titles, joined by slashes.
	Strand string `json:"strand,omitempty"`
	// Text is a digest of its line, of which the file has so many Copies.
	Text   string `json:"text,omitempty"`
	Copies int    `json:"copies,omitempty"`
	// Kin counts the places in the file that may be calls of its function.
	Kin int `json:"kin,omitempty"`
	// Each has a digest for each target, if they get different arguments.
	Each []string `json:"each,omitempty"`
	// Content is a digest of what an upload sends.
	Content string `json:"content,omitempty"`
	Caught  bool   `json:"caught,omitempty"`
}

// Reuse is what an entry of a retry's log does with the calls of earlier runs.
type Reuse struct {
	// Takes has one for each target, or just one for a function that has no targets.
	Takes []Take `json:"takes,omitempty"`
	// Refreshes says that an action runs only to gather facts again.
	Refreshes bool `json:"refreshes,omitempty"`
	// Allowed names finished calls that may run again.
	Allowed []string `json:"allowed,omitempty"`
}

// Take names the earlier call that this one is, on one target. Unless its end is Kept, the work is done anew.
type Take struct {
	Call string `json:"call,omitempty"`
	Kept *Kept  `json:"kept,omitempty"`
}

// Kept is how a call ended on one target, and which part has the result. Error stands in if none has.
type Kept struct {
	Status   wire.Status  `json:"status"`
	Run      string       `json:"run,omitempty"`
	Position int          `json:"position"`
	Step     wire.Step    `json:"step,omitempty"`
	Error    *fault.Error `json:"error,omitempty"`
}

// KeptAt is the end that the entry reuses for its target at a position, or nil.
func (e PlanEntry) KeptAt(position int) *Kept {
	if e.Reuse == nil || position >= len(e.Reuse.Takes) {
		return nil
	}
	return e.Reuse.Takes[position].Kept
}

// Running lists the targets that the entry's own part has.
func (e PlanEntry) Running() (names []string) {
	for i, name := range e.Targets {
		if e.KeptAt(i) == nil {
			names = append(names, name)
		}
	}
	return names
}
