package wire

import (
	"encoding/json"
	"time"
)

// AwaitParts is the activity that waits for the parts which an earlier execution of a root began.
const AwaitParts Activity = "AwaitParts"

// AdvancePlan is the activity that gives a plan a turn.
const AdvancePlan Activity = "AdvancePlan"

// TakeSmallPart is the activity that takes a whole part, inside its root.
const TakeSmallPart Activity = "TakeSmallPart"

// Part is a run for its root to start: as a child workflow with the run's ID, unless it is Small.
type Part struct {
	ID       string          `json:"id"`
	Workflow string          `json:"workflow"`
	Input    json.RawMessage `json:"input"`
	Summary  string          `json:"summary,omitempty"`
	Small    *SmallPart      `json:"small,omitempty"`
}

// SmallPart is one step on a few targets. A workflow of its own would cost more than the work.
type SmallPart struct {
	Run         string `json:"run"`
	Step        Step   `json:"step"`
	Targets     int    `json:"targets"`
	CatchErrors bool   `json:"catch_errors,omitempty"`
	// Queue is set if the part must stay on one machine.
	Queue string `json:"queue,omitempty"`
	// Again says that an earlier execution of the root began it.
	Again bool `json:"again,omitempty"`
	// Then is the turn that must follow it, which a worker of HomeQueue may take at once.
	Then      *Advance `json:"then,omitempty"`
	HomeQueue string   `json:"home_queue,omitempty"`
}

// SmallEnding has the Progress of a small part's Then, if that was taken.
type SmallEnding struct {
	Turned bool `json:"turned,omitempty"`
	Progress
}

// Advance asks a root's program to go as far as it can. Parts are numbered in the order in which
// the program asks for them, so asking twice gives the same answer.
type Advance struct {
	Run string `json:"run"`
	// Started counts the parts that have been started. At most Room more are wanted.
	Started int `json:"started,omitempty"`
	Room    int `json:"room"`
	// Ended names the parts whose workflows have ended since the last turn.
	Ended []string  `json:"ended,omitempty"`
	Now   time.Time `json:"now"`
	// Answers are those that came as signals since the last turn.
	Answers []Answer `json:"answers,omitempty"`
	// Logged is what the last turn gave.
	Logged int `json:"logged,omitempty"`
	// OnlyAnswers has the Answers stored and nothing else done, as a small part may be taking a turn.
	OnlyAnswers bool `json:"only_answers,omitempty"`
}

// Progress is what a root's program waits for. Its next turn comes when any of it happens.
type Progress struct {
	Parts  []Part    `json:"parts,omitempty"`
	WakeAt time.Time `json:"wake_at,omitzero"`
	// Asking says that a question is open.
	Asking bool `json:"asking,omitempty"`
	// Done says that the program has ended, and Error that it failed. Open parts then run to their
	// ends, but for those that are Unwanted. An Error without Done stops them all.
	Done     bool     `json:"done,omitempty"`
	Error    *Brief   `json:"error,omitempty"`
	Unwanted []string `json:"unwanted,omitempty"`
	// HomeQueue reaches the machine that has the program loaded.
	HomeQueue string `json:"home_queue,omitempty"`
	// Window is the tree's, which bounds how many parts are worth having open.
	Window int `json:"window,omitempty"`
	// Logged is the length of the program's log. A store that has less of it is behind.
	Logged int `json:"logged,omitempty"`
	// Chains says that a small part can take this program's next turn.
	Chains bool `json:"chains,omitempty"`
}

// Carried is what a root takes with it when it continues as new.
type Carried struct {
	Started int      `json:"started,omitempty"`
	Open    []string `json:"open,omitempty"`
	// Small are those of the open parts that the next execution must take up again.
	Small     []Part   `json:"small,omitempty"`
	Ended     []string `json:"ended,omitempty"`
	Answers   []Answer `json:"answers,omitempty"`
	HomeQueue string   `json:"home_queue,omitempty"`
	Window    int      `json:"window,omitempty"`
	Logged    int      `json:"logged,omitempty"`
}

// Awaited names parts of a root.
type Awaited struct {
	Run   string   `json:"run"`
	Parts []string `json:"parts"`
}
