package client

import (
	"cmp"
	"context"
	"errors"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

// PublicLink is a run's page, without what signs its holder in. It is empty if that is not known.
func (c *Client) PublicLink(run record.Run) string {
	return cmp.Or(localserver.WithoutToken(c.Engine.UILink(run.WorkflowID)), c.Site.Settings.RunPage(run.ID))
}

// NotifyInBackground starts another starter that delivers notifications for one turn.
func NotifyInBackground(at *site.Site, turn string) error {
	return inBackground(at, "notify", "serve", turn)
}

// RefreshAll is Refresh for each open run of this Temporal.
func (c *Client) RefreshAll(ctx context.Context) error {
	open, err := c.Store.Runs(ctx, store.RunFilter{})
	for _, run := range open {
		if _, failure := c.Refresh(ctx, run); !fault.Is(failure, KindOtherTemporal) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
