package scope

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rivet/rivet/internal/fault"
)

// idleFor keeps a scope, and its compiler, between the stages of a run.
const idleFor = time.Minute

// Lazy is a value that is loaded on first need. It remembers a fault, but not an error that may
// pass, such as an outage of the store.
type Lazy[T any] struct {
	mutex  sync.Mutex
	loaded bool
	value  T
	err    error
}

// Get returns the value, loading it if need be.
func (l *Lazy[T]) Get(load func() (T, error)) (T, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.loaded {
		l.value, l.err = load()
		l.loaded = l.err == nil || errors.As(l.err, new(*fault.Error))
	}
	return l.value, l.err
}

// peek waits for a load in progress, and returns the value if there is one.
func (l *Lazy[T]) peek() (T, bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.value, l.loaded && l.err == nil
}

func (l *Lazy[T]) closeValue() {
	if value, loaded := l.peek(); loaded {
		if closer, closes := any(value).(interface{ Close() }); closes {
			closer.Close()
		}
	}
}

// shelf keeps things by ID while they are in use, and for a while after.
type shelf[T interface{ close() }] struct {
	mutex sync.Mutex
	open  map[string]*shelved[T]
}

type shelved[T any] struct {
	Lazy[T]
	users  int
	expiry *time.Timer
}

func (s *shelf[T]) acquire(id string, load func() (T, error)) (value T, release func(), err error) {
	s.mutex.Lock()
	if s.open == nil {
		s.open = map[string]*shelved[T]{}
	}
	entry := s.open[id]
	if entry == nil {
		entry = &shelved[T]{}
		s.open[id] = entry
	}
	if entry.users++; entry.expiry != nil {
		entry.expiry.Stop()
	}
	s.mutex.Unlock()

	release = func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if entry.users--; entry.users == 0 {
			entry.expiry = time.AfterFunc(idleFor, func() { s.closeIfIdle(id) })
		}
	}
	if value, err = entry.Get(load); err != nil {
		release()
		s.closeIfIdle(id)
	}
	return value, release, err
}

func (s *shelf[T]) find(id string) (value T, found bool) {
	s.mutex.Lock()
	entry := s.open[id]
	s.mutex.Unlock()
	if entry == nil {
		return value, false
	}
	return entry.peek()
}

func (s *shelf[T]) ids() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

func (s *shelf[T]) closeIfIdle(id string) {
	s.mutex.Lock()
	entry := s.open[id]
	if entry == nil || entry.users > 0 {
		s.mutex.Unlock()
		return
	}
	delete(s.open, id)
	s.mutex.Unlock()
	closeEntry(entry)
}

func (s *shelf[T]) closeAll() {
	s.mutex.Lock()
	open := s.open
	s.open = nil
	s.mutex.Unlock()
	for _, entry := range open {
		closeEntry(entry)
	}
}

func closeEntry[T interface{ close() }](entry *shelved[T]) {
	if value, loaded := entry.peek(); loaded {
		value.close()
	}
}
