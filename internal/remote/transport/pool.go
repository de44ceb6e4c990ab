// Package transport starts one command on a target, over SSH or locally, with streaming input
// and output.
package transport

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport/hostkeys"
	"github.com/rivet/rivet/internal/remote/transport/keyring"
	"github.com/rivet/rivet/internal/remote/transport/sshconfig"
)

// Config is what a Pool needs from the program around it.
type Config struct {
	// Prompt asks for a key's passphrase. Nil means that nobody can be asked.
	Prompt func(ctx context.Context, message string) (string, error)
	// MaxIdle is how many unused connections stay open. Zero sizes it from the limit on open files.
	MaxIdle int
	// Warn receives each warning once. It may be nil.
	Warn func(string)
}

// Pool starts commands, and keeps SSH connections for the next ones. It is safe for concurrent use.
type Pool struct {
	account     sshconfig.Account
	timing      timing
	router      router
	keys        *keyring.Keyring
	hostKeys    *hostkeys.Store
	gates       gates
	connections connections
	close       context.CancelFunc
}

type timing struct {
	// tick is the keepalive's unit of silence.
	tick time.Duration
	// stale is how long a cached connection may stay silent when asked for a channel.
	stale time.Duration
	// redial is how long to keep trying a server that hangs up without giving a reason.
	redial time.Duration
}

// NewPool returns a pool with no connections yet.
func NewPool(config Config) *Pool {
	account, keys := currentAccount(), keyring.New(config.Prompt)
	closed, closePool := context.WithCancel(context.Background())
	return &Pool{
		account:  account,
		timing:   timing{tick: 2 * time.Second, stale: 2 * time.Second, redial: 1500 * time.Millisecond},
		router:   router{config: sshconfig.NewReader(account, "/etc/ssh/ssh_config"), keys: keys, warn: onceEach(config.Warn)},
		keys:     keys,
		hostKeys: hostkeys.NewStore(),
		gates:    gates{byServer: map[string]*gate{}},
		connections: connections{
			maxIdle: cmp.Or(config.MaxIdle, defaultMaxIdle()), idleFor: 5 * time.Minute,
			closed: closed, servers: map[routeID]*server{},
		},
		close: closePool,
	}
}

// Close drops every SSH connection, including those in use.
func (p *Pool) Close() {
	p.close()
	p.keys.Close()
}

// Start runs command in a shell on the target. ctx bounds only the connecting and the opening.
// After a transient error the command may, rarely, have started all the same.
func (p *Pool) Start(ctx context.Context, t *target.Target, command string) (*Session, error) {
	if err := checkUsable(t); err != nil {
		return nil, err
	}
	if t.Transport == target.Local {
		return startLocal(command, p.account.Name)
	}
	if t.Options.NativeSSH {
		return startNative(ctx, t, command, p.nativeUser(t.Options))
	}
	r, err := p.router.routeTo(t)
	if err != nil {
		return nil, err
	}
	return p.startSSH(ctx, r, command, t.Options.TTY)
}

// LoginUser names the user that Start would log in as, without connecting.
func (p *Pool) LoginUser(t *target.Target) (string, error) {
	if err := checkUsable(t); err != nil {
		return "", err
	}
	switch {
	case t.Transport == target.Local:
		return p.account.Name, nil
	case t.Options.NativeSSH:
		return p.nativeUser(t.Options), nil
	}
	host, err := p.router.settings(t.Options)
	if err != nil {
		return "", settingsError(t, err)
	}
	return host.User(), nil
}

func checkUsable(t *target.Target) error {
	switch {
	case t.Transport == target.Local:
		return nil
	case t.Transport == target.Remote:
		return fault.New(fault.Unsupported, "%s is a device (the remote transport), so it can run only tasks, through its proxy.", t.Name)
	case t.Transport != target.SSH:
		return fault.New(fault.Unsupported, "%s uses the %s transport. Rivet supports ssh, local and remote.", t.Name, t.Transport)
	case t.Options.LoginShell == "powershell":
		return fault.New(fault.Unsupported, "%s has login-shell: powershell. Rivet needs a POSIX shell on the target.", t.Name)
	case t.Options.Host == "":
		return connectError(fault.CodeConnect, "%s has no host to connect to. Give it a uri, or set host in its ssh config.", t.Name)
	}
	return nil
}

// currentAccount copes with a user whom /etc/passwd does not list, as in containers.
func currentAccount() sshconfig.Account {
	listed, err := user.Current()
	if err != nil {
		listed = &user.User{Username: cmp.Or(os.Getenv("LOGNAME"), strconv.Itoa(os.Getuid())), HomeDir: "/"}
	}
	return sshconfig.Account{Name: listed.Username, Home: cmp.Or(os.Getenv("HOME"), listed.HomeDir)}
}

func onceEach(warn func(string)) func(string) {
	var given sync.Map
	return func(message string) {
		if _, repeated := given.LoadOrStore(message, true); !repeated && warn != nil {
			warn(message)
		}
	}
}
