package puppet

import (
	"bufio"
	"context"
	"encoding/json"
	"net"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/puppetdb"
)

// Scope is what a compile sees of its run: for an apply block, that is also its plan.
type Scope struct {
	// Variables are in the form of the plan language's ScopeCodec.
	Variables json.RawMessage
	// Secrets are masked, beside the target's own.
	Secrets []string
	// Read answers with one line of JSON. Its error ends the compile, and is returned as it is.
	Read func(context.Context, Query) ([]byte, error)
}

// Query asks PuppetDB, or for the members of a Target, or else for the stored result that the other fields name.
type Query struct {
	PuppetDB *puppetdb.Call `json:"puppetdb"`

	Target   string `json:"target"`
	Run      string `json:"run"`
	Position int    `json:"position"`
	Step     string `json:"step"`
}

// readError sets a failure of Scope.Read apart from those of the compiler.
type readError struct{ error }

// serve answers the queries of ruby/boltlib.rb, until something else comes.
func (s *Scope) serve(ctx context.Context, reader *bufio.Reader, socket net.Conn) error {
	for {
		if next, err := reader.Peek(1); err != nil || next[0] != '?' {
			return err
		}
		line, err := reader.ReadBytes('\n')
		var query Query
		if err == nil {
			err = data.Decode(line[1:], &query)
		}
		if err != nil {
			return err
		}
		reply := []byte("null")
		if s != nil {
			if reply, err = s.Read(ctx, query); err != nil {
				return readError{err}
			}
		}
		if err := writeLine(socket, reply); err != nil {
			return err
		}
	}
}
