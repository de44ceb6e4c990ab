package transport

import "time"

// Silence is counted in ticks rather than read from the clock, so that a controller that was
// suspended or starved does not blame the server.
const (
	ticksBeforePing = 2
	ticksBeforeLost = 9
)

// maintain establishes a connection, then watches it until it ends.
func (s *builtinSSH) maintain(c *connection) {
	defer c.end()
	defer s.connections.retire(c)
	if c.link, c.err = s.connect(c.life, c.route); c.err != nil {
		s.connections.retire(c) // Before anyone sees the error, so that a retry starts afresh.
		close(c.ready)
		return
	}
	close(c.ready)
	defer closeAll(c.link.wire)
	go func() {
		_ = c.link.client.Wait()
		c.end()
	}()
	s.keepAlive(c)
}

// keepAlive returns when the connection has ended or stopped answering. Any data is a sign of life.
// Idle connections are left in peace, and are tested when next used.
func (s *builtinSSH) keepAlive(c *connection) {
	ticker := time.NewTicker(s.timing.tick)
	defer ticker.Stop()
	var heard uint64
	for silence := 0; silence < ticksBeforeLost; {
		select {
		case <-c.life.Done():
			return
		case <-ticker.C:
		}
		if reads := c.link.wire.reads.Load(); reads != heard || !s.connections.inUse(c) {
			heard, silence = reads, 0
		} else if silence++; silence >= ticksBeforePing {
			c.ping()
		}
	}
}

// ping asks the server to say something, unless it still owes an answer.
func (c *connection) ping() {
	if c.pinging.CompareAndSwap(false, true) {
		go func() {
			c.link.awaitAnswer()
			c.pinging.Store(false)
		}()
	}
}
