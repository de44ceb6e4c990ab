// Package notify tells a project's receivers how its runs end, and when they wait.
//
// The commit that ends a root, or opens a question, leaves a notice in the store. Routing makes an
// event of it, with a delivery for each receiver that wants it. Couriers then make the attempts, in
// `worker` or in a process that `starter` leaves behind. No workflow takes part, so a receiver
// cannot hold up a run, and history holds nothing of it.
package notify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const maxHosts, maxName = 100, 255

// Event is what a receiver gets. It says no more of a run than its history does.
type Event struct {
	ID        string        `json:"id"`
	Event     site.Occasion `json:"event"`
	Timestamp time.Time     `json:"timestamp"`
	Text      string        `json:"text"`
	Project   string        `json:"project"`

	Run       string         `json:"run_id,omitempty"`
	Link      string         `json:"link,omitempty"`
	Status    wire.RunStatus `json:"status,omitempty"`
	Command   wire.Command   `json:"command,omitempty"`
	Object    string         `json:"object,omitempty"`
	Schedule  string         `json:"schedule,omitempty"`
	StartedBy string         `json:"started_by,omitempty"`
	StartedAt time.Time      `json:"started_at,omitzero"`
	Error     *wire.Brief    `json:"error,omitempty"`
	// WaitingFor is forApproval or forAnswer. The question itself may be made from a secret.
	WaitingFor string `json:"waiting_for,omitempty"`

	FailedHosts  []string `json:"failed_hosts"`
	FailedCount  int      `json:"failed_count"`
	DriftedHosts []string `json:"drifted_hosts"`
	DriftedCount int      `json:"drifted_count"`
}

const forApproval, forAnswer = "approval", "answer"

func (e Event) encode() []byte {
	body, _ := data.Encode(e) // It is only text, numbers and times.
	return body
}

// eventID differs for a run that takes the ID of one that has been pruned.
func eventID(run record.Run, notice record.Notice) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %d %q", run.ID, run.CreatedAt.UnixMicro(), notice.Question))
	return fmt.Sprintf("evt_%x", digest[:12])
}

func (c *Courier) describe(ctx context.Context, run record.Run, notice record.Notice, occasion site.Occasion, link string) (Event, error) {
	spec, err := c.Store.Spec(ctx, run.ID)
	if err != nil && !isLost(err) {
		return Event{}, err
	}
	event := Event{
		ID: eventID(run, notice), Event: occasion, Timestamp: notice.At.UTC(), Project: run.Project,
		Run: run.ID, Link: link, Command: run.Command, Object: wire.Shorten(spec.Object, maxName),
		Schedule: run.ScheduleName(), StartedBy: run.Origin.By, StartedAt: run.CreatedAt.UTC(),
	}
	var failed, drifted []string
	if notice.Question != "" {
		event.Status = wire.Waiting
		event.WaitingFor, err = c.waitingFor(ctx, notice)
	} else {
		event.Status, event.Error, drifted = run.Status, briefOf(run.Ending), driftedHosts(run.Ending)
		failed, err = failedHosts(ctx, c.Store, run)
	}
	event.FailedHosts, event.FailedCount = firstHosts(failed), len(failed)
	event.DriftedHosts, event.DriftedCount = firstHosts(drifted), len(drifted)
	if event.Text = event.text(); isLost(err) {
		return event, nil // A damaged value may be why the run failed, so it must not silence the alert.
	}
	return event, err
}

// isLost holds for an error of the store that would never pass.
func isLost(err error) bool {
	return errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNotFound)
}

func (c *Courier) waitingFor(ctx context.Context, notice record.Notice) (string, error) {
	questions, err := c.Store.Questions(ctx, notice.Run)
	for _, question := range questions {
		if question.ID == notice.Question && question.Review != nil {
			return forApproval, nil
		}
	}
	return forAnswer, err
}

// briefOf falls back on the error of a run that no workflow closed, which is always Rivet's own.
func briefOf(ending record.Ending) *wire.Brief {
	if ending.Brief != nil || ending.Error == nil {
		return ending.Brief
	}
	return new(wire.BriefOf(ending.Error))
}

func driftedHosts(ending record.Ending) []string {
	if ending.Cause() != record.CauseDrift {
		return nil
	}
	return schema.GetStrings(ending.Error.Details, "targets")
}

// failedHosts prefers those that a plan names to all on which it met a failure, and may have caught it.
func failedHosts(ctx context.Context, records *store.Store, run record.Run) (names []string, err error) {
	if run.Status == wire.Completed {
		return nil, nil
	}
	shown, err := report.Load(ctx, records, run)
	if err != nil || shown.Source.Command.IsTerraform() {
		return nil, err
	}
	for _, item := range shown.Items {
		if item.Status == wire.Failure {
			names = append(names, item.Target)
		}
	}
	if names == nil && shown.IsTree() {
		return records.FailedTargets(ctx, run.ID)
	}
	return names, nil
}

func firstHosts(names []string) []string {
	first := make([]string, min(len(names), maxHosts))
	for i := range first {
		first[i] = wire.Shorten(names[i], maxName)
	}
	return first
}
