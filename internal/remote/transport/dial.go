package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport/sshconfig"
)

// dial opens the byte stream to a route's server.
func (s *builtinSSH) dial(ctx context.Context, r *route) (*wire, error) {
	switch {
	case r.Jump != nil:
		return s.dialThroughJump(ctx, r)
	case r.ProxyCommand != "":
		return dialThroughCommand(r)
	}
	dialer := net.Dialer{Timeout: r.Timeout}
	socket, err := dialer.DialContext(ctx, r.Network, r.address())
	if err != nil {
		return nil, dialError(r, err)
	}
	return &wire{stream: promptlyAcknowledged(socket), hangUp: func() { _ = socket.Close() }}, nil
}

func dialError(r *route, err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return unreachable(r, "the name could not be resolved (%s)", lookup.Err)
	}
	if address, ok := errors.AsType[*net.AddrError](err); ok {
		return connectError(fault.CodeConnect, "Failed to connect to %s: %s.", r.address(), address.Err)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return unreachable(r, "%v", errno)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return timedOut(r, "an answer")
	}
	return unreachable(r, "%v", err)
}

func (s *builtinSSH) dialThroughJump(ctx context.Context, r *route) (*wire, error) {
	// RFC 4254, section 7.2.
	destination := ssh.Marshal(struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}{r.Host, uint32(r.Port), "127.0.0.1", 65535})

	tunnel, err := s.openChannel(ctx, r.Jump, channelRequest{"direct-tcpip", destination, r.Timeout})
	if refused, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		if refused.Reason == ssh.Prohibited {
			return nil, connectError(fault.CodeConnect, "The jump host %s does not allow forwarding to %s. Check its AllowTcpForwarding and PermitOpen.",
				r.Jump.address(), r.address())
		}
		return nil, unreachable(r, "the jump host reports %q", refused.Message)
	} else if errors.Is(err, errOpenTimeout) {
		return nil, timedOut(r, "an answer")
	} else if err != nil {
		failure := fault.From(err)
		failure.Msg = "Could not use the jump host for " + r.address() + ". " + failure.Msg
		if !strings.Contains(failure.Msg, tryNative) {
			failure.Msg += " " + tryNative
		}
		return nil, failure
	}
	go ssh.DiscardRequests(tunnel.requests)
	reader, writer := pipeFrom(tunnel), pipeTo(tunnel)
	return &wire{stream: duplex{reader, writer}, hangUp: func() {
		closeAll(reader, writer)
		go func() { _ = tunnel.Close() }()
		s.connections.release(tunnel.conn)
	}}, nil
}

func dialThroughCommand(r *route) (*wire, error) {
	cmd := exec.Command(sshconfig.Shell(), "-c", "exec "+r.ProxyCommand)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	proxy, err := startProcess(cmd)
	if err != nil {
		return nil, spawnError("ProxyCommand", err)
	}
	stderr := watchStderr(proxy.stderr, nil)
	return &wire{stream: duplex{proxy.stdout, proxy.stdin}, complaint: stderr.text, hangUp: func() {
		closeAll(proxy.stdin, proxy.stdout)
		go func() {
			stderr.awaitEnd()
			proxy.terminate()
		}()
	}}, nil
}

func closeAll(closers ...io.Closer) {
	for _, closer := range closers {
		_ = closer.Close()
	}
}
