package activities

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/rivet/rivet/internal/bolt/hook"
	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const (
	cancelPoll = 250 * time.Millisecond
	// sessionIdle keeps a session, and its compiler, between the stages of a run.
	sessionIdle = time.Minute
)

// session is what a worker loads once for a run and shares among that run's activities. All of it
// can be made again from the store and the project, so any worker can take over.
type session struct {
	*Activities
	run     record.Run
	spec    wire.Spec
	request record.Request

	// life ends with the session or when the run is cancelled. It bounds the shared work below.
	life      context.Context
	end       context.CancelFunc
	cancelled chan struct{}
	cancel    func()

	content func() (*site.Content, error)
	hooks   func() (*hook.Finder, error)
	task    func() (boundTask, error)
	script  func() (job.File, error)
	upload  func() (uploadSource, error)

	mutex    sync.Mutex
	tarballs map[string]puppet.Bundle
	compiler compiler

	// These belong to the sessions' mutex.
	users  int
	expiry *time.Timer
}

type sessions struct {
	mutex sync.Mutex
	open  map[string]*session
}

func (a *Activities) session(ctx context.Context, run string) (s *session, err error) {
	a.sessions.mutex.Lock()
	defer a.sessions.mutex.Unlock()
	if s = a.sessions.open[run]; s == nil {
		if s, err = a.loadSession(ctx, run); err != nil {
			return nil, err
		}
		a.sessions.open[run] = s
	}
	s.users++
	if s.expiry != nil {
		s.expiry.Stop()
	}
	return s, nil
}

func (all *sessions) release(s *session) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if s.users--; s.users == 0 {
		s.expiry = time.AfterFunc(sessionIdle, func() { all.closeIfIdle(s.run.ID) })
	}
}

func (all *sessions) find(run string) *session {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	return all.open[run]
}

func (all *sessions) closeIfIdle(run string) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if s := all.open[run]; s != nil && s.users == 0 {
		delete(all.open, run)
		s.close()
	}
}

func (all *sessions) closeAll() {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	for run, s := range all.open {
		delete(all.open, run)
		s.close()
	}
}

func (a *Activities) loadSession(ctx context.Context, run string) (s *session, err error) {
	s = &session{
		Activities: a, cancelled: make(chan struct{}), tarballs: map[string]puppet.Bundle{},
	}
	if s.run, err = a.store.Run(ctx, run); err != nil {
		return nil, a.explainMissing(err, "run "+run)
	}
	if s.spec, err = a.store.Spec(ctx, run); err != nil {
		return nil, err
	}
	if s.request, err = a.store.Request(ctx, s.spec.Request); err != nil {
		return nil, err
	}
	s.request = s.request.For(s.spec)
	s.spec = s.request.Merge(s.spec)

	s.life, s.end = context.WithCancel(context.Background())
	s.cancel = sync.OnceFunc(func() { close(s.cancelled); s.end() })
	s.content, s.hooks = sync.OnceValues(s.readProject), sync.OnceValues(s.newHookFinder)
	s.task, s.script, s.upload = sync.OnceValues(s.bindTask), sync.OnceValues(s.readScript), sync.OnceValues(s.listUpload)
	s.checkCancel()
	go s.watchCancel()
	return s, nil
}

// explainMissing ends a run that reached a worker with the wrong store, as no retry would help.
func (a *Activities) explainMissing(err error, what string) error {
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return temporal.NewNonRetryableApplicationError(a.differentStore(what), string(store.KindStore), nil)
}

func (a *Activities) differentStore(what string) string {
	return fmt.Sprintf("A worker cannot find %s in its store, %s. Starters and workers must use the same store: "+
		"give them the same RIVET_STORE_URL and RIVET_STORE_KEY, or on one machine the same RIVET_STATE_DIR.", what, a.store.Location)
}

func (s *session) close() {
	s.end()
	s.compiler.close()
}

func (s *session) watchCancel() {
	for sleep(s.life, cancelPoll) == nil {
		s.checkCancel()
	}
}

func (s *session) checkCancel() {
	// If the store is down, the next poll asks again.
	if requested, _ := s.store.CancelRequested(s.life, s.run.ID); requested {
		s.cancel()
	}
}

func (s *session) isCancelled() bool {
	select {
	case <-s.cancelled:
		return true
	default:
		return false
	}
}

// untilCancelled bounds work that a cancel may simply cut off.
func (s *session) untilCancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-s.cancelled:
			stop(journal.Cancelled)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { stop(nil) }
}

// readProject reads the project anew for each run, so a long-lived worker sees edits.
func (s *session) readProject() (*site.Content, error) {
	current, err := project.Open(s.config.Site.Project.Dir, s.warn)
	if err != nil {
		return nil, err
	}
	return site.Read(current, s.reading())
}

func (s *session) reading() site.Reading {
	overrides := s.request.Overrides
	if s.spec.AcceptNewHostKeys {
		overrides = data.DeepMerge(overrides, data.Map{"ssh": data.Map{"accept-new-host-key": true}})
	}
	return site.Reading{
		Modulepath: s.spec.Modulepath, InventoryFile: s.spec.InventoryFile, InventoryText: s.request.InventoryText,
		Overrides: overrides, Fresh: s.spec.WaitForSSH > 0, Prompt: s.ask, Warn: s.warn,
	}
}

// operationID is the same for every attempt at a step, and for nothing else: the execution keeps
// apart runs that reuse an ID, and projects that share a host.
func (s *session) operationID(step wire.Step, position, try int) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d\x00%d", s.run.ID, s.run.Execution, position, try))
	return string(step) + "-" + hex.EncodeToString(digest[:16])
}

// inLog addresses an event to the run's log.
func (s *session) inLog(event record.Event) record.Event {
	event.Run, event.Terraform = s.run.Root, s.run.Command.IsTerraform()
	return event
}

func (s *session) emit(event record.Event) { s.store.Emit(s.inLog(event)) }

func (s *session) warn(message string) {
	s.emit(record.Event{Kind: record.EventWarning, Text: message})
}

func (s *session) notice(format string, args ...any) {
	s.emit(record.Event{Kind: record.EventNotice, Text: fmt.Sprintf(format, args...)})
}

// refuse turns a fault in the run's input into its ending. Other errors stay errors, to be retried.
func (s *session) refuse(ctx context.Context, err error) (*wire.Brief, error) {
	problem, isFault := errors.AsType[*fault.Error](err)
	switch {
	case err == nil:
		return nil, nil
	case s.isCancelled():
		problem = cancelledError()
	case !isFault || ctx.Err() != nil:
		return nil, err
	}
	brief := wire.BriefOf(problem)
	return &brief, s.store.SetEnding(ctx, s.run.ID, record.Ending{Error: problem})
}

func cancelledError() *fault.Error { return fault.New(fault.Cancelled, "The run was cancelled.") }

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
