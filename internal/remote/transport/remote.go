package transport

import (
	"cmp"
	"context"
	"errors"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

// remoteCommand is a session on an SSH connection.
type remoteCommand struct {
	*channel
	// ended closes after exitCode is set, or after the channel has gone without one.
	ended    chan struct{}
	exitCode *int
	// gone closes once the server has let go of the channel.
	gone   chan struct{}
	closed chan struct{}
}

func (s *builtinSSH) startSession(ctx context.Context, r *route, command string, tty bool) (*Session, error) {
	opened, err := s.openChannel(ctx, r, channelRequest{kind: "session", timeout: r.Timeout})
	if refused, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, unreachable(r, "the server refused a session (%q); check its MaxSessions", refused.Message)
	} else if errors.Is(err, errOpenTimeout) {
		return nil, timedOut(r, "a session")
	} else if err != nil {
		return nil, err
	}
	opened.conn.sessions.Add(1)
	remote := &remoteCommand{channel: opened, ended: make(chan struct{}), gone: make(chan struct{}), closed: make(chan struct{})}
	go remote.watch()
	if err := remote.exec(ctx, r, command, tty); err != nil {
		s.connections.retire(opened.conn)
		s.abandon(remote)
		return nil, err
	}
	stdin, stdout, stderr := pipeTo(opened), pipeFrom(opened), pipeFrom(opened.Stderr())
	return &Session{
		Stdin: stdin, Stdout: stdout, Stderr: stderr,
		wait: remote.wait,
		release: func() {
			closeAll(stdin, stdout, stderr)
			s.abandon(remote)
		},
	}, nil
}

// abandon closes the channel in the background. sshd holds it until the command exits, so a
// connection with one that lingers is retired rather than left to fill up.
func (s *builtinSSH) abandon(remote *remoteCommand) {
	close(remote.closed)
	go closeAll(remote.channel)
	go func() {
		select {
		case <-remote.gone:
		case <-time.After(exitGrace):
			s.connections.retire(remote.conn)
		}
	}()
	remote.conn.sessions.Add(-1)
	s.connections.release(remote.conn)
}

// exec is never repeated here: once the request is sent, the command may have started.
func (c *remoteCommand) exec(ctx context.Context, r *route, command string, tty bool) error {
	done := make(chan error, 1)
	go func() {
		// Not awaiting these replies saves round trips. Like ssh, go on without what is denied.
		if r.ForwardedAgent != "" {
			_, _ = c.SendRequest("auth-agent-req@openssh.com", false, nil)
		}
		for _, variable := range r.Environment {
			_, _ = c.SendRequest("env", false, ssh.Marshal(variable))
		}
		if tty {
			_, _ = c.SendRequest("pty-req", false, rawTerminal())
		}
		accepted, err := c.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{command}))
		switch {
		case err != nil:
			done <- connectionLost(r)
		case !accepted:
			done <- connectError(fault.CodeExec, "%s refused to run a command for %s. Check that the account may use a shell.", r, r.User)
		default:
			done <- nil
		}
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(r.Timeout):
		return timedOut(r, "the command to start")
	case <-ctx.Done():
		return interrupted(ctx, r)
	}
}

// rawTerminal asks for a terminal that passes every byte unchanged (RFC 4254, sections 6.2 and 8).
func rawTerminal() []byte {
	var modes []byte
	for _, flag := range []byte{
		ssh.ECHO, ssh.ECHONL, ssh.ICANON, ssh.ISIG, ssh.IEXTEN, ssh.OPOST, ssh.ONLCR,
		ssh.ICRNL, ssh.INLCR, ssh.IGNCR, ssh.IXON, ssh.IXOFF, ssh.IXANY, ssh.ISTRIP, ssh.PARMRK, ssh.IMAXBEL,
	} {
		modes = append(modes, flag, 0, 0, 0, 0)
	}
	return ssh.Marshal(struct {
		Term                         string
		Columns, Rows, Width, Height uint32
		Modes                        []byte
	}{Term: "xterm", Columns: 80, Rows: 24, Modes: append(modes, 0)})
}

func (c *remoteCommand) watch() {
	for request := range c.requests {
		if code, ok := exitCodeIn(request); ok && c.exitCode == nil {
			c.exitCode = &code
			close(c.ended)
		}
		_ = request.Reply(false, nil)
	}
	if c.exitCode == nil {
		close(c.ended)
	}
	close(c.gone)
}

func exitCodeIn(request *ssh.Request) (int, bool) {
	switch request.Type {
	case "exit-status":
		var status struct{ Code uint32 }
		err := ssh.Unmarshal(request.Payload, &status)
		return int(status.Code), err == nil
	case "exit-signal":
		var signal struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		err := ssh.Unmarshal(request.Payload, &signal)
		return job.SignalBase + int(cmp.Or(unix.SignalNum("SIG"+signal.Name), syscall.SIGKILL)), err == nil
	}
	return 0, false
}

func (c *remoteCommand) wait() (int, error) {
	if !awaited(c.ended, c.closed) {
		return 0, errSessionClosed()
	}
	if c.exitCode == nil {
		return 0, connectionLost(c.conn.route)
	}
	return *c.exitCode, nil
}
