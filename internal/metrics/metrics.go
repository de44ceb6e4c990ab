// Package metrics tells Prometheus of a project's runs, schedules and notifications.
//
// Each scrape reads the store and Temporal. So the figures outlive a worker, include the runs that
// others served, and are the same on every worker of the project.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// patience is within Prometheus's usual time limit for a scrape, even for two readings.
const patience = 4 * time.Second

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("rivet_"+name, help, labels, nil)
}

var (
	runs        = describe("runs_total", "Runs that have ended.", "command", "schedule", "outcome")
	runDuration = describe("run_duration_seconds", "How long those runs took, waits included.", "command", "schedule", "outcome")
	runSuccess  = describe("run_last_success_timestamp_seconds", "When such a run last completed.", "command", "schedule")
	openRuns    = describe("runs_open", "Runs that have yet to end.", "status")

	scheduleOutcome  = describe("schedule_last_outcome", "1 for the outcome of a schedule's last run.", "schedule", "outcome")
	scheduleDuration = describe("schedule_last_duration_seconds", "How long a schedule's last run took.", "schedule")
	scheduleRun      = describe("schedule_last_run_timestamp_seconds", "When a schedule's last run ended, or 0.", "schedule")
	scheduleSuccess  = describe("schedule_last_success_timestamp_seconds", "When a run of a schedule last completed, or 0.", "schedule")
	scheduleChanged  = describe("schedule_changed_timestamp_seconds", "When a schedule was made or last changed.", "schedule")
	scheduleInterval = describe("schedule_interval_seconds", "The longest time between a schedule's ticks.", "schedule")
	schedulePaused   = describe("schedule_paused", "1 if a schedule is paused.", "schedule")

	notifications = describe("notifications", "Notifications that are pending, or have been given up.", "status")
	healthy       = describe("healthy", "1 if the store and Temporal answered for this scrape, and rivet.yaml is valid.", "part")
)

// Register adds a project's metrics.
func Register(registry prometheus.Registerer, project *client.Client) error {
	return prometheus.WrapRegistererWith(prometheus.Labels{"project": project.Site.Name}, registry).Register(collector{project})
}

type collector struct{ *client.Client }

// Describe names nothing, so that registering does not have to read.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect gives what it can. An error would fail the whole page, and hide which part is down.
func (c collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{c.Client, out}
	s.read("store", s.fromStore)
	s.read("schedules", s.schedules)
	s.read("config", func(context.Context) error {
		_, err := c.Site.Config()
		return err
	})
}

type scrape struct {
	*client.Client
	out chan<- prometheus.Metric
}

func (s scrape) read(part string, read func(context.Context) error) {
	ctx, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	err := read(ctx)
	if err != nil {
		s.Logger.Warn("unhealthy", "part", part, "error", err)
	}
	s.gauge(healthy, flag(err == nil), part)
}

func (s scrape) gauge(metric *prometheus.Desc, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
}

func (s scrape) fromStore(ctx context.Context) error {
	return errors.Join(s.endedRuns(ctx), s.openRuns(ctx), s.notifications(ctx))
}

func (s scrape) endedRuns(ctx context.Context) error {
	totals, err := s.Store.Outcomes(ctx)
	for _, total := range totals {
		command, name := string(total.Command), s.scheduleOf(total)
		s.out <- prometheus.MustNewConstMetric(runs, prometheus.CounterValue, float64(total.Runs), command, name, outcomeOf(total))
		s.out <- prometheus.MustNewConstSummary(runDuration, uint64(total.Runs), total.Duration.Seconds(), nil, command, name, outcomeOf(total))
		if total.Status == wire.Completed {
			s.gauge(runSuccess, seconds(total.LastAt), command, name)
		}
	}
	return err
}

func (s scrape) openRuns(ctx context.Context) error {
	open, err := s.Store.Runs(ctx, store.RunFilter{})
	if err != nil {
		return err
	}
	counts := map[wire.RunStatus]float64{wire.Running: 0, wire.Waiting: 0}
	for _, run := range open {
		if run.Status.IsOpen() {
			counts[run.Status]++
		}
	}
	for status, count := range counts {
		s.gauge(openRuns, count, string(status))
	}
	return nil
}

func (s scrape) notifications(ctx context.Context) error {
	for _, state := range []record.DeliveryState{record.Pending, record.Undelivered} {
		count, err := s.Store.CountDeliveries(ctx, state)
		if err != nil {
			return err
		}
		s.gauge(notifications, float64(count), string(state))
	}
	return nil
}

// schedules leaves out those that have been deleted, so that their alerts end.
func (s scrape) schedules(ctx context.Context) error {
	paces, err := schedule.Schedules{Client: s.Client}.Paces(ctx)
	if err != nil {
		return err
	}
	totals, err := s.Store.Outcomes(ctx)
	if err != nil {
		return err
	}
	last, succeeded := map[string]record.Outcome{}, map[string]time.Time{}
	for _, total := range totals {
		name := s.scheduleOf(total)
		if last[name] = total; total.Status == wire.Completed {
			succeeded[name] = total.LastAt
		}
	}
	for _, pace := range paces {
		s.gauge(schedulePaused, flag(pace.Paused), pace.Name)
		s.gauge(scheduleChanged, seconds(pace.ChangedAt), pace.Name)
		s.gauge(scheduleSuccess, seconds(succeeded[pace.Name]), pace.Name)
		s.gauge(scheduleRun, seconds(last[pace.Name].LastAt), pace.Name)
		if pace.LongestGap > 0 {
			s.gauge(scheduleInterval, pace.LongestGap.Seconds(), pace.Name)
		}
		if total, ran := last[pace.Name]; ran {
			s.gauge(scheduleOutcome, 1, pace.Name, outcomeOf(total))
			s.gauge(scheduleDuration, total.LastDuration.Seconds(), pace.Name)
		}
	}
	return nil
}

func (s scrape) scheduleOf(total record.Outcome) string {
	return record.Run{Project: s.Site.Name, Schedule: total.Schedule}.ScheduleName()
}

func outcomeOf(total record.Outcome) string { return cmp.Or(string(total.Cause), string(total.Status)) }

func seconds(at time.Time) float64 {
	if at.IsZero() {
		return 0
	}
	return float64(at.Unix())
}

func flag(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
