package transport

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// handshakesPerServer stays under the ten at which sshd, by default, starts to drop connections.
const handshakesPerServer = 8

// gates limit the handshakes in progress with each server.
type gates struct {
	mu       sync.Mutex
	byServer map[string]*gate
}

type gate struct {
	slots   chan struct{}
	answers atomic.Uint64
	users   int
}

// enter waits for a turn for as long as the server keeps answering those ahead. The caller says
// on leaving whether it got an answer.
func (g *gates) enter(ctx context.Context, r *route) (leave func(answered bool), err error) {
	server := r.String()
	turn := g.join(server)
	for {
		answers := turn.answers.Load()
		select {
		case turn.slots <- struct{}{}:
			return func(answered bool) {
				if answered {
					turn.answers.Add(1)
				}
				<-turn.slots
				g.part(server)
			}, nil
		case <-ctx.Done():
			g.part(server)
			return nil, interrupted(ctx, r)
		case <-time.After(r.Timeout):
			if turn.answers.Load() == answers {
				g.part(server)
				return nil, timedOut(r, "an answer")
			}
		}
	}
}

func (g *gates) join(server string) *gate {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byServer[server] == nil {
		g.byServer[server] = &gate{slots: make(chan struct{}, handshakesPerServer)}
	}
	g.byServer[server].users++
	return g.byServer[server]
}

func (g *gates) part(server string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byServer[server].users--; g.byServer[server].users == 0 {
		delete(g.byServer, server)
	}
}
