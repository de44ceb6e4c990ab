package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
)

func (w *world) targetWithKey(port int, name string) *target.Target {
	host := w.target(port)
	host.Options.PrivateKey = w.path(name)
	return host
}

func (w *world) keylessTarget(port int) *target.Target {
	host := w.target(port)
	host.Options.PrivateKey = ""
	return host
}

func (w *world) answeringPool(passphrase string) (*Pool, *atomic.Int64) {
	asked := new(atomic.Int64)
	return w.pool(Config{Prompt: func(context.Context, string) (string, error) {
		asked.Add(1)
		return passphrase, nil
	}}), asked
}

func TestKeyTypesAndFormats(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	for i, flags := range []string{
		"-t ed25519", "-t ecdsa -b 384", "-t ecdsa -b 521 -m PEM", "-t ecdsa -m PKCS8", "-t rsa -b 2048", "-t rsa -b 2048 -m PEM",
		"-t ed25519 -a 1 -N secret", "-t rsa -b 2048 -m PEM -N secret", "-t ecdsa -m PKCS8 -N secret",
	} {
		name := w.keygen(fmt.Sprint("key", i), strings.Fields(flags)...)
		w.authorize(name)
		require.NoError(t, os.Remove(w.path(name+".pub")))
		pool, asked := w.answeringPool("secret")
		assert.NoError(t, reach(pool, w.targetWithKey(port, name)), flags)
		assert.EqualValues(t, strings.Count(flags, "secret"), asked.Load(), flags)
	}
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	w.write("windows", "\ufeff"+strings.ReplaceAll(w.read("id"), "\n", "\r\n"))
	require.NoError(t, w.attempt(w.targetWithKey(port, "windows")))

	host := w.keylessTarget(port)
	host.Options.KeyData = "  " + strings.TrimSpace(strings.ReplaceAll(w.read("id"), "\n", "\n  "))
	require.NoError(t, w.attempt(host))

	requireFault(t, w.attempt(w.keylessTarget(port)), fault.CodeAuth, false, "no key or password")
	w.write(".ssh/id_ed25519", w.read("id"))
	require.NoError(t, w.attempt(w.keylessTarget(port)))
}

func TestRefusalNamesEveryKey(t *testing.T) {
	w := newWorld(t)
	w.keygen("locked", "-a", "1", "-N", "secret")
	w.write("putty", "PuTTY-User-Key-File-3: ssh-ed25519")
	w.write(".ssh/config", "IdentityFile ~/locked", "IdentityFile ~/putty", "IdentityFile ~/absent")
	requireFault(t, w.attempt(w.targetWithKey(w.sshd(), w.keygen("wrong"))), fault.CodeAuth, false,
		"Tried "+w.path("wrong"), "locked (it needs a passphrase", "puttygen", "absent (no such file", `accepts "publickey"`)
}

func TestPassphraseIsAskedOnceAndOnlyWhenItWouldHelp(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	w.write("unlocked", w.read(w.keygen("locked")))
	w.tool("ssh-keygen", "-p", "-a", "1", "-N", "secret", "-f", "locked")
	host := w.targetWithKey(port, "locked")

	pool, asked := w.answeringPool("secret")
	requireFault(t, reach(pool, host), fault.CodeAuth, false)
	assert.Zero(t, asked.Load(), "the server would not take the key")

	w.authorize("locked")
	reachAll(t, pool, 20, func(int) *target.Target { return host })
	assert.EqualValues(t, 1, asked.Load())

	pool, asked = w.answeringPool("typo")
	for range 2 {
		requireFault(t, reach(pool, host), fault.CodeAuth, false, "passphrase was wrong")
	}
	assert.EqualValues(t, 1, asked.Load())

	w.agent("unlocked")
	pool, asked = w.answeringPool("secret")
	require.NoError(t, reach(pool, host))
	assert.Zero(t, asked.Load(), "the agent holds the key")
}

func TestAgent(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	w.authorize(w.keygen("rsa", "-t", "rsa", "-b", "2048"))
	w.agent("rsa")
	host := w.keylessTarget(port)
	require.NoError(t, w.attempt(host))

	host.Options.LoadConfig = new(false)
	requireFault(t, w.attempt(host), fault.CodeAuth, false)
	host.Options.LoadConfig = nil
	w.write(".ssh/config", "IdentitiesOnly yes")
	requireFault(t, w.attempt(host), fault.CodeAuth, false)

	w.write(".ssh/config", "IdentitiesOnly yes", "IdentityFile ~/rsa.pub", "IdentityAgent "+os.Getenv("SSH_AUTH_SOCK"))
	t.Setenv("SSH_AUTH_SOCK", w.path("gone"))
	require.NoError(t, w.attempt(host))
}

func TestCrowdedAgentDoesNotUseUpTheTries(t *testing.T) {
	w := newWorld(t)
	port := w.sshd()
	var crowd []string
	for i := range 7 {
		crowd = append(crowd, w.keygen(fmt.Sprint("crowd", i)))
	}
	w.agent(crowd...)
	require.NoError(t, w.attempt(w.target(port)))
	requireFault(t, w.attempt(w.keylessTarget(port)), fault.CodeAuth, false, "Too many authentication failures")

	host, _ := w.passwordServer(true, false)
	require.NoError(t, w.attempt(host))
}

func TestCertificatesAndEditedKeys(t *testing.T) {
	w := newWorld(t)
	w.keygen("ca")
	port, pool := w.sshd("TrustedUserCAKeys "+w.path("ca.pub")), w.pool(Config{})
	host := w.targetWithKey(port, w.keygen("signed"))
	requireFault(t, reach(pool, host), fault.CodeAuth, false)

	w.tool("ssh-keygen", "-s", "ca", "-I", "test", "-n", currentAccount().Name, "signed.pub")
	require.NoError(t, reach(pool, host))
	require.NoError(t, os.Rename(w.path("signed-cert.pub"), w.path("elsewhere")))
	requireFault(t, reach(pool, host), fault.CodeAuth, false)
	w.write(".ssh/config", "CertificateFile ~/elsewhere")
	require.NoError(t, reach(pool, host))
}

func TestServerThatWantsTwoKeys(t *testing.T) {
	w := newWorld(t)
	w.authorize(w.keygen(".ssh/id_ed25519"))
	require.NoError(t, w.attempt(w.target(w.sshd("AuthenticationMethods publickey,publickey"))))
}

// passwordServer is a mock, since a real sshd would need a system account with a password.
func (w *world) passwordServer(plain, interactive bool) (*target.Target, *atomic.Int64) {
	guesses := new(atomic.Int64)
	judge := func(guess string) (*ssh.Permissions, error) {
		if guesses.Add(1); guess != "right" {
			return nil, errors.New("wrong")
		}
		return &ssh.Permissions{}, nil
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		return nil, errors.New("no key is authorized")
	}}
	if plain {
		config.PasswordCallback = func(_ ssh.ConnMetadata, guess []byte) (*ssh.Permissions, error) { return judge(string(guess)) }
	}
	if interactive {
		config.KeyboardInteractiveCallback = func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			if err != nil {
				return nil, err
			}
			return judge(answers[0])
		}
	}
	host := w.mockServer(config)
	host.Options.Password = "right"
	return host, guesses
}

func (w *world) mockServer(config *ssh.ServerConfig) *target.Target {
	hostKey, err := ssh.ParsePrivateKey([]byte(w.read("host")))
	require.NoError(w.t, err)
	config.AddHostKey(hostKey)
	host := w.keylessTarget(serve(w.t, func(conn net.Conn) { answerReached(conn, config) }))
	w.trust(host.Options.Port)
	return host
}

func answerReached(conn net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for asked := range channels {
		if session, requests, err := asked.Accept(); err == nil {
			_ = (<-requests).Reply(true, nil)
			_, _ = session.Write([]byte("reached\n"))
			_, _ = session.SendRequest("exit-status", false, make([]byte, 4))
			_ = session.Close()
		}
	}
}

func TestPasswordIsSentOnce(t *testing.T) {
	w := newWorld(t)
	for _, methods := range [][2]bool{{true, false}, {false, true}, {true, true}} {
		host, guesses := w.passwordServer(methods[0], methods[1])
		pool := w.pool(Config{})
		require.NoError(t, reach(pool, host))

		host.Options.Password = "canary"
		err := reach(pool, host)
		requireFault(t, err, fault.CodeAuth, false, "Tried the password")
		assert.NotContains(t, err.Error(), "canary")
		assert.EqualValues(t, 2, guesses.Load())
	}
}

func TestAlgorithms(t *testing.T) {
	w := newWorld(t)
	host := w.target(w.sshd("Ciphers aes128-cbc"))
	requireFault(t, w.attempt(host), fault.CodeConnect, false, "aes128-cbc", "in common")
	host.Options.EncryptionAlgorithms = []string{"blowfish-cbc"}
	requireFault(t, w.attempt(host), fault.CodeConnect, false, "encryption-algorithms leaves no supported")
	host.Options.EncryptionAlgorithms = []string{"defaults", "blowfish-cbc", "aes128-cbc"}
	require.NoError(t, w.attempt(host))

	host.Options.EncryptionAlgorithms = nil
	w.write(".ssh/config", "Ciphers +aes128-cbc")
	require.NoError(t, w.attempt(host))
	w.add(".ssh/config", "HostKeyAlgorithms -ssh-ed25519*")
	requireFault(t, w.attempt(host), fault.CodeConnect, false, "no host key algorithm")
}
