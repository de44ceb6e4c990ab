package client

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/reconcile"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

// Reconcile compares an open run's record with its history, and warns if the store is behind.
func (c *Client) Reconcile(ctx context.Context, run record.Run) (reconcile.Finding, error) {
	if found, err := c.Engine.Describe(ctx, refOf(run)); errors.Is(err, engine.ErrNoExecution) {
		return reconcile.Finding{}, nil
	} else if err != nil || !found.Open || !isOf(found, run) {
		return reconcile.Finding{}, err // Start refuses a stranger's workflow, and AwaitEnd settles one that has ended.
	}
	finding, err := reconcile.Run(ctx, c.Store, c.Engine, run)
	if err == nil && finding.Problem != nil {
		c.Logger.Warn(finding.Problem.Msg)
	}
	return finding, err
}

// checkStore comes before a run is resumed, and ends one that the store can no longer serve.
func (c *Client) checkStore(ctx context.Context, run record.Run) error {
	if run.ID == c.submitted {
		return nil
	}
	finding, err := c.Reconcile(ctx, run)
	if err != nil || !finding.Stranded {
		return err
	}
	if err := c.Engine.Terminate(ctx, refOf(run), finding.Problem.Msg); !errors.Is(err, engine.ErrNoExecution) {
		return err
	}
	return nil
}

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
