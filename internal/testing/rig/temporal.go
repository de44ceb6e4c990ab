package rig

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"

	"github.com/rivet/rivet/activities"
	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/workers"
)

// UIToken is in the stand-in's links.
const UIToken = "sesame"

// Temporal stands in for a server, behind a client. A workflow needs its queue to be served before
// it starts, and no other worker can resume it.
type Temporal struct {
	// Is says which Temporal this is.
	Is record.Temporal
	// Fatal is where its workers' fatal errors come from.
	Fatal chan error

	mutex     sync.Mutex
	served    map[string]*activities.Activities
	workflows map[string]*started
	schedules schedules
}

type started struct {
	engine.Launch
	env   *testsuite.TestWorkflowEnvironment
	ended chan struct{}
	// calls belongs to the Temporal's mutex.
	calls []engine.Call
}

// NewTemporal returns an empty local server.
func NewTemporal() *Temporal {
	return &Temporal{
		Is: record.Temporal{Local: true, Address: "the rig", Namespace: "default"}, Fatal: make(chan error, 1),
		served: map[string]*activities.Activities{}, workflows: map[string]*started{},
	}
}

// Dial is a client.Dialer.
func (s *Temporal) Dial(context.Context, engine.Options) (client.Engine, error) { return s, nil }

// Serve sets up the activities for a queue.
func (s *Temporal) Serve(_ context.Context, config workers.Config) (client.Worker, error) {
	steps := activities.New(activities.Config{Site: config.Site, Store: config.Store, Client: allRunning{}, History: s, Logger: config.Logger})
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.served[config.Queue()] = steps
	return serving{s, config.Queue(), steps}, nil
}

type serving struct {
	*Temporal
	queue string
	steps *activities.Activities
}

func (w serving) Queues() []string     { return []string{w.queue} }
func (w serving) Failed() <-chan error { return w.Fatal }
func (w serving) Abandon()             { w.Stop() }

func (w serving) Stop() {
	defer w.steps.Close()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	delete(w.served, w.queue)
	for _, workflow := range w.workflows {
		if workflow.Queue == w.queue {
			workflow.env.RegisterDelayedCallback(func() { select {} }, 0) // Without its worker it takes no more steps.
		}
	}
}

// HasWorker reports whether the queue is served.
func (s *Temporal) HasWorker(_ context.Context, queue string) (bool, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.served[queue] != nil, nil
}

// Start runs a workflow in a test environment of its own.
func (s *Temporal) Start(_ context.Context, launch engine.Launch) (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.workflows[launch.WorkflowID] != nil {
		return "", engine.ErrStarted
	} else if s.served[launch.Queue] == nil {
		return "", errors.New("the rig has no worker for " + launch.Queue)
	}
	w := &started{Launch: launch, env: environment(launch.WorkflowID, s.served[launch.Queue]), ended: make(chan struct{})}
	s.workflows[launch.WorkflowID] = w
	s.keepHistory(w)
	go func() {
		defer close(w.ended)
		w.env.ExecuteWorkflow(launch.Workflow, launch.Input)
	}()
	return "", nil
}

func (s *Temporal) keepHistory(w *started) {
	indexOf := map[[2]string][]int{}
	w.env.SetOnActivityStartedListener(func(info *activity.Info, _ context.Context, arguments converter.EncodedValues) {
		var input json.RawMessage
		_ = arguments.Get(&input) // Without an input it is no step.
		if info.Attempt > 1 {
			return
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		key := [2]string{info.WorkflowExecution.ID, info.ActivityID}
		for _, call := range engine.CallsOf(info.ActivityType.Name, input) {
			indexOf[key], w.calls = append(indexOf[key], len(w.calls)), append(w.calls, call)
		}
	})
	w.env.SetOnActivityCompletedListener(func(info *activity.Info, _ converter.EncodedValue, err error) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		for _, at := range indexOf[[2]string{info.WorkflowExecution.ID, info.ActivityID}] {
			w.calls[at].Reported = err == nil
		}
	})
}

// with finds a workflow. A part's ID leads to its root, which passes signals on.
func (s *Temporal) with(ref engine.Ref, do func(*started)) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	root, _, _ := strings.Cut(ref.WorkflowID, ".")
	if s.workflows[root] == nil {
		return engine.ErrNoExecution
	}
	do(s.workflows[root])
	return nil
}

// Describe says whether a workflow is open.
func (s *Temporal) Describe(_ context.Context, ref engine.Ref) (found engine.Execution, err error) {
	err = s.with(ref, func(w *started) {
		found.Request = w.Request
		select {
		case <-w.ended:
		default:
			found.Open = true
		}
	})
	return found, err
}

// Await waits for a workflow's end.
func (s *Temporal) Await(ctx context.Context, ref engine.Ref, result any) error {
	var awaited *started
	if err := s.with(ref, func(w *started) { awaited = w }); err != nil {
		return err
	}
	select {
	case <-awaited.ended:
		return awaited.env.GetWorkflowResult(result)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Cancel asks a workflow to stop.
func (s *Temporal) Cancel(_ context.Context, ref engine.Ref) error {
	return s.with(ref, func(w *started) { w.env.CancelWorkflow() })
}

// Terminate is beyond the SDK's test environment.
func (s *Temporal) Terminate(context.Context, engine.Ref, string) error { return errors.ErrUnsupported }

// TerminateParts has nothing to do, as a test environment ends with its root.
func (s *Temporal) TerminateParts(context.Context, engine.Ref, string) error { return nil }

// Signal sends a signal.
func (s *Temporal) Signal(_ context.Context, ref engine.Ref, name string, payload any) error {
	return s.with(ref, func(w *started) { w.env.SignalWorkflow(name, payload) })
}

// Input returns what a workflow was started with.
func (s *Temporal) Input(_ context.Context, ref engine.Ref) (input json.RawMessage, err error) {
	err = s.with(ref, func(w *started) { input = w.Input })
	return input, err
}

// Calls lists the steps that a workflow has asked for.
func (s *Temporal) Calls(_ context.Context, ref engine.Ref, _ map[string]bool) (calls []engine.Call, err error) {
	err = s.with(ref, func(w *started) { calls = slices.Clone(w.calls) })
	return calls, err
}

// Identity returns Is.
func (s *Temporal) Identity() record.Temporal { return s.Is }

// UILink has the form of a local server's, and leads nowhere.
func (s *Temporal) UILink(workflowID string) string {
	return "http://ui.invalid/workflows/" + workflowID + "?rivet-token=" + UIToken
}

// Ping always succeeds.
func (s *Temporal) Ping(context.Context) error { return nil }

// Revive has nothing to do, as the stand-in never stops.
func (s *Temporal) Revive(context.Context) bool { return false }

// Close leaves the workflows for the next client.
func (s *Temporal) Close() {}
