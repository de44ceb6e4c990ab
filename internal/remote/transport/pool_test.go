package transport

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
)

// distinct gives targets that lead to one server but cannot share a connection.
func distinct(host *target.Target) func(int) *target.Target {
	return func(i int) *target.Target {
		own := *host
		own.Options.ConnectTimeout = 30 + i
		return &own
	}
}

func (w *world) behind(port int, jumps string) *target.Target {
	host := w.target(port)
	host.Options.ProxyJump = jumps
	return host
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func TestConnectionIsReusedUntilEvictedOrExpired(t *testing.T) {
	w := newWorld(t)
	network, pool := w.relay(w.sshd()), w.pool(Config{MaxIdle: 2})
	host := distinct(w.target(network.port))
	for _, i := range []int{0, 0, 1, 0, 2, 0, 0} {
		require.NoError(t, reach(pool, host(i)))
	}
	assert.EqualValues(t, 3, network.accepted.Load())
	require.Eventually(t, func() bool { return network.open.Load() == 2 }, patience, poll)

	builtin(pool).connections.idleFor = poll
	require.NoError(t, reach(pool, host(0)))
	require.Eventually(t, func() bool { return network.open.Load() == 1 }, patience, poll)
	pool.Close()
	require.Eventually(t, func() bool { return network.open.Load() == 0 }, patience, poll)
}

func TestDeadCachedConnectionIsReplaced(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	network := w.relay(port)
	for _, host := range []*target.Target{w.target(network.port), w.behind(port, loopback(network.port))} {
		pool := w.pool(Config{})
		builtin(pool).timing.stale = 200 * time.Millisecond
		require.NoError(t, reach(pool, host))
		network.reset.Store(network.accepted.Load())
		require.NoError(t, reach(pool, host))
		network.freeze()
		require.NoError(t, reach(pool, host))
	}
}

func TestKeepaliveTellsAQuietCommandFromADeadNetwork(t *testing.T) {
	w := newWorld(t)
	network, pool := w.relay(w.sshd()), w.pool(Config{})
	builtin(pool).timing.tick = 200 * time.Millisecond
	session, err := pool.Start(t.Context(), w.target(network.port), "sleep 2.5; echo; cat")
	require.NoError(t, err)
	defer session.Close()
	_, err = io.ReadFull(session.Stdout, make([]byte, 1))
	require.NoError(t, err)

	network.freeze()
	_, _ = io.Copy(io.Discard, session.Stdout)
	_, err = session.Wait()
	requireFault(t, err, fault.CodeConnect, true, "was lost")
}

func TestCloseDoesNotWaitForADeadNetwork(t *testing.T) {
	w := newWorld(t)
	network, pool := w.relay(w.sshd()), w.pool(Config{})
	builtin(pool).timing.tick = time.Hour
	session, err := pool.Start(t.Context(), w.target(network.port), "cat")
	require.NoError(t, err)
	network.freeze()
	requireCloseUnblocks(t, session)
	_, err = session.Wait()
	requireFault(t, err, fault.CodeConnect, true, "closed")
}

func TestServersThatNeverGetToSSH(t *testing.T) {
	w := newWorld(t)
	saying := func(text string, linger bool) int {
		return serve(t, func(conn net.Conn) {
			_, _ = io.WriteString(conn, text)
			if linger {
				_, _ = io.Copy(io.Discard, conn)
			}
			_, _ = conn.Read(make([]byte, 100))
		})
	}
	silent := saying("", true)
	ports := map[int]string{
		silent:                                    "timed out after 1s",
		saying("SSH-2.0-stalls\r\n", true):        "timed out after 1s",
		saying("SSH-2.0-drops\r\n", false):        "closed during the SSH handshake",
		saying("HTTP/1.1 400 \x1b[2J\r\n", false): `"HTTP/1.1 400 \x1b[2J"`,
	}
	listener, closed := listen(t)
	require.NoError(t, listener.Close())
	ports[closed] = "connection refused"

	pool := w.pool(Config{})
	builtin(pool).timing.redial = 0
	for port, phrase := range ports {
		host := w.target(port)
		host.Options.ConnectTimeout = 1
		requireFault(t, reach(pool, host), fault.CodeConnect, true, phrase)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := pool.Start(ctx, w.target(silent), "true")
	requireFault(t, err, fault.CodeConnect, true, "deadline exceeded")
}

func TestManyTargetsOnOneServer(t *testing.T) {
	w := newWorld(t)
	t.Run("keep to eight logins, two under the default limit", func(t *testing.T) {
		port := w.sshd("MaxStartups 8")
		host := distinct(w.target(port))
		reachAll(t, w.pool(Config{}), 60, func(i int) *target.Target { return host(max(0, i-35)) })
		assert.NotContains(t, w.log(port), "MaxStartups")
		assert.NotContains(t, w.log(port), "no more sessions")
	})
	t.Run("adapt to tighter ones", func(t *testing.T) {
		port := w.sshd("MaxStartups 2", "MaxSessions 1")
		host, pool := w.target(port), w.pool(Config{})
		reachAll(t, pool, 20, func(int) *target.Target { return host })
		for range 10 {
			require.NoError(t, reach(pool, host))
		}
		assert.Contains(t, w.log(port), "MaxStartups")
	})
	t.Run("give up when no session is allowed", func(t *testing.T) {
		requireFault(t, w.attempt(w.target(w.sshd("MaxSessions 0"))), fault.CodeConnect, true, "MaxSessions")
	})
}

func TestJumpChainIsSharedAndReleased(t *testing.T) {
	w := newWorld(t)
	outer, inner, pool := w.relay(w.sshd()), w.sshd(), w.pool(Config{})
	builtin(pool).connections.idleFor = 2 * time.Second
	w.write(".ssh/config", "Host gateway", "HostName 127.0.0.1", fmt.Sprint("Port ", outer.port))
	hosts := make([]*target.Target, 50)
	var guesses *atomic.Int64
	for i := range hosts {
		hosts[i], guesses = w.passwordServer(true, false)
		hosts[i].Options.PrivateKey, hosts[i].Options.ProxyJump = w.path("id"), "gateway,ssh://"+currentAccount().Name+"@"+loopback(inner)
	}
	reachAll(t, pool, len(hosts), func(i int) *target.Target { return hosts[i] })
	assert.EqualValues(t, 1, guesses.Load())
	assert.EqualValues(t, 1, outer.accepted.Load())
	assert.Equal(t, 1, w.logins(inner))
	require.Eventually(t, func() bool { return outer.open.Load() == 0 }, patience, poll)
}

func TestJumpFailuresNameTheirCause(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	requireFault(t, w.attempt(w.behind(port, loopback(w.sshd("AllowTcpForwarding no")))), fault.CodeConnect, false, "does not allow forwarding")
	requireFault(t, w.attempt(w.behind(port, "me@:x")), fault.CodeConnect, false, "proxyjump must be")

	curious, guesses := w.passwordServer(true, true)
	host := w.behind(port, loopback(curious.Options.Port))
	host.Options.Password = "right"
	requireFault(t, w.attempt(host), fault.CodeAuth, false, "jump host")
	assert.Zero(t, guesses.Load(), "the target's password stays away from the jump host")

	listener, closed := listen(t)
	require.NoError(t, listener.Close())
	requireFault(t, w.attempt(w.behind(closed, loopback(port))), fault.CodeConnect, true, "Connection refused")

	w.write(".ssh/config", "ProxyJump "+loopback(port))
	requireFault(t, w.attempt(w.target(port)), fault.CodeConnect, false, "loop")
}

func TestProxyCommand(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	w.write(".ssh/config", fmt.Sprintf("ProxyCommand ssh -F /dev/null -o UserKnownHostsFile=%s -i %s -p %%p -W %%h:%%p %%h", w.path(".ssh/known_hosts"), w.path("id")))
	require.NoError(t, w.attempt(w.target(port)))
	assert.Equal(t, 2, w.logins(port))

	host := w.target(port)
	host.Options.Host = "$(touch " + w.path("ran") + ")"
	requireFault(t, w.attempt(host), fault.CodeConnect, false, "cannot safely stand for %h")

	w.write(".ssh/config", "ProxyCommand echo no route >&2")
	requireFault(t, w.attempt(w.target(port)), fault.CodeConnect, true, "ProxyCommand", "no route")
}

func TestNothingLeaks(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	w.agent("id")
	openFiles := func() int {
		entries, err := os.ReadDir("/dev/fd")
		require.NoError(t, err)
		return len(entries)
	}
	goroutines, files := runtime.NumGoroutine(), openFiles()

	pool := w.pool(Config{})
	for _, host := range []*target.Target{{Transport: target.Local}, w.keylessTarget(port), w.behind(port, loopback(port)), w.nativeTarget(port)} {
		require.NoError(t, reach(pool, host))
		session, err := pool.Start(t.Context(), host, "yes")
		require.NoError(t, err)
		session.Close()
	}
	pool.Close()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && (runtime.NumGoroutine() > goroutines || openFiles() > files); {
		time.Sleep(poll) // Eventually would add goroutines of its own.
	}
	assert.LessOrEqual(t, runtime.NumGoroutine(), goroutines)
	assert.LessOrEqual(t, openFiles(), files)
	builtin(pool).connections.mu.Lock()
	builtin(pool).gates.mu.Lock()
	assert.Empty(t, builtin(pool).connections.servers)
	assert.Empty(t, builtin(pool).gates.byServer)
	builtin(pool).gates.mu.Unlock()
	builtin(pool).connections.mu.Unlock()
}
