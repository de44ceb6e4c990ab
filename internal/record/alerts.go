package record

import (
	"time"

	"github.com/rivet/rivet/internal/wire"
)

// Cause narrows a run's status for those who are alerted. It is empty for most runs.
type Cause string

// CauseDrift is that of a check which failed because it found changes.
const CauseDrift Cause = "drift"

// Cause says why the run ended as it did.
func (e Ending) Cause() Cause {
	if e.Error != nil && e.Error.Kind.IsDrift() {
		return CauseDrift
	}
	return ""
}

// Outcome adds up the roots that have ended in one way. Pruning leaves it alone.
type Outcome struct {
	Command  wire.Command
	Schedule string
	Status   wire.RunStatus
	Cause    Cause

	Runs     int
	Duration time.Duration
	// LastAt is when the latest of them ended, after LastDuration.
	LastAt       time.Time
	LastDuration time.Duration
}

// Notice says that a root has ended, or with a Question that it waits.
type Notice struct {
	Run, Question string
	At            time.Time
}

// DeliveryState is how far an event has got on its way to one receiver.
type DeliveryState string

// Only a pending delivery is tried again.
const (
	Pending     DeliveryState = "pending"
	Delivered   DeliveryState = "delivered"
	Undelivered DeliveryState = "undelivered"
)

// Delivery is one event for one receiver. It is stored unsealed, so it holds no secret.
type Delivery struct {
	Event string `json:"id"`
	Kind  string `json:"event"`
	Run   string `json:"run_id"`
	// Receiver is a digest of where the event goes, and Label names that for people.
	Receiver string `json:"-"`
	Label    string `json:"receiver"`
	// OwnWorker is that of the run's Origin.
	OwnWorker bool `json:"-"`

	State     DeliveryState `json:"status"`
	Attempts  int           `json:"attempts"`
	CreatedAt time.Time     `json:"created_at"`
	TriedAt   time.Time     `json:"last_attempt_at,omitzero"`
	// DueAt is zero unless it is pending.
	DueAt time.Time `json:"next_attempt_at,omitzero"`
	// Problem is why the last attempt failed.
	Problem string `json:"problem,omitempty"`
}
