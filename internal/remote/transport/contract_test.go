package transport

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
)

// subject is a target that one transport reaches.
type subject struct {
	host *target.Target
	// unreachable is a target that is down, if the transport has such a thing.
	unreachable *target.Target
	// hidesSignals says that the transport cannot tell a killed command from a lost connection.
	hidesSignals bool
}

// subjects must have every transport of the pool that needs no root.
func (w *world) subjects() map[string]subject {
	port := w.sshd("RekeyLimit 1M")
	jumped := w.target(port)
	jumped.Options.ProxyJump = loopback(port)
	hangsUp := serve(w.t, func(net.Conn) {})
	return map[string]subject{
		"local":  {host: &target.Target{Transport: target.Local}},
		"ssh":    {host: w.target(port), unreachable: w.target(hangsUp)},
		"jump":   {host: jumped},
		"native": {host: w.nativeTarget(port), unreachable: w.nativeTarget(hangsUp), hidesSignals: true},
	}
}

func TestEveryTransportKeepsTheContract(t *testing.T) {
	w := newWorld(t)
	pool := w.pool(Config{})
	builtin(pool).timing.redial = 0
	untested := maps.Clone(pool.transports)
	for name, s := range w.subjects() {
		delete(untested, s.host.Transport)
		t.Run(name, func(t *testing.T) { s.keepsTheContract(t, pool) })
	}
	assert.ElementsMatch(t, []target.Transport{target.Docker, target.Podman}, slices.Collect(maps.Keys(untested)), "container_test.go has these")
}

func (s subject) keepsTheContract(t *testing.T, pool *Pool) {
	for promise, check := range map[string]func(*testing.T, *Pool){
		"carries any bytes and the exit code": s.carriesStreams,
		"reports a signal":                    s.reportsSignals,
		"logs in as it says":                  s.logsInAsItSays,
		"has a raw terminal or none":          s.hasARawTerminalOrNone,
		"outlives its context until closed":   s.outlivesItsContext,
		"spares detached work":                s.sparesDetachedWork,
	} {
		t.Run(promise, func(t *testing.T) { check(t, pool) })
	}
	if s.unreachable != nil {
		t.Run("may be tried again when down", func(t *testing.T) {
			requireFault(t, reach(pool, s.unreachable), fault.CodeConnect, true)
		})
	}
}

func everyByte(times int) string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return strings.Repeat(string(all), times)
}

func (s subject) carriesStreams(t *testing.T, pool *Pool) {
	input := everyByte(20_000)
	result, err := execute(pool, s.host, "cat; echo oops >&2; exit 3", input)
	require.NoError(t, err)
	assert.True(t, result.stdout == input, "got %d bytes", len(result.stdout))
	assert.Equal(t, "oops\n", result.stderr)
	assert.Equal(t, 3, result.code)
}

func (s subject) reportsSignals(t *testing.T, pool *Pool) {
	result, err := execute(pool, s.host, "kill -TERM $$", "")
	if s.hidesSignals {
		requireFault(t, err, fault.CodeConnect, true)
		return
	}
	require.NoError(t, err)
	assert.Equal(t, 143, result.code)
}

func (s subject) logsInAsItSays(t *testing.T, pool *Pool) {
	login, err := pool.Login(t.Context(), s.host)
	require.NoError(t, err)
	result, err := execute(pool, s.host, "id -un; cd -P . && here=$PWD && cd -P ~"+login.User+` && [ "$here" = "$PWD" ]`, "")
	require.NoError(t, err)
	assert.Equal(t, login.User+"\n", result.stdout)
	assert.Equal(t, login.AtHome, result.code == 0)
}

func (s subject) hasARawTerminalOrNone(t *testing.T, pool *Pool) {
	host := *s.host
	host.Options.TTY = true
	login, err := pool.Login(t.Context(), &host)
	require.NoError(t, err)
	result, err := execute(pool, &host, "head -c 25603; test -t 0", "\n~."+everyByte(100))
	require.NoError(t, err)
	assert.Equal(t, "\n~."+everyByte(100), result.stdout)
	assert.Equal(t, login.Terminal, result.code == 0)
}

func (s subject) outlivesItsContext(t *testing.T, pool *Pool) {
	ctx, cancel := context.WithCancel(t.Context())
	session, err := pool.Start(ctx, s.host, "cat")
	require.NoError(t, err)
	cancel()
	_, err = io.WriteString(session.Stdin, "x")
	require.NoError(t, err)
	_, err = io.ReadFull(session.Stdout, make([]byte, 1))
	require.NoError(t, err)
	requireCloseUnblocks(t, session)
}

func requireCloseUnblocks(t *testing.T, session *Session) {
	failures := make(chan error, 2)
	go func() {
		_, err := session.Stderr.Read(make([]byte, 1))
		failures <- err
	}()
	go func() {
		_, err := session.Stdin.Write(make([]byte, 64<<20))
		failures <- err
	}()
	session.Close()
	session.Close()
	require.Error(t, <-failures)
	require.Error(t, <-failures)
	_, err := session.Stdout.Read(make([]byte, 1))
	require.Error(t, err)
}

func (s subject) sparesDetachedWork(t *testing.T, pool *Pool) {
	// The work goes on only once the session that began it has ended.
	const detach = `dir=$(mktemp -d); (while kill -0 $$; do sleep 0.05; done; touch "$dir/done") >/dev/null 2>&1 & echo "$dir"; cat`
	session, err := pool.Start(t.Context(), s.host, detach)
	require.NoError(t, err)
	dir, err := bufio.NewReader(session.Stdout).ReadString('\n')
	require.NoError(t, err)
	session.Close()
	require.Eventually(t, func() bool {
		result, err := execute(pool, s.host, fmt.Sprintf("rm %s/done && rmdir %[1]s", strings.TrimSpace(dir)), "")
		return err == nil && result.code == 0
	}, patience, poll)
}
