package notify

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
)

// A starter's own worker ends with its run, and the starter must not wait for a receiver. So for
// each new event it leaves a courier in the background, which has its environment. The turn file
// says when it last did. Earlier couriers then leave, so a dead receiver costs one process in all.

const briefPoll = 25 * time.Millisecond

func turnFile(at *site.Site) string { return filepath.Join(at.StateDir, "courier.turn") }

// turnAt is empty if the couriers have been dismissed, or the state directory is gone.
func turnAt(at *site.Site) string {
	text, _ := os.ReadFile(turnFile(at))
	return string(text)
}

// presence is shared by the couriers in the background.
func presence(at *site.Site) *flock.Flock {
	return flock.New(filepath.Join(at.StateDir, "courier.lock"), flock.SetPermissions(0o600))
}

func isServed(at *site.Site) bool {
	lock := presence(at)
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free
}

func (c *Courier) ownLanes(ctx context.Context) (map[laneKey]lane, error) {
	lanes, err := c.lanes(ctx)
	maps.DeleteFunc(lanes, func(key laneKey, _ lane) bool { return !key.ownWorker })
	return lanes, err
}

// HandOver sees to it that the pending events of starters' own runs have a courier, as new as the
// latest of them. Start is to have another process call ServeOwn with the turn. Later calls act
// only for a new event, so they do not undo Dismiss.
func (c *Courier) HandOver(ctx context.Context, start func(turn string) error) error {
	lanes, err := c.ownLanes(ctx)
	before := c.handedOver
	for _, waiting := range lanes {
		if waiting.latest().After(c.handedOver) {
			c.handedOver = waiting.latest()
		}
	}
	if c.handedOver.Equal(before) {
		return err
	}
	if since, err := time.Parse(time.RFC3339Nano, turnAt(c.Site)); err == nil && since.After(c.handedOver) && isServed(c.Site) {
		return nil
	}
	turn := time.Now().UTC().Format(time.RFC3339Nano)
	if err := renameio.WriteFile(turnFile(c.Site), []byte(turn), 0o600, renameio.WithTempDir(c.Site.StateDir)); err != nil {
		return err
	}
	return start(turn)
}

// Linger gives the first attempt at the events since a time a moment to end, because a container or
// a CI job takes the courier with it. It does not wait for a receiver that has already failed. It
// returns the oldest delivery of each receiver that is left with such an event.
func (c *Courier) Linger(ctx context.Context, since time.Time) (left []record.Delivery) {
	const moment = 2 * time.Second
	for deadline := time.Now().Add(moment); ; time.Sleep(briefPoll) {
		lanes, _ := c.ownLanes(ctx) // Without a store there is nothing to wait for.
		left = nil
		untried := false
		for _, waiting := range lanes {
			if waiting.latest().After(since) {
				left, untried = append(left, waiting[0]), untried || waiting[0].Problem == ""
			}
		}
		if !untried || time.Now().After(deadline) {
			return left
		}
	}
}

// ServeOwn delivers the events of starters' own runs, until none is pending or its turn is over.
func (c *Courier) ServeOwn(ctx context.Context, turn string) error {
	// Only a dismissal cuts an attempt short. One that a newer courier overtakes is left to end.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for ctx.Err() == nil && turnAt(c.Site) != "" {
			time.Sleep(poll)
		}
	}()
	look := func() (due map[laneKey]lane, goOn bool, err error) {
		due, err = c.ownLanes(ctx)
		goOn = (len(due) > 0 || err != nil) && turnAt(c.Site) == turn && ctx.Err() == nil
		maps.DeleteFunc(due, func(_ laneKey, waiting lane) bool { return !waiting.isDue(time.Now()) })
		return due, goOn, err
	}
	// It looks once more without its lock, for an event that was left to it just as it was leaving.
	for goOn := true; goOn; _, goOn, _ = look() {
		lock := presence(c.Site)
		if err := lock.RLock(); err != nil {
			return err
		}
		c.serve(ctx, look)
		_ = lock.Close()
	}
	return nil
}

// Dismiss ends the couriers in the background, and reports whether there were any. What they had
// yet to deliver stays pending.
func Dismiss(ctx context.Context, at *site.Site) (served bool, err error) {
	served = isServed(at)
	if err := os.Remove(turnFile(at)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return served, err
	} else if !served {
		return false, nil
	}
	const patience = 30 * time.Second
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	lock := presence(at)
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, briefPoll); err != nil {
		return true, fault.New(fault.Store, "The process that delivers notifications, `starter notify serve`, holds %s and does not end. "+
			"Kill it: no notification is lost.", lock.Path())
	}
	return true, nil
}
