package localserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
)

const maxQuotedLog = 2000

// findOrSpawn needs the control lock.
func findOrSpawn(ctx context.Context, dir home.Dir, idle time.Duration) (*Server, error) {
	if server, running, err := find(dir); err != nil || running {
		return server, err
	}
	if err := spawn(ctx, dir, idle); err != nil {
		return nil, err
	}
	if server, running, err := find(dir); err != nil || running {
		return server, err
	}
	return nil, fmt.Errorf("it ended while starting. %s", quoteLog(dir))
}

// spawn returns once the new process serves or has ended.
func spawn(ctx context.Context, dir home.Dir, idle time.Duration) error {
	if slices.Contains(os.Args, home.Flag) {
		return errors.New("this program does not call daemon.RunIfRequested")
	}
	ready, readyEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = ready.Close() }()
	if err := errors.Join(launch(dir, idle, readyEnd), readyEnd.Close()); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = ready.SetReadDeadline(time.Now()) })()
	if _, err := io.Copy(io.Discard, ready); err != nil {
		return fmt.Errorf("it is not ready yet (%w). %s", context.Cause(ctx), quoteLog(dir))
	}
	return nil
}

// sibling names the program that holds the server, if that is not this one.
var sibling string

// ServeFrom names a program in this one's directory that calls daemon.RunIfRequested in its place.
// Call it first thing in main.
func ServeFrom(program string) { sibling = program }

func serverProgram() (string, error) {
	own, err := os.Executable()
	if err != nil || sibling == "" {
		return own, err
	}
	// macOS reports the link that a program was started through.
	if own, err = filepath.EvalSymlinks(own); err != nil {
		return "", err
	}
	program := filepath.Join(filepath.Dir(own), sibling)
	if _, err := exec.LookPath(program); err != nil {
		return "", fmt.Errorf("it is part of %s, which is missing or cannot be run. Keep Rivet's two programs in one directory", program)
	}
	return program, nil
}

func launch(dir home.Dir, idle time.Duration, ready *os.File) error {
	executable, err := serverProgram()
	if err != nil {
		return err
	}
	if err := os.Rename(dir.Log(), dir.OldLog()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	log, err := os.OpenFile(dir.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	command := exec.Command(executable, home.Flag, string(dir), cmp.Or(idle, settings.Defaults().ServerIdle).String())
	command.Dir = string(dir)
	// Nothing of the caller's environment is passed. Collecting garbage would only slow the
	// start, so the server turns it on once it is ready.
	command.Env = []string{"GOGC=off", "GOMEMLIMIT=400MiB"}
	command.Stdout, command.Stderr = log, log
	command.ExtraFiles = []*os.File{ready}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	go func() { _ = command.Wait() }()
	return nil
}

func quoteLog(dir home.Dir) string {
	content, _ := os.ReadFile(dir.Log())
	if len(content) == 0 {
		return fmt.Sprintf("Its log, %s, is empty.", dir.Log())
	}
	tail := content[max(0, len(content)-maxQuotedLog):]
	return fmt.Sprintf("Its log, %s, ends:\n%s", dir.Log(), strings.TrimSpace(strings.ToValidUTF8(string(tail), "")))
}
