package transport

import (
	"crypto/ed25519"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
)

type challenge = func(ssh.ConnMetadata, ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error)

func approveAfter(delay time.Duration, prompts ...string) challenge {
	return func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		_, err := ask("", "Approve the login on your phone.", prompts, make([]bool, len(prompts)))
		time.Sleep(delay)
		return nil, err
	}
}

func (w *world) serverWithSecondFactor(second challenge) *target.Target {
	host := w.mockServer(&ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		return nil, &ssh.PartialSuccessError{Next: ssh.ServerAuthCallbacks{KeyboardInteractiveCallback: second}}
	}})
	host.Options.PrivateKey = w.path("id")
	return host
}

func TestKeyboardInteractiveWithoutAPassword(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.attempt(w.mockServer(&ssh.ServerConfig{KeyboardInteractiveCallback: approveAfter(0)})))
	require.NoError(t, w.attempt(w.serverWithSecondFactor(approveAfter(0))))
	requireFault(t, w.attempt(w.serverWithSecondFactor(approveAfter(0, "Code: "))), fault.CodeAuth, false, "native-ssh")

	host, guesses := w.passwordServer(false, true)
	host.Options.Password = ""
	requireFault(t, w.attempt(host), fault.CodeAuth, false, "no key or password")
	assert.Zero(t, guesses.Load())
}

// untouchedKey is an agent whose key waits for a touch.
type untouchedKey struct {
	agent.Agent
	delay time.Duration
}

func (k untouchedKey) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	time.Sleep(k.delay)
	return k.Agent.Sign(key, data)
}

func TestAPersonMayTakeLongerThanTheConnectTimeout(t *testing.T) {
	const timeoutSeconds, delay = 3, 3200 * time.Millisecond
	w := newWorld(t)
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	keys := untouchedKey{agent.NewKeyring(), delay}
	require.NoError(t, keys.Add(agent.AddedKey{PrivateKey: key}))
	listener, err := net.Listen("unix", w.agentSocket())
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(keys, conn)
		}
	}()

	anyKey := func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return &ssh.Permissions{}, nil }
	hosts := []*target.Target{w.mockServer(&ssh.ServerConfig{PublicKeyCallback: anyKey}), w.serverWithSecondFactor(approveAfter(delay))}
	reachAll(t, w.pool(Config{}), len(hosts), func(i int) *target.Target {
		hosts[i].Options.ConnectTimeout = timeoutSeconds
		return hosts[i]
	})
}

func TestAJumpHostThatRefusesNamesNativeSSH(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	host := w.targetWithKey(port, w.keygen("unknown"))
	host.Options.ProxyJump = loopback(port)
	requireFault(t, w.attempt(host), fault.CodeAuth, false, "jump host", "IdentityFile", "native-ssh")
}
