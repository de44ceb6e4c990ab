package transport

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
)

func TestAnyOneOfTheHostsKeysIsEnough(t *testing.T) {
	w := newWorld(t)
	w.keygen("ecdsa", "-t", "ecdsa")
	w.keygen("rsa", "-t", "rsa", "-b", "2048")
	port := w.sshd("HostKey "+w.path("ecdsa"), "HostKey "+w.path("rsa"))
	for _, key := range []string{"host", "ecdsa", "rsa"} {
		w.write(".ssh/known_hosts", "stranger "+w.public("id"), fmt.Sprintf("[127.0.0.1]:%d %s", port, w.public(key)))
		assert.NoError(t, w.attempt(w.target(port)), key)
		w.tool("ssh-keygen", "-H", "-f", ".ssh/known_hosts")
		assert.NoError(t, w.attempt(w.target(port)), "hashed "+key)

		pinned := w.target(port)
		pinned.Options.HostKeys = []string{w.public(key)}
		w.write(".ssh/known_hosts")
		assert.NoError(t, w.attempt(pinned), "pinned "+key)
	}
}

func TestChangedKeyIsRefusedEvenOnACachedConnection(t *testing.T) {
	w := newWorld(t)
	host, pool := w.target(w.sshd()), w.pool(Config{})
	require.NoError(t, reach(pool, host))

	w.write(".ssh/known_hosts", "# note", fmt.Sprintf("[127.0.0.1]:%d %s", host.Options.Port, w.public("id")))
	requireFault(t, reach(pool, host), fault.CodeHostKey, false, "has changed", "SHA256:", "known_hosts line 2", "ssh-keygen -f")
	w.write(".ssh/config", "StrictHostKeyChecking no")
	requireFault(t, reach(pool, host), fault.CodeHostKey, false, "has changed")
	host.Options.AcceptNewHostKey = true
	requireFault(t, reach(pool, host), fault.CodeHostKey, false, "has changed")
	host.Options.HostKeyCheck = new(false)
	require.NoError(t, reach(pool, host))
}

func TestFirstSeenKey(t *testing.T) {
	w := newWorld(t)
	host := w.target(w.sshd())
	require.NoError(t, os.Remove(w.path(".ssh/known_hosts")))
	requireFault(t, w.attempt(host), fault.CodeHostKey, false, "unknown", "SHA256:", w.path(".ssh/known_hosts"))

	w.write(".ssh/config", "StrictHostKeyChecking accept-new", "HashKnownHosts yes", "HostKeyAlias nickname", "UserKnownHostsFile ~/new/%k ~/other")
	strict := *host
	strict.Options.HostKeyCheck = new(true)
	requireFault(t, w.attempt(&strict), fault.CodeHostKey, false, "unknown")

	reachAll(t, w.pool(Config{}), 20, func(int) *target.Target { return host })
	assert.Equal(t, 1, strings.Count(w.read("new/nickname"), "\n"))
	assert.NotContains(t, w.read("new/nickname"), "nickname")
	w.tool("ssh-keygen", "-F", "nickname", "-f", "new/nickname")
	require.NoError(t, w.attempt(&strict))
}

func TestHostCertificate(t *testing.T) {
	w := newWorld(t)
	w.tool("ssh-keygen", "-s", w.keygen("ca"), "-h", "-I", "test", "-n", "127.0.0.1", "host.pub")
	host := w.target(w.sshd("HostCertificate " + w.path("host-cert.pub")))
	require.NoError(t, w.attempt(host), "by its plain key")
	w.add(".ssh/known_hosts", "@cert-authority * "+w.public("id"))
	require.NoError(t, w.attempt(host), "by its plain key, in spite of another authority")

	w.write(".ssh/known_hosts", "@cert-authority * "+w.public("ca"))
	require.NoError(t, w.attempt(host))
	w.write(".ssh/config", "HostKeyAlias other")
	requireFault(t, w.attempt(host), fault.CodeHostKey, false, "certificate is not valid")
	w.write(".ssh/config")
	w.add(".ssh/known_hosts", "@revoked * "+w.public("ca"))
	requireFault(t, w.attempt(host), fault.CodeHostKey, false, "@revoked")
}
