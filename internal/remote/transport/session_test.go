package transport

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
)

func (w *world) nativeTarget(port int) *target.Target {
	host := w.target(port)
	host.Options.NativeSSH = true
	host.Options.SSHCommand = []string{"ssh", "-F", "/dev/null", "-o", "KexAlgorithms=curve25519-sha256", "-o", "UserKnownHostsFile=" + w.path(".ssh/known_hosts")}
	return host
}

func everyByte(times int) string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return strings.Repeat(string(all), times)
}

func TestEveryWayToStartKeepsTheSameContract(t *testing.T) {
	w := newWorld(t)
	port, pool := w.sshd("RekeyLimit 1M"), w.pool(Config{})
	jumped := w.target(port)
	jumped.Options.ProxyJump = (&route{Host: "127.0.0.1", Port: port}).address()
	hosts := map[string]*target.Target{"local": {Transport: target.Local}, "ssh": w.target(port), "native": w.nativeTarget(port), "jump": jumped}

	for name, host := range hosts {
		t.Run(name+" streams", func(t *testing.T) {
			input := everyByte(20_000)
			result, err := execute(pool, host, "cat; echo oops >&2; exit 3", input)
			require.NoError(t, err)
			assert.True(t, result.stdout == input, "got %d bytes", len(result.stdout))
			assert.Equal(t, "oops\n", result.stderr)
			assert.Equal(t, 3, result.code)
		})
		t.Run(name+" outlives its context until closed", func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			session, err := pool.Start(ctx, host, "cat")
			require.NoError(t, err)
			cancel()
			login, err := pool.LoginUser(host)
			require.NoError(t, err)
			assert.Equal(t, login, session.User)

			_, err = io.WriteString(session.Stdin, "x")
			require.NoError(t, err)
			_, err = io.ReadFull(session.Stdout, make([]byte, 1))
			require.NoError(t, err)
			requireCloseUnblocks(t, session)
		})
	}
	for _, name := range []string{"local", "ssh"} {
		t.Run(name+" reports a signal", func(t *testing.T) {
			result, err := execute(pool, hosts[name], "kill -TERM $$", "")
			require.NoError(t, err)
			assert.Equal(t, 143, result.code)
		})
	}
	for _, name := range []string{"native", "ssh"} {
		t.Run(name+" gives a raw terminal", func(t *testing.T) {
			host := *hosts[name]
			host.Options.TTY = true
			result, err := execute(pool, &host, "test -t 0 && head -c 25603", "\n~."+everyByte(100))
			require.NoError(t, err)
			assert.Equal(t, outcome{stdout: "\n~." + everyByte(100)}, result)
		})
	}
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

func TestClosingALocalSessionSparesDetachedWork(t *testing.T) {
	w := newWorld(t)
	session, err := w.pool(Config{}).Start(t.Context(), &target.Target{Transport: target.Local},
		`(sleep 0.3; touch "$HOME/done") >/dev/null 2>&1 & echo; cat`)
	require.NoError(t, err)
	_, err = session.Stdout.Read(make([]byte, 1))
	require.NoError(t, err)
	session.Close()
	require.Eventually(t, func() bool { _, err := os.Stat(w.path("done")); return err == nil }, patience, poll)
}

func TestNativeFailuresAreClassified(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()

	host := w.nativeTarget(port)
	host.Options.PrivateKey = w.path(w.keygen("other"))
	requireFault(t, w.attempt(host), fault.CodeAuth, false, "Permission denied")

	listener, closedPort := listen(t)
	require.NoError(t, listener.Close())
	requireFault(t, w.attempt(w.nativeTarget(closedPort)), fault.CodeConnect, true, "refused")

	w.write(".ssh/known_hosts")
	host = w.nativeTarget(port)
	requireFault(t, w.attempt(host), fault.CodeHostKey, false)
	host.Options.HostKeys = []string{w.public("other")}
	requireFault(t, w.attempt(host), fault.CodeHostKey, false)
	host.Options.HostKeys = []string{w.public("other"), w.public("host")}
	require.NoError(t, w.attempt(host))

	host.Options.SSHCommand = []string{w.path("absent")}
	requireFault(t, w.attempt(host), fault.CodeExec, false, "absent")
}

func TestNativeArguments(t *testing.T) {
	options := target.Options{Host: "-oProxyCommand=x", User: "me", Port: 2222, PrivateKey: "/k", HostKeyCheck: new(true)}
	assert.Equal(t, "ssh -o LogLevel=ERROR -o ConnectTimeout=10 -o ServerAliveInterval=5 -o ServerAliveCountMax=3 -o BatchMode=yes "+
		"-o Port=2222 -o StrictHostKeyChecking=yes -l me -i /k -T -e none -- -oProxyCommand=x id", strings.Join(nativeArguments(options, nil, "id"), " "))
}

func TestLoginUserNeedsNoConnection(t *testing.T) {
	w := newWorld(t)
	w.write("system_config", "Host web", "User system")
	w.write("custom", "User custom")
	pool := w.pool(Config{})
	for want, options := range map[string]target.Options{
		"system":          {Host: "web"},
		"given":           {Host: "web", User: "given"},
		"custom":          {Host: "web", NativeSSH: true, SSHCommand: []string{"ssh", "-F", w.path("custom")}},
		pool.account.Name: {Host: "web", LoadConfig: new(false)},
	} {
		login, err := pool.LoginUser(&target.Target{Transport: target.SSH, Options: options})
		require.NoError(t, err)
		assert.Equal(t, want, login)
	}
}

func TestUnusableTargets(t *testing.T) {
	w := newWorld(t)
	assert.True(t, fault.Is(w.attempt(&target.Target{Transport: "winrm"}), fault.Unsupported))
	assert.True(t, fault.Is(w.attempt(&target.Target{Transport: target.SSH, Options: target.Options{LoginShell: "powershell"}}), fault.Unsupported))
	requireFault(t, w.attempt(&target.Target{Name: "web", Transport: target.SSH}), fault.CodeConnect, false, "web has no host")
}

func TestConcurrencyFitsTheFileLimit(t *testing.T) {
	assert.Equal(t, 164, targetsWithin(1024))
	assert.Equal(t, 1, targetsWithin(64))
	assert.Equal(t, 1, MaxConcurrency(1))
	assert.Less(t, MaxConcurrency(1<<31-1), openFileLimit())
}

func BenchmarkFirstCommand(b *testing.B) {
	w := newWorld(b)
	host := w.target(w.sshd())
	for b.Loop() {
		require.NoError(b, w.attempt(host))
	}
}

func BenchmarkNextCommand(b *testing.B) {
	w := newWorld(b)
	host, pool := w.target(w.sshd()), w.pool(Config{})
	for b.Loop() {
		require.NoError(b, reach(pool, host))
	}
}
