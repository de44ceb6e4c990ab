package transport

import (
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
		"system":              {Host: "web"},
		"given":               {Host: "web", User: "given"},
		"custom":              {Host: "web", NativeSSH: true, SSHCommand: []string{"ssh", "-F", w.path("custom")}},
		currentAccount().Name: {Host: "web", LoadConfig: new(false)},
	} {
		login, err := pool.Login(t.Context(), &target.Target{Transport: target.SSH, Options: options})
		require.NoError(t, err)
		assert.Equal(t, want, login.User)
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
