package journal

import (
	"context"
	"sync"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/remote/transport"
)

const (
	keepFor = 30 * time.Second
	// keptPatience is how long a kept shell may be silent before a new one is opened in its place.
	keptPatience = 2 * time.Second
)

// MaxKept is the most shells that a worker keeps. They share the files that are reserved for the rest of it.
func MaxKept() int {
	const ceiling, share = 128, 8
	return transport.MaxConcurrency(ceiling*share) / share
}

// Shells keeps the shells of one run between its steps, which spares each step a login shell, sudo
// and two round trips. The zero value is ready, and it is safe for concurrent use.
type Shells struct {
	mutex  sync.Mutex
	idle   map[string]*keptShell
	closed bool
}

type keptShell struct {
	*remote
	runner *Runner
	expiry *time.Timer
}

// shellKey tells apart the shells that are worth keeping. Only Rivet's own SSH client has sessions
// that cost much to open, and no process to hold.
func shellKey(op Operation) string {
	if op.Shells == nil || op.Host.Transport != target.SSH || op.Host.Options.NativeSSH {
		return ""
	}
	key, _ := data.Encode([]any{op.Host.Name, op.Host.Options, op.RunAs, op.Home}) // A target's options are stored as JSON.
	return string(key)
}

// take returns nil if there is none.
func (s *Shells) take(key string) *remote {
	if key == "" {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.remove(key)
}

func (s *Shells) remove(key string) *remote {
	kept := s.idle[key]
	if kept == nil {
		return nil
	}
	delete(s.idle, key)
	kept.expiry.Stop()
	kept.runner.kept.Add(-1)
	return kept.remote
}

// keep reports whether it has taken the shell.
func (s *Shells) keep(key string, shell *remote, runner *Runner) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed || s.idle[key] != nil || runner.kept.Load() >= int64(MaxKept()) {
		return false
	}
	if s.idle == nil {
		s.idle = map[string]*keptShell{}
	}
	runner.kept.Add(1)
	s.idle[key] = &keptShell{remote: shell, runner: runner, expiry: time.AfterFunc(keepFor, func() {
		if expired := s.take(key); expired != nil {
			expired.hangUp(context.Background(), keptPatience)
		}
	})}
	return true
}

// Close ends the shells, once each has removed its last job's output.
func (s *Shells) Close() {
	var closing sync.WaitGroup
	defer closing.Wait()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	for key := range s.idle {
		shell := s.remove(key)
		closing.Go(func() { shell.hangUp(context.Background(), keptPatience) })
	}
}
