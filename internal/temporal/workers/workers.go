// Package workers runs Temporal workers for a project, in `worker` or inside `starter`.
package workers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/rivet/rivet/activities"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/reconcile"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/version"
	"github.com/rivet/rivet/workflows"
)

const pruneEvery = 10 * time.Minute

// Config says what to serve.
type Config struct {
	Site   *site.Site
	Store  *store.Store
	Logger *slog.Logger
	// RunQueue is the queue of a single run. Empty means the project's queue.
	RunQueue string
}

// Queue is where the workflows that these workers serve are started.
func (c Config) Queue() string { return cmp.Or(c.RunQueue, workflows.TaskQueue(c.Site.Name)) }

// Set is a running set of workers.
type Set struct {
	queues      []string
	failed      chan error
	workers     []worker.Worker
	activities  *activities.Activities
	stopPruning context.CancelFunc
}

// Start begins to poll.
func Start(ctx context.Context, temporal *engine.Engine, config Config) (*Set, error) {
	// Otherwise the SDK names the build by hashing the executable, which takes a third of a second.
	worker.SetBinaryChecksum(version.String())

	s := &Set{queues: []string{config.Queue()}, failed: make(chan error, 2)}
	if config.RunQueue == "" {
		s.queues = append(s.queues, homeQueue(config.Site))
		reconcile.OpenRuns(ctx, config.Store, temporal, func(run record.Run, problem string) { config.Logger.Warn(problem, "run", run.ID) })
	}
	s.activities = activities.New(activities.Config{
		Site: config.Site, Store: config.Store, Client: temporal.Client, History: temporal, Logger: config.Logger,
		HomeQueue: s.queues[len(s.queues)-1], SearchAttributes: temporal.EnsureSearchAttributes(ctx), ReconnectFor: config.Site.Settings.ReconnectFor,
	})
	pruning, stopPruning := context.WithCancel(context.WithoutCancel(ctx))
	s.stopPruning = stopPruning
	go prune(pruning, config)

	for i, queue := range s.queues {
		options := s.options()
		options.DisableWorkflowWorker = i > 0
		if config.RunQueue != "" {
			// No other worker could take these activities, so they need not pass through the queue.
			options.MaxEagerActivityReservationsPerWorkflowTask = new(activities.MaxWindow)
		}
		polling := worker.New(temporal.Client, queue, options)
		if i == 0 {
			workflows.Register(polling)
		}
		s.activities.Register(polling)
		if err := polling.Start(); err != nil {
			s.Stop()
			return nil, fault.New(fault.Engine, "Could not serve the queue %s: %v", queue, err)
		}
		s.workers = append(s.workers, polling)
	}
	return s, nil
}

// Queues names the task queues served.
func (s *Set) Queues() []string { return s.queues }

// Failed delivers an error that has stopped a worker for good.
func (s *Set) Failed() <-chan error { return s.failed }

func (s *Set) options() worker.Options {
	return worker.Options{
		// Each activity may hold a connection. The spare ones are for those that only wait.
		MaxConcurrentActivityExecutionSize: transport.MaxConcurrency(activities.MaxWindow) + 10,
		MaxConcurrentActivityTaskPollers:   4,
		MaxHeartbeatThrottleInterval:       time.Second,
		// Activities hand over as soon as the worker stops. This is their time to say so.
		WorkerStopTimeout: 5 * time.Second,
		// A busy controller is not a deadlocked one.
		DeadlockDetectionTimeout: time.Minute,
		OnFatalError: func(err error) {
			s.failed <- fault.New(fault.Engine, "The worker has stopped, as Temporal refuses it: %v", err)
		},
	}
}

// homeQueue is served by the workers that share this machine's copy of the project, and so can
// resume each other's Terraform and local steps.
func homeQueue(at *site.Site) string {
	hostname, _ := os.Hostname() // The digest tells machines apart well enough without it.
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %s", os.Geteuid(), at.Project.Dir))
	return fmt.Sprintf("%s@%s-%x", workflows.TaskQueue(at.Name), hostname, digest[:4])
}

func prune(ctx context.Context, config Config) {
	for {
		if err := config.Site.Tidy(); err != nil {
			config.Logger.Warn("could not tidy the state directory", "error", err)
		}
		keep, err := config.Site.Retention()
		if err == nil {
			err = config.Store.PruneIfDue(ctx, keep)
		}
		if err != nil && ctx.Err() == nil {
			config.Logger.Warn("could not prune the store", "error", err)
		}
		select {
		case <-time.After(pruneEvery):
		case <-ctx.Done():
			return
		}
	}
}

// Stop hands running activities back to Temporal. The processes that they watch keep running.
func (s *Set) Stop() {
	s.stopPruning()
	for _, polling := range s.workers {
		polling.Stop()
	}
	s.activities.Close()
}

// Abandon is Stop for a process that is about to exit with no work in progress. It saves waiting
// for the pollers.
func (s *Set) Abandon() {
	s.stopPruning()
	s.activities.Close()
}
