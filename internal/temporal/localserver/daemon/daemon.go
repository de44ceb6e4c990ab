// Package daemon is the local server's process: Temporal on SQLite, and its Web UI.
//
// It is slow to compile, so only the main programs import it.
package daemon

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"syscall"
	"time"
	_ "time/tzdata" // Schedules name time zones, which a small container may not have.

	"github.com/gofrs/flock"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/worker"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/rivet/rivet/internal/executable"
	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
	"github.com/rivet/rivet/internal/version"
)

const (
	claimTimeout = 60 * time.Second
	gcPercent    = 150
)

// RunIfRequested serves and then exits if this process was spawned as the local server.
// Otherwise it does nothing.
//
// The server has no orderly shutdown, and SIGTERM simply ends it: all that it has acknowledged
// is already on disk, and draining would take seconds.
func RunIfRequested() {
	if len(os.Args) != 4 || os.Args[1] != home.Flag {
		return
	}
	if err := run(home.Dir(os.Args[2]), os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(dir home.Dir, idleText string) error {
	idle, err := time.ParseDuration(idleText)
	if err != nil {
		return err
	}
	syscall.Umask(0o077)
	executable.CloseInherited(home.ReadyFD)
	worker.SetBinaryChecksum(version.String()) // Otherwise Temporal's own workers would hash the executable.

	claim, err := claimDirectory(dir)
	if err != nil || claim == nil {
		return err
	}
	server := &daemon{dir: dir, claim: claim, idle: idle, failed: make(chan error, 2)}
	if err := server.start(); err != nil {
		return err
	}
	if err := syscall.Close(home.ReadyFD); err != nil {
		return err
	}
	// Otherwise the first collection would land on the run that is waiting for us.
	time.AfterFunc(settleTime, func() { debug.SetGCPercent(gcPercent) })
	return server.watch()
}

// claimDirectory waits out a predecessor that is ending. It returns nil if another server got
// there first, as one does whose starter was killed while waiting for it.
func claimDirectory(dir home.Dir) (*flock.Flock, error) {
	claim := flock.New(dir.Path("server.lock"))
	for deadline := time.Now().Add(claimTimeout); time.Now().Before(deadline); time.Sleep(home.LockRetry) {
		if locked, err := claim.TryLock(); err != nil || locked {
			return claim, err
		}
		if _, live, err := dir.Read(); err != nil || live {
			return nil, err
		}
	}
	return nil, fmt.Errorf("another process holds %s but does not serve; end it and try again", claim.Path())
}

func (d *daemon) start() error {
	if err := prepareStorage(d.dir); err != nil {
		return err
	}
	last, _, err := d.dir.Read()
	if err != nil {
		return err
	}
	if last.Dir != d.dir {
		// A copy of a project must not take the original's ports or accept its credentials.
		last = home.Record{}
	}
	if d.tls, err = loadIdentity(d.dir, last); err != nil {
		return err
	}
	uiListener, err := listen(last.UIPort)
	if err != nil {
		return err
	}
	d.record = home.Record{
		Dir: d.dir, PID: os.Getpid(), StartedAt: time.Now(),
		Port: reservePort(last.Port), UIPort: portOf(uiListener), UIToken: last.UIToken,
	}
	if d.record.UIPort != last.UIPort {
		// Whoever took the old port may have been sent the old token.
		d.record.UIToken = rand.Text()
	}
	conn, err := grpc.NewClient(home.Address(d.record.Port), grpc.WithTransportCredentials(credentials.NewTLS(d.tls)))
	if err != nil {
		return err
	}
	d.front.Temporal = workflowservice.NewWorkflowServiceClient(conn)
	if err := d.startTemporal(); err != nil {
		return err
	}
	go func() { d.failed <- d.serveUI(uiListener) }()
	d.published, err = d.dir.Publish(d.record)
	return err
}

func loadIdentity(dir home.Dir, last home.Record) (*tls.Config, error) {
	if identity, err := dir.TLS(); err == nil && last.Dir == dir {
		return identity, nil
	}
	if err := dir.NewIdentity(); err != nil {
		return nil, err
	}
	return dir.TLS()
}

// listen takes the preferred port if it is free, and any other if not.
func listen(preferred int) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", home.Address(preferred))
	if errors.Is(err, syscall.EADDRINUSE) && preferred != 0 {
		return listen(0)
	}
	return listener, err
}

func portOf(listener net.Listener) int {
	return listener.Addr().(*net.TCPAddr).Port
}
