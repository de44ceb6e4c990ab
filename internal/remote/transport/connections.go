package transport

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// sessionsPerConnection leaves room under sshd's default MaxSessions of ten for those still closing.
	sessionsPerConnection = 8
	// tunnelsPerConnection keeps a jump host's sshd within the usual limit of 1,024 open files.
	tunnelsPerConnection = 900
	// filesPerProxyCommand is what such a connection counts for among the idle ones.
	filesPerProxyCommand = 4
)

// connection is a link, or the attempt to make one, shared by the sessions or tunnels that use it.
type connection struct {
	route *route
	id    routeID
	// life ends when the connection is closed or lost, for whatever reason.
	life context.Context // It is the connection's lifetime, not a call's.
	end  context.CancelFunc

	// Either link or err is set when ready closes.
	ready chan struct{}
	link  *link
	err   error

	pinging atomic.Bool
	// sessions counts the open ones, and served all that were ever opened.
	sessions, served atomic.Int64

	// These belong to the lock of connections.
	users   int
	retired bool
	idle    *list.Element
	expiry  *time.Timer
}

func (c *connection) weight() int {
	if c.route.ProxyCommand != "" {
		return filesPerProxyCommand
	}
	return 1
}

// server is the connections of one route that still take new users.
type server struct {
	open     []*connection
	capacity int
}

// connections counts the users of each connection and keeps the most recently used idle ones.
type connections struct {
	maxIdle int
	idleFor time.Duration
	// closed ends every connection's life, those retired too.
	closed context.Context // It is the pool's lifetime.

	mu         sync.Mutex
	servers    map[routeID]*server
	idle       list.List
	idleWeight int
}

// reserve takes a place on a connection. If that is new, the caller must establish it.
func (cs *connections) reserve(ctx context.Context, r *route) (c *connection, isNew bool) {
	id := r.id()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	s := cs.servers[id]
	if s == nil {
		s = &server{capacity: sessionsPerConnection}
		if r.IsJump {
			s.capacity = tunnelsPerConnection
		}
		cs.servers[id] = s
	}
	for _, c := range s.open {
		if c.users < s.capacity {
			c.users++
			cs.wake(c)
			return c, false
		}
	}
	c = &connection{route: r, id: id, ready: make(chan struct{}), users: 1}
	// Others may come to share the attempt, so it does not end with this caller.
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(cs.closed, c.end)
	context.AfterFunc(c.life, func() { forget() })
	s.open = append(s.open, c)
	return c, true
}

// release gives a place back.
func (cs *connections) release(c *connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.users--; c.users > 0 {
		return
	}
	if c.retired || !isClosed(c.ready) {
		cs.retireLocked(c)
		return
	}
	place := cs.idle.PushBack(c)
	c.idle = place
	cs.idleWeight += c.weight()
	c.expiry = time.AfterFunc(cs.idleFor, func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		if c.idle == place {
			cs.retireLocked(c)
		}
	})
	for cs.idleWeight > cs.maxIdle && cs.idle.Len() > 1 {
		cs.retireLocked(cs.idle.Front().Value.(*connection))
	}
}

// retire gives a connection no new users, and closes it once it has none.
func (cs *connections) retire(c *connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.retireLocked(c)
}

func (cs *connections) retireLocked(c *connection) {
	if !c.retired {
		c.retired = true
		cs.wake(c)
		s := cs.servers[c.id]
		if s.open = slices.DeleteFunc(s.open, func(other *connection) bool { return other == c }); len(s.open) == 0 {
			delete(cs.servers, c.id)
		}
	}
	if c.users == 0 {
		c.end()
	}
}

// learnCapacity notes that a server refused a session, so its MaxSessions is lower than we assumed.
func (cs *connections) learnCapacity(c *connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if s := cs.servers[c.id]; s != nil {
		s.capacity = max(1, min(s.capacity, int(c.sessions.Load())))
	}
	if c.users == 1 {
		cs.retireLocked(c) // Sessions that we closed still hold its places.
	}
}

func (cs *connections) wake(c *connection) {
	if c.idle != nil {
		cs.idle.Remove(c.idle)
		cs.idleWeight -= c.weight()
		c.expiry.Stop()
		c.idle = nil
	}
}

func (cs *connections) inUse(c *connection) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return c.users > 0
}
