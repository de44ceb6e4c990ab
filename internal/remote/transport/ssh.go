package transport

import (
	"cmp"
	"context"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport/hostkeys"
	"github.com/rivet/rivet/internal/remote/transport/keyring"
	"github.com/rivet/rivet/internal/remote/transport/sshconfig"
)

// eitherSSH is the ssh transport, which gives each target the client that its options ask for.
type eitherSSH struct {
	builtin *builtinSSH
	native  nativeSSH
}

func newSSH(config Config, account sshconfig.Account, systemConfig string) eitherSSH {
	settings := sshconfig.NewReader(account, systemConfig)
	return eitherSSH{builtin: newBuiltinSSH(config, settings), native: nativeSSH{settings: settings, ownUser: account.Name}}
}

func (e eitherSSH) clientFor(t *target.Target) (transport, error) {
	switch {
	case t.Options.LoginShell == "powershell":
		return nil, fault.New(fault.Unsupported, "%s has login-shell: powershell. Rivet needs a POSIX shell on the target.", t.Name)
	case t.Options.Host == "":
		return nil, connectError(fault.CodeConnect, "%s has no host to connect to. Give it a uri, or set host in its ssh config.", t.Name)
	case t.Options.NativeSSH:
		return e.native, nil
	}
	return e.builtin, nil
}

func (e eitherSSH) Login(ctx context.Context, t *target.Target) (Login, error) {
	client, err := e.clientFor(t)
	if err != nil {
		return Login{}, err
	}
	return client.Login(ctx, t)
}

func (e eitherSSH) Start(ctx context.Context, t *target.Target, command string) (*Session, error) {
	client, err := e.clientFor(t)
	if err != nil {
		return nil, err
	}
	return client.Start(ctx, t, command)
}

func (e eitherSSH) Close() { e.builtin.Close() }

func sshLogin(t *target.Target, user string) Login {
	return Login{User: user, AtHome: true, Terminal: t.Options.TTY}
}

// builtinSSH is Rivet's own client. It keeps connections for the next commands.
type builtinSSH struct {
	timing      timing
	router      router
	keys        *keyring.Keyring
	hostKeys    *hostkeys.Store
	gates       gates
	connections connections
	warn        func(ctx context.Context, message string)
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

func newBuiltinSSH(config Config, settings *sshconfig.Reader) *builtinSSH {
	keys := keyring.New(config.Prompt)
	closed, closeAll := context.WithCancel(context.Background())
	return &builtinSSH{
		timing:   timing{tick: 2 * time.Second, stale: 2 * time.Second, redial: 1500 * time.Millisecond},
		router:   router{config: settings, keys: keys},
		keys:     keys,
		hostKeys: hostkeys.NewStore(),
		gates:    gates{byServer: map[string]*gate{}},
		connections: connections{
			maxIdle: cmp.Or(config.MaxIdle, defaultMaxIdle()), idleFor: 5 * time.Minute,
			closed: closed, servers: map[routeID]*server{},
		},
		warn:  config.Warn,
		close: closeAll,
	}
}

func (s *builtinSSH) Login(_ context.Context, t *target.Target) (Login, error) {
	host, err := s.router.settings(t.Options)
	if err != nil {
		return Login{}, settingsError(t, err)
	}
	return sshLogin(t, host.User()), nil
}

func (s *builtinSSH) Start(ctx context.Context, t *target.Target, command string) (*Session, error) {
	r, err := s.router.routeTo(t)
	if err != nil {
		return nil, err
	}
	for hop := r; hop != nil && s.warn != nil; hop = hop.Jump {
		for _, keyword := range hop.Ignored {
			s.warn(ctx, keyword+" in the SSH configuration is ignored. Set native-ssh: true for the targets that need it.")
		}
	}
	return s.startSession(ctx, r, command, t.Options.TTY)
}

func (s *builtinSSH) Close() {
	s.close()
	s.keys.Close()
}
