package transport

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
)

const (
	patience = 30 * time.Second
	poll     = 10 * time.Millisecond
)

// world is a home directory with a key, "id", that every sshd started from it accepts.
type world struct {
	t    testing.TB
	home string
}

func newWorld(t testing.TB) *world {
	w := &world{t, t.TempDir()}
	t.Setenv("HOME", w.home)
	t.Setenv("SSH_AUTH_SOCK", "")
	require.NoError(t, os.Mkdir(w.path(".ssh"), 0o700))
	w.authorize(w.keygen("id"))
	w.keygen("host")
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.home, name) }

func (w *world) read(name string) string {
	text, err := os.ReadFile(w.path(name))
	require.NoError(w.t, err)
	return string(text)
}

func (w *world) write(name string, lines ...string) {
	require.NoError(w.t, os.WriteFile(w.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

func (w *world) add(name, line string) {
	earlier, _ := os.ReadFile(w.path(name))
	w.write(name, string(earlier)+line)
}

func (w *world) tool(program string, args ...string) {
	cmd := exec.Command(program, args...)
	cmd.Dir = w.home
	output, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "%s", output)
}

func (w *world) keygen(name string, flags ...string) string {
	w.tool("ssh-keygen", append([]string{"-q", "-t", "ed25519", "-N", "", "-C", name, "-f", name}, flags...)...)
	return name
}

func (w *world) public(name string) string { return strings.TrimSpace(w.read(name + ".pub")) }

func (w *world) authorize(name string) { w.add("authorized_keys", w.public(name)) }

func (w *world) trust(port int) {
	w.add(".ssh/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", port, w.public("host")))
}

func (w *world) daemon(ready func() bool, program string, args ...string) {
	cmd := exec.Command(program, args...)
	require.NoError(w.t, cmd.Start())
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	require.Eventually(w.t, ready, patience, poll, "%s did not start", program)
}

// sshd starts a trusted OpenSSH server on loopback, and returns its port.
func (w *world) sshd(settings ...string) int {
	_ = os.MkdirAll("/run/sshd", 0o755) // Needed by root alone, who alone can make it.
	listener, port := listen(w.t)
	require.NoError(w.t, listener.Close())
	name := fmt.Sprint("sshd", port)
	w.write(name, append(settings, fmt.Sprint("ListenAddress 127.0.0.1:", port), "HostKey "+w.path("host"),
		"AuthorizedKeysFile "+w.path("authorized_keys"), "StrictModes no", "PidFile none", "PasswordAuthentication no",
		"KbdInteractiveAuthentication no", "SetEnv HOME="+w.home)...)
	w.daemon(func() bool { return strings.Contains(w.log(port), "Server listening") },
		"/usr/sbin/sshd", "-D", "-f", w.path(name), "-E", w.path(name+".log"))
	w.trust(port)
	return port
}

func (w *world) log(port int) string {
	text, _ := os.ReadFile(w.path(fmt.Sprint("sshd", port, ".log")))
	return string(text)
}

func (w *world) logins(port int) int { return strings.Count(w.log(port), "Accepted publickey") }

// agentSocket names a place for an agent, and makes it the user's own.
func (w *world) agentSocket() string {
	directory, err := os.MkdirTemp("", "agent") // Short enough for a socket.
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = os.RemoveAll(directory) })
	socket := filepath.Join(directory, "socket")
	w.t.Setenv("SSH_AUTH_SOCK", socket)
	return socket
}

func (w *world) agent(keys ...string) {
	socket := w.agentSocket()
	w.daemon(func() bool { return exec.Command("ssh-add", "-D").Run() == nil }, "ssh-agent", "-D", "-a", socket)
	w.tool("ssh-add", keys...)
}

func (w *world) pool(config Config) *Pool {
	pool := NewPool(config)
	pool.transports[target.SSH] = newSSH(config, currentAccount(), w.path("system_config"))
	w.t.Cleanup(pool.Close)
	return pool
}

func builtin(pool *Pool) *builtinSSH { return pool.transports[target.SSH].(eitherSSH).builtin }

func (w *world) target(port int) *target.Target {
	return &target.Target{Name: "web", Transport: target.SSH, Options: target.Options{Host: "127.0.0.1", Port: port, PrivateKey: w.path("id")}}
}

// attempt logs in afresh.
func (w *world) attempt(host *target.Target) error {
	pool := w.pool(Config{})
	defer pool.Close()
	return reach(pool, host)
}

type outcome struct {
	stdout, stderr string
	code           int
}

func execute(pool *Pool, host *target.Target, command, input string) (outcome, error) {
	session, err := pool.Start(context.Background(), host, command)
	if err != nil {
		return outcome{}, err
	}
	defer session.Close()
	var stdout, stderr bytes.Buffer
	var streams sync.WaitGroup
	streams.Go(func() { _, _ = io.Copy(&stderr, session.Stderr) })
	streams.Go(func() {
		_, _ = io.WriteString(session.Stdin, input)
		_ = session.Stdin.Close()
	})
	_, _ = io.Copy(&stdout, session.Stdout)
	streams.Wait()
	code, err := session.Wait()
	return outcome{stdout.String(), stderr.String(), code}, err
}

func reach(pool *Pool, host *target.Target) error {
	result, err := execute(pool, host, "echo reached", "")
	if err == nil && result.stdout != "reached\n" {
		return fmt.Errorf("unexpected outcome %+v", result)
	}
	return err
}

func reachAll(t *testing.T, pool *Pool, count int, host func(i int) *target.Target) {
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() { assert.NoError(t, reach(pool, host(i))) })
	}
	all.Wait()
}

func requireFault(t testing.TB, err error, code fault.Code, transient bool, phrases ...string) {
	t.Helper()
	require.Error(t, err)
	failure := fault.From(err)
	require.Equal(t, fault.Connect, failure.Kind, failure.Msg)
	require.Equal(t, code, failure.Code, failure.Msg)
	require.Equal(t, transient, failure.Transient, failure.Msg)
	for _, phrase := range phrases {
		require.Contains(t, failure.Msg, phrase)
	}
}

func listen(t testing.TB) (net.Listener, int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func serve(t testing.TB, handle func(net.Conn)) int {
	listener, port := listen(t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return port
}

// relay stands for the network in front of a server.
type relay struct {
	port           int
	accepted, open atomic.Int64
	// Connections numbered up to frozen carry nothing more, and those up to reset break on use.
	frozen, reset atomic.Int64
}

func (w *world) relay(to int) *relay {
	r := &relay{}
	r.port = serve(w.t, func(client net.Conn) {
		number := r.accepted.Add(1)
		r.open.Add(1)
		defer r.open.Add(-1)
		server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", to))
		if err != nil {
			return
		}
		carry := func(from, to net.Conn) {
			defer closeAll(from, to)
			buffer := make([]byte, 32<<10)
			for {
				n, err := from.Read(buffer)
				if number <= r.frozen.Load() {
					<-w.t.Context().Done()
				}
				if err != nil || number <= r.reset.Load() {
					return
				}
				_, _ = to.Write(buffer[:n])
			}
		}
		go carry(server, client)
		carry(client, server)
	})
	w.trust(r.port)
	return r
}

func (r *relay) freeze() { r.frozen.Store(r.accepted.Load()) }
