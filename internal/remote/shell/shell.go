// Package shell holds a conversation with a POSIX shell on a target, as the login user or the
// run-as user. Scripts and data travel on stdin, so nothing in them shows in a process list.
package shell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport"
)

// answerTimeout bounds one exchange. Keepalives notice a dead network; this notices a login
// script or a disk that hangs.
const answerTimeout = 2 * time.Minute

// preamble gives scripts `say TAG ARGS`, which starts a part, and `must CODE COMMAND...`, which
// turns a command's failure into the error of the exchange. $rv_say defines say in another shell.
const preamble = `exec 2>/dev/null
rv_marker=%s
rv_say="say() { printf '\036%%s %%s\n' $rv_marker \"\$*\"; }"
eval "$rv_say"
must() { say try "$1"; shift; "$@" 2>&1 || { say failed; return 1; }; }
`

// Shell is one open shell. It serves one exchange at a time.
type Shell struct {
	// Escalated says that the shell runs as someone other than the login user.
	Escalated bool
	// Login is how the transport came in.
	Login transport.Login

	name     string
	session  *transport.Session
	stderr   *transcript
	unsent   string
	answered bool
	// posted counts the replies that nobody waits for, and written closes once the last request has left.
	posted  int
	written chan struct{}

	replies chan Reply
	woken   chan struct{}
	ended   chan struct{}
	closed  context.CancelFunc
	// lastWords and readErr are set before ended closes.
	lastWords string
	readErr   error
}

// Open starts a shell on the host, as runAs if that is not empty.
func Open(ctx context.Context, pool *transport.Pool, host *target.Target, runAs string) (*Shell, error) {
	login, err := pool.Login(ctx, host)
	if err != nil {
		return nil, err
	}
	entry := newEntry(host, login, runAs)
	session, err := pool.Start(ctx, host, entry.command())
	if err != nil {
		return nil, err
	}
	s := &Shell{
		Escalated: entry.escalates(),
		Login:     login,
		name:      host.Name,
		session:   session,
		stderr:    record(session.Stderr),
		replies:   make(chan Reply),
		woken:     make(chan struct{}, 1),
		ended:     make(chan struct{}),
	}
	if err := entry.enter(ctx, session, s.stderr); err != nil {
		session.Close()
		return nil, err
	}
	marker := rand.Text()
	s.unsent = fmt.Sprintf(preamble, marker)
	open, closed := context.WithCancel(context.Background())
	s.closed = closed
	go s.read(open, newDecoder(session.Stdout, marker, s.wake))
	return s, nil
}

// Close hangs up. Processes that were detached keep running.
func (s *Shell) Close() {
	s.closed()
	s.session.Close()
}

// Woken receives after a background process on the target ran `say wake`.
func (s *Shell) Woken() <-chan struct{} { return s.woken }

// Define sends script ahead of the next exchange, at no round trip of its own.
func (s *Shell) Define(script string) { s.unsent += script + "\n" }

// Do runs a script and returns what it printed.
func (s *Shell) Do(ctx context.Context, script string) (Reply, error) {
	return s.exchange(ctx, answerTimeout, s.whole(script))
}

// Post runs a script, and does not wait for it. What it prints is dropped.
func (s *Shell) Post(script string) {
	s.posted++
	s.write(s.whole(script))
}

// Settle waits until what was posted has run, or the shell is lost.
func (s *Shell) Settle(ctx context.Context) {
	if s.posted > 0 {
		s.posted--
		_, _ = s.exchange(ctx, answerTimeout, strings.NewReader(""))
	}
}

// whole has the shell read all of a script before it runs any, so a connection that is cut midway runs nothing.
func (s *Shell) whole(script string) io.Reader {
	return s.text("{\n" + script + "\n} </dev/null; say end\n")
}

// Send stores size bytes of content in a file. The path is a shell word, quoted by the caller.
func (s *Shell) Send(ctx context.Context, path string, content io.Reader, size int64) error {
	return s.Feed(ctx, "cat >"+path, content, size)
}

// Feed runs a command with size bytes of content for its input.
func (s *Shell) Feed(ctx context.Context, command string, content io.Reader, size int64) error {
	// A shell reads ahead, so the bytes may leave only once it has the whole command. cat swallows
	// what the command leaves, which must never be read as script.
	script := fmt.Sprintf("rv_feed() { %s; }; say end; head -c %d | { must %s rv_feed; cat >/dev/null; }; say end\n",
		command, size, fault.CodeWrite)
	if _, err := s.exchange(ctx, answerTimeout, s.text(script)); err != nil {
		return err
	}
	const slowestBytesPerSecond = 10 << 10
	patience := answerTimeout + time.Duration(size/slowestBytesPerSecond)*time.Second
	_, err := s.exchange(ctx, patience, &exactReader{source: content, left: size})
	return err
}

func (s *Shell) text(script string) io.Reader {
	script, s.unsent = s.unsent+script, ""
	return strings.NewReader(script)
}

// write sends a request after the earlier ones, and reports a fault in its source.
func (s *Shell) write(request io.Reader) <-chan error {
	unreadable, earlier, written := make(chan error, 1), s.written, make(chan struct{})
	s.written = written
	go func() {
		defer close(written)
		if earlier != nil {
			<-earlier
		}
		// A failed write needs no report: the reader finds the session ended, and knows why.
		if _, err := io.Copy(s.session.Stdin, request); fault.Is(err, fault.File) {
			unreadable <- err
		}
	}()
	return unreadable
}

func (s *Shell) exchange(ctx context.Context, patience time.Duration, request io.Reader) (Reply, error) {
	unreadable := s.write(request)
	timeout := time.NewTimer(patience)
	defer timeout.Stop()

	var err error
	for err == nil {
		select {
		case reply := <-s.replies:
			if s.answered = true; s.posted == 0 {
				return reply, s.failureIn(reply)
			}
			s.posted--
		case <-s.ended:
			err = s.whyEnded()
		case err = <-unreadable:
		case <-timeout.C:
			err = fault.New(fault.Connect, "The shell on %s gave no answer for %s. Check its load, disks and login scripts.",
				s.name, patience).WithCode(fault.CodeExec).Retryable()
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	s.Close()
	return nil, err
}

// failureIn reports the `must` that failed, if one did.
func (s *Shell) failureIn(reply Reply) error {
	for i, part := range reply {
		if part.Tag == "failed" && i > 0 {
			tried := reply[i-1]
			return fault.New(fault.TaskFile, "On %s: %s", s.name, excerpt(string(tried.Body))).WithCode(fault.Code(tried.Args))
		}
	}
	return nil
}

func (s *Shell) read(open context.Context, stream *decoder) {
	defer close(s.ended)
	for {
		reply, err := stream.next()
		if err != nil {
			s.lastWords, s.readErr = excerpt(string(reply[0].Body)), err
			return
		}
		select {
		case s.replies <- reply:
		case <-open.Done():
			s.readErr = open.Err()
			return
		}
	}
}

func (s *Shell) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func (s *Shell) whyEnded() error {
	if !errors.Is(s.readErr, io.EOF) {
		return fault.New(fault.Connect, "Lost the shell on %s: %v", s.name, s.readErr).WithCode(fault.CodeConnect).Retryable()
	}
	code, err := s.session.Wait()
	if err != nil {
		return err
	}
	if s.answered {
		return fault.New(fault.Connect, "The shell on %s ended early, with exit code %d.", s.name, code).
			WithCode(fault.CodeConnect).Retryable()
	}
	return loginFailure(s.name, code, excerpt(s.lastWords+"\n"+s.stderr.final()))
}

// exactReader yields exactly the promised bytes, as the target waits for that many.
type exactReader struct {
	source io.Reader
	left   int64
}

func (r *exactReader) Read(buffer []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.source.Read(buffer[:min(int64(len(buffer)), r.left)])
	r.left -= int64(n)
	if err != nil && r.left > 0 {
		return n, fault.New(fault.File, "A file changed or could not be read while it was being sent: %v", err)
	}
	return n, nil
}

// excerpt bounds a target's own words for use in an error.
func excerpt(text string) string {
	const limit = 1000
	text = strings.TrimSpace(text)
	if len(text) > limit {
		text = "…" + text[len(text)-limit:]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
