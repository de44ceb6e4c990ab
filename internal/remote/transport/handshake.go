package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/crypto/ssh"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport/hostkeys"
)

const (
	firstRedialDelay = 100 * time.Millisecond
	maxRedialDelay   = time.Second
	// overloadedTimeouts is how many connect-timeouts a server that cites MaxStartups is given.
	overloadedTimeouts = 6
)

// link is a connection that has logged in.
type link struct {
	client  ssh.Conn
	wire    *wire
	hostKey ssh.PublicKey
	// setup is how long the handshake took: a measure of how far off and busy the server is.
	setup time.Duration
}

// turnedAwayError is a connection that the server closed without a word of SSH, as sshd does at
// random once too many logins are in progress.
type turnedAwayError struct {
	failure    error
	overloaded bool
}

func (e *turnedAwayError) Error() string { return e.failure.Error() }
func (e *turnedAwayError) Unwrap() error { return e.failure }

// connect logs in to a route's server. A passphrase is asked for between two handshakes, so that
// no deadline, ours or the server's, runs while the user types.
func (s *builtinSSH) connect(ctx context.Context, r *route) (*link, error) {
	began, attempt := time.Now(), &login{}
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstRedialDelay, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: maxRedialDelay}
	established, err := backoff.Retry(ctx, func() (*link, error) {
		attempt = newLogin(r, s.keys, attempt.passwordRefused)
		established, err := s.connectOnce(ctx, r, attempt)
		if errors.Is(err, errNeedsUnlock) {
			return nil, cmp.Or(s.keys.Unlock(ctx, *attempt.toUnlock), backoff.RetryAfter(0))
		}
		if err != nil && time.Since(began) >= s.patienceWith(err, r) {
			err = backoff.Permanent(err)
		}
		return established, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil && ctx.Err() != nil {
		return nil, interrupted(ctx, r)
	}
	return established, err
}

// patienceWith is how long to keep dialling a server that fails in this way.
func (s *builtinSSH) patienceWith(err error, r *route) time.Duration {
	switch turnedAway, ok := errors.AsType[*turnedAwayError](err); {
	case !ok:
		return 0
	case turnedAway.overloaded:
		return overloadedTimeouts * r.Timeout
	}
	return s.timing.redial
}

func (s *builtinSSH) connectOnce(ctx context.Context, r *route, attempt *login) (*link, error) {
	trust, err := s.hostKeys.Load(r.Trust)
	if err != nil {
		return nil, err
	}
	leave, err := s.gates.enter(ctx, r)
	if err != nil {
		return nil, err
	}
	w, err := s.dial(ctx, r)
	if err != nil {
		leave(false)
		return nil, err
	}
	established, err := handshake(ctx, w, trust, attempt)
	if err != nil {
		leave(w.reads.Load() > 0)
		return nil, err
	}
	// sshd confirms a login before it takes it off the count for MaxStartups, but answers no
	// request until it has. The caller need not wait for that.
	done := sync.OnceFunc(func() { leave(true) })
	unanswered := time.AfterFunc(r.Timeout/2, done)
	go func() {
		established.awaitAnswer()
		unanswered.Stop()
		done()
	}()
	return established, nil
}

// awaitAnswer returns when the server has answered a request, or the connection has ended.
func (l *link) awaitAnswer() { _, _, _ = l.client.SendRequest("keepalive@openssh.com", true, nil) }

// handshake runs apart from its caller, because closing the wire does not end a wait for the agent.
func handshake(ctx context.Context, w *wire, trust *hostkeys.Trust, attempt *login) (*link, error) {
	r := attempt.route
	established, began := &link{wire: w}, time.Now()
	config := &ssh.ClientConfig{
		Config:            ssh.Config{Ciphers: r.Algorithms.Ciphers, KeyExchanges: r.Algorithms.KeyExchanges, MACs: r.Algorithms.MACs},
		User:              r.User,
		AuthCallback:      attempt.next,
		HostKeyAlgorithms: trust.Order(r.Algorithms.HostKeys),
		HostKeyCallback:   established.verifier(trust),
	}
	done := make(chan error, 1)
	go func() {
		client, channels, requests, err := ssh.NewClientConn(w, r.address(), config)
		if err == nil {
			established.client, established.setup = client, time.Since(began)
			go ssh.DiscardRequests(requests)
			go answerChannels(channels, r.ForwardedAgent)
		}
		done <- err
	}()
	for deadline := time.NewTimer(r.Timeout); ; {
		select {
		case err := <-done:
			if err != nil {
				return nil, handshakeError(err, w, attempt)
			}
			return established, nil
		case extra := <-attempt.moreTime:
			deadline.Reset(r.Timeout + extra)
		case <-deadline.C:
			closeAll(w)
			if attempt.begun.Load() {
				return nil, unreachable(r, "timed out waiting for the login (connect-timeout sets the limit). %s", strings.TrimSuffix(tryNative, "."))
			}
			return nil, timedOut(r, "the SSH handshake")
		case <-ctx.Done():
			closeAll(w)
			return nil, interrupted(ctx, r)
		}
	}
}

// verifier checks the first key against the trust, and those of later key exchanges against the first.
func (l *link) verifier(trust *hostkeys.Trust) ssh.HostKeyCallback {
	return func(name string, address net.Addr, key ssh.PublicKey) error {
		if l.hostKey != nil {
			return ssh.FixedHostKey(l.hostKey)(name, address, key)
		}
		l.hostKey = key
		return trust.Verify(key)
	}
}

func handshakeError(err error, w *wire, attempt *login) error {
	r := attempt.route
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return connectError(fault.CodeConnect, "Failed to connect to %s: there is no %s algorithm in common. The server offers %q. "+
			"Add one to the target's encryption-, host-key-, kex- or mac-algorithms.", r, mismatch.What, mismatch.RequestedAlgorithms)
	}
	// The library keeps its type for the server's farewell to itself.
	_, farewell, saidFarewell := strings.Cut(err.Error(), "ssh: disconnect, ")
	loggingIn := attempt.allowed != nil
	switch {
	case errors.Is(err, errNeedsUnlock):
		return errNeedsUnlock
	case loggingIn && saidFarewell:
		return attempt.refusal(farewell)
	case loggingIn && (!w.broken.Load() || attempt.passwordSent):
		// After a password, even a dropped connection is final: trying again could lock the account.
		return attempt.refusal("")
	case w.broken.Load() || !bytes.HasPrefix(w.greeting, []byte("SSH-")):
		return droppedError(r, w)
	}
	return unreachable(r, "%v", err)
}

func droppedError(r *route, w *wire) error {
	said := string(bytes.TrimSpace(w.greeting))
	if strings.HasPrefix(said, "SSH-") {
		return unreachable(r, "the connection was closed during the SSH handshake")
	}
	if said == "" && w.complaint != nil {
		said = w.complaint()
	}
	failure := unreachable(r, "the connection was closed before SSH began")
	if said != "" {
		failure = unreachable(r, "the connection was closed before SSH began, with the message %q", said)
	}
	// Newer versions of sshd give the second wording.
	return &turnedAwayError{failure, said == "Exceeded MaxStartups" || said == "Not allowed at this time"}
}
