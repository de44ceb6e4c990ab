package shell

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/remote/transport"
)

const (
	passwordPrompt = "[rivet-sudo-password]"
	readyLine      = "rivet-shell-ready\n"
	// announce prints readyLine without containing it, as sudo quotes a command that it refuses.
	announce = `printf 'rivet-shell-%s\n' ready`
	// loggedIn comes before sudo starts. Without it, a failure is the login's.
	loggedIn      = "rivet-logged-in"
	announceLogin = `echo rivet-logged'-'in; `

	entryTimeout = time.Minute
)

// entry is the way from a login to the shell that does the work: through sudo, a terminal, both
// or neither.
type entry struct {
	host  *target.Target
	login transport.Login
	runAs string
}

func newEntry(host *target.Target, login transport.Login, runAs string) entry {
	return entry{host: host, login: login, runAs: cmp.Or(runAs, host.Options.RunAs)}
}

func (e entry) escalates() bool { return e.runAs != "" && e.runAs != e.login.User }

func (e entry) command() string {
	if !e.escalates() && !e.login.Terminal {
		return "exec /bin/sh"
	}
	script := announce + "; exec /bin/sh"
	if e.login.Terminal {
		// A shell that reads a terminal turns interactive, and a cooked terminal alters bytes.
		script = "stty raw -echo; " + announce + "; cat | { /bin/sh; kill -s HUP 0; }"
	}
	var before string
	var words []string
	if e.escalates() {
		before, words = announceLogin, e.escalation()
		if e.login.AtHome {
			script = "cd 2>/dev/null || cd /; " + script
		}
	}
	return before + "exec " + shellquote.ForLogin(append(words, "/bin/sh", "-c", script)...)
}

func (e entry) escalation() []string {
	options := e.host.Options
	if len(options.RunAsCommand) > 0 {
		return append(slices.Clone(options.RunAsCommand), e.runAs)
	}
	return []string{cmp.Or(options.SudoExecutable, "sudo"), "-S", "-H", "-u", e.runAs, "-p", passwordPrompt}
}

// enter waits until the shell reads stdin, answering sudo's prompt at most once.
func (e entry) enter(ctx context.Context, session *transport.Session, stderr *transcript) error {
	if !e.escalates() && !e.login.Terminal {
		return nil
	}
	stdout := newTranscript()
	ready := make(chan error, 1)
	go func() { ready <- copyUntilReady(stdout, session.Stdout) }()
	timeout := time.NewTimer(entryTimeout)
	defer timeout.Stop()

	for answered := 0; ; {
		select {
		case err := <-ready:
			if err == nil {
				return nil
			}
			return e.refusal(session, stdout.text()+stderr.final())
		case <-stdout.grew:
		case <-stderr.grew:
		case <-timeout.C:
			return e.stalled(stdout.text() + stderr.text())
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if prompts := strings.Count(stdout.text()+stderr.text(), passwordPrompt); prompts > answered {
			if err := e.answer(session.Stdin, prompts); err != nil {
				return err
			}
			answered = prompts
		}
	}
}

func (e entry) answer(stdin io.Writer, prompts int) error {
	password := cmp.Or(e.host.Options.SudoPassword, e.host.Options.Password)
	switch {
	case prompts > 1:
		return e.failure(fault.CodeBadPassword, "sudo refused the password. Correct sudo-password.")
	case password == "":
		return e.failure(fault.CodeNoPassword, "sudo wants a password. Set sudo-password, or use --sudo-password-prompt.")
	}
	// A password saved with its line end would otherwise send a second, empty one.
	_, _ = io.WriteString(stdin, strings.TrimRight(password, "\r\n")+"\n") // A broken session shows on stdout.
	return nil
}

// hostsWords takes Rivet's own out of what was said, and reports whether it got as far as sudo.
func hostsWords(said string) (words string, reachedSudo bool) {
	return excerpt(strings.NewReplacer(passwordPrompt, "", loggedIn, "").Replace(said)), strings.Contains(said, loggedIn)
}

func (e entry) stalled(said string) error {
	said, reachedSudo := hostsWords(said)
	if reachedSudo {
		return e.failure(fault.CodeSudoDenied, "no shell started within %s. It may be waiting for input: %s", entryTimeout, said)
	}
	return fault.New(fault.Connect, "The login to %s started no shell within %s. It may be waiting for input: %s",
		e.host.Name, entryTimeout, said).WithCode(fault.CodeExec)
}

// loginFailure explains a login that ended before it had started a shell.
func loginFailure(host string, code int, said string) error {
	why := "The login user needs a working shell."
	if said != "" {
		why = "It said: " + said
	}
	failure := fault.New(fault.Connect, "Could not start /bin/sh on %s (exit code %d). %s", host, code, why)
	// A signal may not come again, and sshd's 254 for /etc/nologin ends when the host has booted.
	if code > job.SignalBase {
		return failure.WithCode(fault.CodeConnect).Retryable()
	}
	return failure.WithCode(fault.CodeExec)
}

func (e entry) refusal(session *transport.Session, said string) error {
	code, err := session.Wait()
	if err != nil {
		return err
	}
	said, reachedSudo := hostsWords(said)
	switch {
	case !reachedSudo:
		return loginFailure(e.host.Name, code, said)
	case strings.Contains(said, "must have a tty"):
		return e.failure(fault.CodeSudoDenied, "sudo requires a terminal. Set `tty: true` for this target. (%s)", said)
	case strings.Contains(said, "incorrect password"):
		return e.failure(fault.CodeBadPassword, "sudo refused the password. Correct sudo-password.")
	}
	return e.failure(fault.CodeSudoDenied, "%s ended with exit code %d. It must be installed, and allow this user to run /bin/sh. (%s)",
		e.escalation()[0], code, said)
}

func (e entry) failure(code fault.Code, format string, args ...any) error {
	err := fault.New(fault.Escalate, format, args...).WithCode(code)
	err.Msg = "User " + e.login.User + " cannot run as " + e.runAs + " on " + e.host.Name + ": " + err.Msg
	return err
}

// copyUntilReady cannot read too far, as the shell says nothing more until it gets a script.
func copyUntilReady(into io.Writer, source io.Reader) error {
	var recent []byte
	buffer := make([]byte, 1024)
	for {
		n, err := source.Read(buffer)
		_, _ = into.Write(buffer[:n])
		recent = append(recent[max(0, len(recent)-len(readyLine)):], buffer[:n]...)
		if bytes.Contains(recent, []byte(strings.TrimSpace(readyLine))) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
