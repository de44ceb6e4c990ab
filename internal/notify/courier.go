package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
)

const (
	poll         = 500 * time.Millisecond
	usualTimeout = 30 * time.Second
	// The pause between attempts doubles from a second to longestPause, until the event is as old as giveUpAfter.
	longestPause, giveUpAfter = 5 * time.Minute, 24 * time.Hour
	// After a few attempts, later events may pass one that is refused, and one whose receiver has
	// left the file is given up. Until then a worker with a newer file may know that receiver.
	fewAttempts = 4
	// ownLead is how long a worker leaves a delivery to the courier that has its run's environment.
	ownLead = 10 * time.Second
)

// Courier routes and delivers one project's events. Any number of them may share a store.
type Courier struct {
	Site   *site.Site
	Store  *store.Store
	Logger *slog.Logger
	// Timeout bounds an attempt. Zero means 30 seconds.
	Timeout time.Duration

	// handedOver is the time of the latest event that HandOver has seen to.
	handedOver time.Time
}

func (c *Courier) timeout() time.Duration { return cmp.Or(c.Timeout, usualTimeout) }

// lane is one receiver's pending deliveries, oldest first. Lanes do not wait for each other. The
// events of starters' own runs have lanes apart, as their receivers may depend on the environment.
type lane []record.Delivery

type laneKey struct {
	receiver  string
	ownWorker bool
}

func (c *Courier) lanes(ctx context.Context) (map[laneKey]lane, error) {
	pending, err := c.Store.PendingDeliveries(ctx)
	lanes := map[laneKey]lane{}
	for _, delivery := range pending {
		key := laneKey{delivery.Receiver, delivery.OwnWorker}
		lanes[key] = append(lanes[key], delivery)
	}
	return lanes, err
}

func (l lane) latest() time.Time { return l[len(l)-1].CreatedAt }

// isDue holds if any delivery is, so that a new event never waits for the pause of an old one.
func (l lane) isDue(by time.Time) bool {
	return slices.ContainsFunc(l, func(delivery record.Delivery) bool { return !delivery.DueAt.After(by) })
}

// Serve is the courier of `worker`. It returns once ctx has ended and its attempts are settled.
func (c *Courier) Serve(ctx context.Context, link Linker) {
	c.serve(ctx, func() (due map[laneKey]lane, goOn bool, err error) {
		unrouted := c.Route(ctx, link)
		due, err = c.lanes(ctx)
		maps.DeleteFunc(due, func(key laneKey, waiting lane) bool {
			return !waiting.isDue(time.Now()) || (key.ownWorker && !waiting.isDue(time.Now().Add(-ownLead)))
		})
		return due, true, cmp.Or(unrouted, err)
	})
}

// serve sweeps the lanes that look returns, each in one goroutine at a time.
func (c *Courier) serve(ctx context.Context, look func() (due map[laneKey]lane, goOn bool, err error)) {
	var sweeps sync.WaitGroup
	defer sweeps.Wait()
	var busy sync.Map
	for logged, ticks := "", time.Tick(poll); ; {
		due, goOn, err := look()
		if !goOn || ctx.Err() != nil {
			return
		}
		if err != nil && err.Error() != logged {
			c.Logger.Warn("Notifications are held up", "error", err)
		}
		logged = fmt.Sprint(err)
		for key, waiting := range due {
			if _, taken := busy.LoadOrStore(key, true); !taken {
				sweeps.Go(func() {
					defer busy.Delete(key)
					_ = c.sweep(ctx, waiting) // It is still due, and the next look reports a store that is down.
				})
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// Flush tries each receiver that has something pending, due or not, and returns what is still pending.
func (c *Courier) Flush(ctx context.Context) ([]record.Delivery, error) {
	all, err := c.lanes(ctx)
	if err != nil {
		return nil, err
	}
	var sweeps errgroup.Group
	for key, waiting := range all {
		sweeps.Go(func() error {
			err := c.sweep(ctx, waiting)
			for errors.Is(err, errHeld) {
				time.Sleep(poll)
				var current map[laneKey]lane
				if current, err = c.lanes(ctx); err == nil {
					err = c.sweep(ctx, current[key])
				}
			}
			return err
		})
	}
	if err := sweeps.Wait(); err != nil {
		return nil, err
	}
	return c.Store.PendingDeliveries(ctx)
}

var errHeld = errors.New("another courier is at this receiver")

// sweep delivers in order, until an attempt shows that the rest must wait.
func (c *Courier) sweep(ctx context.Context, waiting lane) error {
	for i, delivery := range waiting {
		// The hold outlasts the attempt, so it lapses only for a courier that has died.
		if ours, err := c.Store.ClaimDelivery(ctx, delivery, c.timeout()*3/2); !ours {
			return cmp.Or(err, errHeld)
		}
		delivery.Attempts++
		miss, final := c.attempt(ctx, delivery)
		var behind lane
		switch {
		case miss == nil:
			delivery.State, delivery.Problem = record.Delivered, ""
		case ctx.Err() != nil:
			delivery.Problem, behind = "The attempt was interrupted.", waiting[i+1:] // It stays due.
		case final || time.Since(delivery.CreatedAt) > giveUpAfter:
			delivery.State, delivery.Problem = record.Undelivered, miss.Reason
		default:
			delivery.Problem, delivery.DueAt = miss.Reason, time.Now().Add(pauseAfter(delivery.Attempts))
			if !miss.refused || delivery.Attempts < fewAttempts {
				behind = waiting[i+1:]
			}
		}
		if err := c.settle(ctx, delivery, behind); err != nil || len(behind) > 0 {
			return err
		}
	}
	return nil
}

func pauseAfter(attempts int) time.Duration {
	const enoughDoublings = 10
	return min(time.Second<<min(attempts-1, enoughDoublings), longestPause)
}

// attempt also reports whether a miss is one that no later attempt would mend.
func (c *Courier) attempt(ctx context.Context, delivery record.Delivery) (miss *Miss, final bool) {
	config, err := c.Site.Config()
	if err != nil {
		return &Miss{Reason: site.ConfigFile + " has a mistake, which `starter doctor` shows."}, false
	}
	at := slices.IndexFunc(config.Receivers, func(receiver site.Receiver) bool { return c.digest(receiver) == delivery.Receiver })
	if at < 0 {
		return &Miss{Reason: "The receiver is not in " + site.ConfigFile + " any more.", refused: true}, delivery.Attempts >= fewAttempts
	}
	body, err := c.Store.Blob(ctx, store.OfRun(delivery.Run), delivery.Event)
	if err != nil {
		return &Miss{Reason: fmt.Sprintf("The event could not be read: %v.", err), refused: true}, false
	}
	return c.send(ctx, config.Receivers[at], delivery.Event, body), false
}

// settle outlives a courier's stop, or the next one would have to wait for the hold to lapse.
func (c *Courier) settle(ctx context.Context, delivery record.Delivery, behind lane) error {
	const patience = 5 * time.Second
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer stop()
	logger := c.Logger.With("run", delivery.Run, "event", delivery.Kind, "receiver", delivery.Label, "attempts", delivery.Attempts)
	switch {
	case delivery.State == record.Delivered:
		logger.Info("notification delivered")
	case delivery.State == record.Undelivered:
		logger.Error("A notification was given up", "error", delivery.Problem)
	case delivery.Attempts == 1:
		logger.Warn("A notification will be tried again", "error", delivery.Problem)
	}
	return c.Store.SettleDelivery(ctx, delivery, behind)
}
