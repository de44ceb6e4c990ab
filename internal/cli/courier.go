package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/rivet/rivet/internal/notify"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
)

// notifying is the app's part in notifications.
type notifying struct {
	notifier *notify.Courier
	// leavesNoCourier is for a command that stops things, and for a courier itself.
	leavesNoCourier bool
}

// courier is nil until the store is open.
func (a *app) courier() *notify.Courier {
	records := a.records
	if a.client != nil {
		records = a.client.Store
	}
	if a.notifier == nil && records != nil {
		a.notifier = &notify.Courier{Site: a.site, Store: records, Logger: slog.New(warningHandler{a})}
	}
	return a.notifier
}

// storePatience keeps a store that hangs from holding up a command that has done its work.
const storePatience = 10 * time.Second

// sendNotifications leaves the events of local runs with a courier in the background. It also
// revives one that has died. A cluster's workers see to their own.
func (a *app) sendNotifications(ctx context.Context) {
	courier := a.courier()
	if courier == nil || a.leavesNoCourier {
		return
	}
	ctx, stop := context.WithTimeout(ctx, storePatience)
	defer stop()
	var unrouted error
	if a.client != nil && a.client.Engine.Identity().Local {
		unrouted = courier.Route(ctx, a.client.PublicLink)
	}
	err := courier.HandOver(ctx, func(turn string) error { return a.notifyInBackground(a.site, turn) })
	// An outage of the store is the run's to report.
	if err = cmp.Or(unrouted, err); err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) {
		a.warn("Notifications are held up: " + err.Error())
	}
}

// seeOffNotifications ends each command, and warns of its events that have yet to arrive.
func (a *app) seeOffNotifications(ctx context.Context, began time.Time) {
	if a.sendNotifications(ctx); a.client == nil || a.leavesNoCourier {
		return
	}
	ctx, stop := context.WithTimeout(ctx, storePatience)
	defer stop()
	for _, left := range a.courier().Linger(ctx, began) {
		a.warn(fmt.Sprintf("%s has a notification pending, which is tried in the background. %s See `starter notify list`.",
			left.Label, cmp.Or(left.Problem, "It has yet to answer.")))
	}
}

// withoutCourier is for work that needs the store to itself. A courier that it ends is replaced afterwards.
func (a *app) withoutCourier(ctx context.Context, at *site.Site, work func() error) error {
	served, err := notify.Dismiss(ctx, at)
	if err != nil {
		return err
	}
	if err = work(); served {
		if _, closed := a.store(ctx); closed != nil { // The key in the environment may be the old one now.
			a.warn(pendingUntilFlush)
		}
	}
	return err
}

const pendingUntilFlush = "Notifications are pending, and nothing in the background delivers them now. Send them with `starter notify flush`."

// stopCourier leaves nothing of starter's running.
func (a *app) stopCourier(ctx context.Context, at *site.Site) error {
	a.leavesNoCourier = true
	served, err := notify.Dismiss(ctx, at)
	if served && err == nil {
		if records, err := a.store(ctx); err == nil {
			if pending, _ := records.PendingDeliveries(ctx); len(pending) > 0 { // It has stopped all the same.
				a.warn(pendingUntilFlush)
			}
		}
	}
	return err
}
