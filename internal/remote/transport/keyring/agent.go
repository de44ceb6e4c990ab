package keyring

import (
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const (
	agentListTimeout = 3 * time.Second
	// agentSignTimeout leaves time to touch a security key or confirm a dialog.
	agentSignTimeout = time.Minute
	// maxSignWait is the time that sshd gives a login by default.
	maxSignWait = 2 * time.Minute
	// agentMemory lets a wave of connections share one listing, or one failure to list.
	agentMemory = time.Second
)

// agentClient is the one connection to an agent, made again if the agent restarts.
type agentClient struct {
	socket string

	mu   sync.Mutex
	conn net.Conn

	listing  sync.Mutex
	listedAt time.Time
	keys     []agentKey
	listErr  error
}

func (a *agentClient) list() ([]agentKey, error) {
	a.listing.Lock()
	defer a.listing.Unlock()
	if time.Since(a.listedAt) < agentMemory {
		return a.keys, a.listErr
	}
	var listed []*agent.Key
	request := func(client agent.ExtendedAgent) (err error) {
		listed, err = client.List()
		return err
	}
	if a.listErr = a.call(agentListTimeout, request); a.listErr != nil && !a.listedAt.IsZero() {
		a.listErr = a.call(agentListTimeout, request) // The first call may have met a stale connection.
	}
	a.keys, a.listedAt = nil, time.Now()
	for _, key := range listed {
		if public, err := ssh.ParsePublicKey(key.Blob); err == nil {
			a.keys = append(a.keys, agentKey{agent: a, public: public, comment: key.Comment})
		}
	}
	return a.keys, a.listErr
}

func (a *agentClient) call(timeout time.Duration, request func(agent.ExtendedAgent) error) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn == nil {
		if a.conn, err = net.DialTimeout("unix", a.socket, timeout); err != nil {
			return err
		}
	}
	_ = a.conn.SetDeadline(time.Now().Add(timeout)) // A broken connection fails the request too.
	// Without a Close method, the library starts no reader of its own on the connection.
	if err = request(agent.NewClient(struct{ io.ReadWriter }{a.conn})); err != nil {
		_ = a.conn.Close()
		a.conn = nil
	}
	return err
}

func (a *agentClient) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn != nil {
		_ = a.conn.Close()
		a.conn = nil
	}
}

// agentKey signs through the agent.
type agentKey struct {
	agent   *agentClient
	public  ssh.PublicKey
	comment string
	onSign  func(mayTake time.Duration)
}

func (k agentKey) PublicKey() ssh.PublicKey { return k.public }

func (k agentKey) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return k.SignWithAlgorithm(random, data, "")
}

func (k agentKey) SignWithAlgorithm(_ io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	var flags agent.SignatureFlags
	switch algorithm {
	case ssh.KeyAlgoRSASHA256:
		flags = agent.SignatureFlagRsaSha256
	case ssh.KeyAlgoRSASHA512:
		flags = agent.SignatureFlagRsaSha512
	}
	// The wait for the agent has its own limit, but may begin behind other logins.
	k.onSign(maxSignWait)
	defer k.onSign(0)
	err = k.agent.call(agentSignTimeout, func(client agent.ExtendedAgent) error {
		signature, err = client.SignWithFlags(k.public, data, flags)
		return err
	})
	return signature, err
}
