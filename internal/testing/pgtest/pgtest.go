// Package pgtest runs a real PostgreSQL server for tests, on loopback.
package pgtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Server is a PostgreSQL server that trusts its one user.
type Server struct {
	// URL names the database "postgres".
	URL  string
	Port int
	// Dir is the data directory.
	Dir string

	t     testing.TB
	bin   string
	owner *syscall.Credential
}

// Start makes a new server, which ends with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl") // The pattern is valid.
	require.NotEmpty(t, programs, "PostgreSQL is not installed; `make test` installs it")
	dir, err := os.MkdirTemp("", "rivet-postgres")
	require.NoError(t, err)
	s := &Server{Dir: dir, Port: FreePort(t), t: t, bin: filepath.Dir(programs[len(programs)-1])}
	s.URL = fmt.Sprintf("postgres://rivet@127.0.0.1:%d/postgres?sslmode=disable", s.Port)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		account, err := user.Lookup("postgres")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		require.NoError(t, os.Chown(dir, uid, gid))
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	t.Cleanup(func() {
		_ = s.command("pg_ctl", "-D", dir, "-m", "immediate", "stop").Run() // It may be down already.
		_ = os.RemoveAll(dir)
	})
	s.run("initdb", "-D", dir, "-U", "rivet", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
	s.Resume()
	return s
}

// Crash ends the server without a checkpoint.
func (s *Server) Crash() { s.run("pg_ctl", "-D", s.Dir, "-m", "immediate", "stop") }

// Resume starts the server again, and waits until it answers.
func (s *Server) Resume() {
	s.run("pg_ctl", "-D", s.Dir, "-l", filepath.Join(s.Dir, "log"), "-w", "start",
		"-o", fmt.Sprintf("-p %d -c listen_addresses=127.0.0.1 -c unix_socket_directories=''", s.Port))
}

func (s *Server) command(program string, arguments ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.bin, program), arguments...)
	command.Dir, command.SysProcAttr = "/", &syscall.SysProcAttr{Credential: s.owner}
	return command
}

func (s *Server) run(program string, arguments ...string) {
	s.t.Helper()
	output, err := s.command(program, arguments...).CombinedOutput()
	log, _ := os.ReadFile(filepath.Join(s.Dir, "log")) // There is none before the first start.
	require.NoError(s.t, err, "%s: %s\n%s", program, output, log)
}

// FreePort returns a loopback port that nothing listens on. It is below those that the kernel hands
// out, one of which another program could be given before the caller's server has started.
func FreePort(t testing.TB) int {
	t.Helper()
	const lowest, count = 20_000, 10_000
	for range 100 {
		port := lowest + rand.IntN(count)
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			require.NoError(t, listener.Close())
			return port
		}
	}
	require.FailNow(t, "no loopback port is free")
	return 0
}
