package record

import (
	"encoding/json"
	"reflect"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/wire"
)

// Scheduled is the command line from which a schedule was made, and what that came to.
type Scheduled struct {
	// Arguments lacks the secrets, as Origin's does.
	Arguments []string        `json:"arguments"`
	Command   wire.Command    `json:"command"`
	Input     json.RawMessage `json:"input"`
}

// ArgumentsFor returns the command line, unless an edit in Temporal has made the schedule start
// something else. It takes nil.
func (s *Scheduled) ArgumentsFor(workflow string, input json.RawMessage) []string {
	var made, found data.Map
	if s == nil || workflow != s.Command.Workflow() || data.Decode(s.Input, &made) != nil || data.Decode(input, &found) != nil {
		return nil
	}
	if delete(found, "request"); !reflect.DeepEqual(made, found) {
		return nil
	}
	return s.Arguments
}
