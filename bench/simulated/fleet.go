// Package simulated serves thousands of targets from one light SSH server.
//
// Each target has its own address and connection, and answers Rivet's journal as a host would.
// Nothing is run: a job's output is made up.
package simulated

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Network holds the targets' addresses. The caller must route it to the loopback device.
const Network = "10.78.0.0/15"

const perSubnet, subnets, firstBlock = 250, 256, 78

// Options describe a fleet. Targets are numbered from zero.
type Options struct {
	Targets int
	// Fails picks the steps that fail, such as "install" or "facts". Nil means none.
	Fails func(target int, step string) bool
	// Message is what a step that fails says.
	Message string
	// Output, if set, is what each step that succeeds prints.
	Output []byte
	// Held keeps jobs running until they are stopped, or until Release.
	Held bool
}

// Fleet is a running server.
type Fleet struct {
	options  Options
	listener net.Listener
	config   *ssh.ServerConfig
	hostKey  ssh.PublicKey
	released chan struct{}

	mutex      sync.Mutex
	operations map[string]*operation
	cached     map[cachedFile]bool
	launches   []Launch
	busy, peak int
}

type cachedFile struct {
	target int
	name   string
}

// Launch is one start of a job.
type Launch struct {
	Target int
	Step   string
}

// Start listens on every address, so it belongs in a network namespace. It admits any key.
func Start(options Options) (*Fleet, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, err
	}
	f := &Fleet{
		options: options, hostKey: signer.PublicKey(), released: make(chan struct{}),
		operations: map[string]*operation{}, cached: map[cachedFile]bool{},
		config: &ssh.ServerConfig{
			PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return &ssh.Permissions{}, nil },
		},
	}
	f.config.AddHostKey(signer)
	if !options.Held {
		f.Release()
	}
	if f.listener, err = net.Listen("tcp4", ":0"); err != nil {
		return nil, err
	}
	go f.accept()
	return f, nil
}

// Close stops listening.
func (f *Fleet) Close() { _ = f.listener.Close() }

// Release lets held jobs end, and all later ones.
func (f *Fleet) Release() { close(f.released) }

// Name is a target's name in the inventory.
func Name(target int) string { return fmt.Sprintf("node%05d.sim.test", target) }

func (f *Fleet) address(target int) string {
	subnet := target / perSubnet
	return fmt.Sprintf("10.%d.%d.%d:%d", firstBlock+subnet/subnets, subnet%subnets, target%perSubnet+1, f.listener.Addr().(*net.TCPAddr).Port)
}

func targetAt(address net.Addr) int {
	octets := netip.MustParseAddrPort(address.String()).Addr().As4()
	return (int(octets[1]-firstBlock)*subnets+int(octets[2]))*perSubnet + int(octets[3]) - 1
}

// Inventory is the `targets` key of an inventory file.
func (f *Fleet) Inventory() string {
	var text strings.Builder
	text.WriteString("targets:\n")
	for target := range f.options.Targets {
		fmt.Fprintf(&text, "  - {name: %s, uri: 'ssh://%s'}\n", Name(target), f.address(target))
	}
	return text.String()
}

// KnownHosts has a line for each target.
func (f *Fleet) KnownHosts() string {
	var text strings.Builder
	for target := range f.options.Targets {
		fmt.Fprintln(&text, knownhosts.Line([]string{f.address(target)}, f.hostKey))
	}
	return text.String()
}

// KnownHost is one line that serves for all targets, as a certificate authority's would.
func (f *Fleet) KnownHost() string {
	return fmt.Sprintf("[10.*]:%d %s", f.listener.Addr().(*net.TCPAddr).Port, ssh.MarshalAuthorizedKey(f.hostKey))
}

// Launches lists the jobs that have started, in order.
func (f *Fleet) Launches() []Launch {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.launches[:len(f.launches):len(f.launches)]
}

// Busy counts the jobs that have started and are not yet collected, now and at the peak.
func (f *Fleet) Busy() (now, peak int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.busy, f.peak
}

func (f *Fleet) accept() {
	for {
		socket, err := f.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			go f.serve(socket)
		}
	}
}

func (f *Fleet) serve(socket net.Conn) {
	defer socket.Close()
	_, channels, requests, err := ssh.NewServerConn(socket, f.config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		go func() {
			for request := range requests {
				_ = request.Reply(request.Type == "exec", nil) // The client sees a broken connection itself.
			}
		}()
		go (&shell{fleet: f, target: targetAt(socket.LocalAddr()), channel: channel}).converse()
	}
}
