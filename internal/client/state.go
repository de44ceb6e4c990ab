package client

import (
	"io/fs"
	"os"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

// noteState remembers the files without which this client cannot go on.
func (c *Client) noteState() {
	paths := []string{c.Store.Location}
	if c.Engine.Identity().Local {
		paths = append(paths, localserver.IdentityFile(c.Site.StateDir))
	}
	c.state = map[string]fs.FileInfo{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil { // PostgreSQL's location is no file.
			c.state[path] = info
		}
	}
}

// CheckState fails once the store or the local server has been removed or replaced under this
// client. That is no outage: waiting would not bring them back.
func (c *Client) CheckState() error {
	for path, known := range c.state {
		if current, err := os.Stat(path); os.IsNotExist(err) || (err == nil && !os.SameFile(known, current)) {
			return fault.New(store.KindStore, "%s was removed or replaced while Rivet was using it. "+
				"Work that had started on targets goes on there, and its outcome is unknown, so check them.", path)
		}
	}
	return nil
}
