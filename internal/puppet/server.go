package puppet

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

const (
	// stopGrace is the server's time to remove its directories before it is killed.
	stopGrace = 2 * time.Second

	controllerRemedy = "Catalogs are compiled and plans evaluated where Rivet runs, so install Puppet or OpenVox here: " +
		"'apt-get install puppet-agent' on Debian and Ubuntu, or 'gem install openvox'."
)

// server is the Ruby process that has Puppet loaded, and forks a child for each catalog.
type server struct {
	control *net.UnixConn
	version string
	pid     int
	// running ends when stop is called or the process dies; exited closes when it is gone.
	running context.Context
	cancel  context.CancelFunc
	exited  chan struct{}
}

func startServer(ctx context.Context, config CompilerConfig) (*server, error) {
	return startProgram(ctx, config, launching{name: "catalog compiler", program: compilerProgram()})
}

// launching is a program for this machine.
type launching struct {
	name    string
	program job.File
	env     []string
}

// startProgram tries again, as a failure to start is remembered for a whole run. One that ended
// without a word was most likely killed, which says nothing of the next.
func startProgram(ctx context.Context, config CompilerConfig, what launching) (*server, error) {
	const tries, triesIfSilent = 2, 6
	for try := 1; ; try++ {
		s, err := tryServer(ctx, config, what)
		silent := errors.Is(err, errSilent)
		if silent && try >= triesIfSilent {
			return nil, fault.New(KindApply, "The %s ended before it was ready, %d times. See whether this machine is out of memory.", what.name, try)
		} else if !silent && (try >= tries || !fault.Is(err, KindApply)) {
			return s, err
		}
	}
}

var errSilent = errors.New("it ended without a word")

func tryServer(ctx context.Context, config CompilerConfig, what launching) (*server, error) {
	setup, err := config.setup()
	if err != nil {
		return nil, err
	}
	line, err := data.Encode(setup)
	if err != nil {
		return nil, err
	}
	output, sink, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	s, err := spawn(config, what, sink)
	_ = sink.Close()
	if err != nil {
		return nil, fault.New(KindApply, "Could not start the %s: %v", what.name, err)
	}
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()
	// A process that fails before it has read all of this says why in its output.
	go func() { _, _ = s.control.Write(append(line, '\n')) }()

	found, noise, err := awaitAnswer(bufio.NewReader(output))
	if err == nil && found.Version != "" {
		s.version = found.Version
		return s, nil
	}
	s.stop()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, startFailure(what.name, found, noise)
}

func startFailure(name string, found answer, noise []byte) error {
	if cause, missing := missingPuppet(found, noise); missing {
		return fault.New(KindApply, "Puppet is not available on this machine: %s. %s", cause, controllerRemedy)
	}
	if found.Error != nil {
		return fault.New(KindManifest, "%s", *found.Error)
	}
	if len(noise) == 0 {
		return errSilent
	}
	return fault.New(KindApply, "The %s ended before it was ready%s", name, excerpt(noise))
}

func spawn(config CompilerConfig, what launching, output *os.File) (*server, error) {
	cache, release, err := install(what.program, config.CacheDir)
	if err != nil {
		return nil, err
	}
	control, theirs, err := socketPair()
	if err != nil {
		release()
		return nil, err
	}
	defer theirs.Close()

	s := &server{control: control, exited: make(chan struct{})}
	s.running, s.cancel = context.WithCancel(context.Background())
	argv := launch(what.program, config.Ruby)
	cmd := exec.CommandContext(s.running, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = config.ProjectDir, theirs, output, output
	cmd.Env = slices.Concat(os.Environ(), what.env, []string{job.CacheVariable + "=" + cache})
	if runtime.GOOS == "darwin" {
		// Otherwise macOS aborts a forked Ruby that looks up a host name.
		cmd.Env = append(cmd.Env, "OBJC_DISABLE_INITIALIZE_FORK_SAFETY=YES")
	}
	// Its own session keeps a terminal's Ctrl-C away from it: the run decides when it ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = control.Close, stopGrace
	finish := func() {
		s.cancel()
		_ = control.Close()
		release()
		close(s.exited)
	}
	if err := cmd.Start(); err != nil {
		finish()
		return nil, err
	}
	s.pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // the next request finds a dead server
		finish()
	}()
	return s, nil
}

// install puts the program in the cache directory, or in a temporary one that release removes.
func install(program job.File, cacheDir string) (dir string, release func(), err error) {
	release = func() {}
	if cacheDir == "" {
		if cacheDir, err = os.MkdirTemp("", "rivet-compiler-"); err != nil {
			return "", nil, err
		}
		release = func() { _ = os.RemoveAll(cacheDir) }
	}
	if dir, err = filepath.Abs(cacheDir); err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = putProgram(filepath.Join(dir, program.Path), program.Content)
	}
	if err != nil {
		release()
		return "", nil, err
	}
	return dir, release, nil
}

// putProgram never shows half a file to a compiler that another run is starting.
func putProgram(path string, content []byte) error {
	if present, _ := os.ReadFile(path); bytes.Equal(present, content) {
		return nil // Writing it would wait for the disk.
	}
	return renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

func (s *server) stop() {
	s.cancel()
	<-s.exited
}

// fork returns a socket whose other end a new child of the server holds.
func (s *server) fork() (*net.UnixConn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if _, _, err := s.control.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(theirs.Fd())), nil); err != nil {
		_ = ours.Close()
		return nil, errNoChild
	}
	return ours, nil
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	// macOS cannot make the pair close-on-exec in one step, so no process may start in between.
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("making a socket pair: %w", err)
	}
	file, theirs := os.NewFile(uintptr(pair[0]), "compiler"), os.NewFile(uintptr(pair[1]), "compiler")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

// awaitAnswer reads up to the end of an answer, and also returns the last of what came before it.
func awaitAnswer(reader *bufio.Reader) (found answer, noise []byte, err error) {
	for {
		line, err := reader.ReadBytes('\n')
		if found, ok := findAnswer(line); ok {
			return found, noise, nil
		}
		noise = append(noise, line...)
		if err != nil {
			return answer{}, noise, err
		}
		noise = bytes.Clone(noise[max(0, len(noise)-maxExcerpt):])
	}
}
