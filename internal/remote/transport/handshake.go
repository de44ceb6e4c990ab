package transport

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"time"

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
func (p *Pool) connect(ctx context.Context, r *route) (*link, error) {
	began, delay := time.Now(), firstRedialDelay
	attempt := &login{}
	for {
		attempt = &login{route: r, offers: p.keys.Offers(r.Keys), passwordRefused: attempt.passwordRefused}
		established, err := p.connectOnce(ctx, r, attempt)
		if errors.Is(err, errNeedsUnlock) {
			if p.keys.Unlock(ctx, *attempt.toUnlock) != nil {
				return nil, interrupted(ctx, r)
			}
			continue
		}
		turnedAway, ok := errors.AsType[*turnedAwayError](err)
		if !ok {
			return established, err
		}
		patience := p.timing.redial
		if turnedAway.overloaded {
			patience = overloadedTimeouts * r.Timeout
		}
		if time.Since(began) > patience {
			return nil, err
		}
		select {
		case <-time.After(delay/2 + rand.N(delay)):
			delay = min(2*delay, maxRedialDelay)
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (p *Pool) connectOnce(ctx context.Context, r *route, attempt *login) (*link, error) {
	trust, err := p.hostKeys.Load(r.Trust)
	if err != nil {
		return nil, err
	}
	leave, err := p.gates.enter(ctx, r)
	if err != nil {
		return nil, err
	}
	w, err := p.dial(ctx, r)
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
			go rejectChannels(channels)
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, handshakeError(err, w, attempt)
		}
		return established, nil
	case <-time.After(r.Timeout):
		closeAll(w)
		return nil, timedOut(r, "the SSH handshake")
	case <-ctx.Done():
		closeAll(w)
		return nil, interrupted(ctx, r)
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

func rejectChannels(channels <-chan ssh.NewChannel) {
	for channel := range channels {
		_ = channel.Reject(ssh.Prohibited, "not requested")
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
