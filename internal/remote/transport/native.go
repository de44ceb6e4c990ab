package transport

import (
	"cmp"
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport/hostkeys"
	"github.com/rivet/rivet/internal/remote/transport/sshconfig"
)

const (
	nativeFailureExit = 255

	// The ssh command copies terminal modes from its own stdin, which is a pipe here. So the
	// target sets raw mode itself, and says when input is safe to send.
	rawModePrefix = "stty raw -echo; echo rivet-raw'-'mode; "
	rawModeMark   = "rivet-raw-mode\n"
)

var (
	nativeUserSetting    = regexp.MustCompile(`(?m)^user (.+)$`)
	nativeHostKeyFailure = regexp.MustCompile(`Host key verification failed|IDENTIFICATION HAS CHANGED|REVOKED HOST KEY`)
	nativeAuthFailure    = regexp.MustCompile(`Permission denied \(|Too many authentication failures`)
	nativeSetupFailure   = regexp.MustCompile(`(?i)bad configuration option|bad owner or permissions|unable to negotiate|` +
		`usage: ssh|contains invalid characters|can't open user config|bad ssh2|unsupported kex|command-line line`)
)

// nativeArguments is the whole ssh command line. OpenSSH keeps the first value that it sees for
// an option, so those in ssh-command win over ours.
func nativeArguments(options target.Options, pinned []string, command string) []string {
	args := slices.Clone(options.SSHCommand)
	if len(args) == 0 {
		args = []string{"ssh"}
	}
	for _, setting := range append(nativeConnectSettings(options), nativeTrustSettings(options, pinned)...) {
		args = append(args, "-o", setting)
	}
	if options.User != "" {
		args = append(args, "-l", options.User)
	}
	if options.PrivateKey != "" {
		args = append(args, "-i", options.PrivateKey)
	}
	terminal := "-T"
	if options.TTY {
		terminal, command = "-tt", rawModePrefix+command
	}
	return append(args, terminal, "-e", "none", "--", options.Host, command)
}

func nativeConnectSettings(options target.Options) []string {
	settings := []string{
		"LogLevel=ERROR",
		"ConnectTimeout=" + strconv.Itoa(cmp.Or(options.ConnectTimeout, int(defaultConnectTimeout.Seconds()))),
		"ServerAliveInterval=5", "ServerAliveCountMax=3",
	}
	if enabled(options.BatchMode) {
		settings = append(settings, "BatchMode=yes")
	}
	if options.Port != 0 {
		settings = append(settings, "Port="+strconv.Itoa(options.Port))
	}
	if options.ProxyJump != "" {
		settings = append(settings, "ProxyJump="+options.ProxyJump)
	}
	return settings
}

func nativeTrustSettings(options target.Options, pinned []string) []string {
	noFiles := []string{"UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null"}
	switch {
	case !enabled(options.HostKeyCheck):
		return append(noFiles, "StrictHostKeyChecking=no")
	case len(pinned) > 0:
		command := `KnownHostsCommand=/usr/bin/env printf "%%s\\n" "` + strings.Join(pinned, `" "`) + `"`
		return append(noFiles, "StrictHostKeyChecking=yes", command)
	case options.AcceptNewHostKey:
		return []string{"StrictHostKeyChecking=accept-new"}
	case options.HostKeyCheck != nil:
		return []string{"StrictHostKeyChecking=yes"}
	}
	return nil
}

// nativeSSH runs the ssh program for each command.
type nativeSSH struct {
	settings *sshconfig.Reader
	ownUser  string
}

func (nativeSSH) Close() {}

func (n nativeSSH) Login(ctx context.Context, t *target.Target) (Login, error) {
	return sshLogin(t, n.user(ctx, t.Options)), nil
}

func (nativeSSH) Start(ctx context.Context, t *target.Target, command string) (*Session, error) {
	if t.Options.KeyData != "" {
		return nil, fault.New(fault.Validation, "%s uses native-ssh, so its private-key must be a path, not key-data.", t.Name)
	}
	pinned, err := hostkeys.PinnedLines(hostkeys.Policy{Host: t.Options.Host, Port: cmp.Or(t.Options.Port, 22), Pinned: t.Options.HostKeys})
	if err != nil {
		return nil, err
	}
	args := nativeArguments(t.Options, pinned, command)
	cmd := exec.Command(args[0], args[1:]...)
	// Outside batch mode ssh asks its questions on the terminal, so it has to keep it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: enabled(t.Options.BatchMode)}
	p, err := startProcess(cmd)
	if err != nil {
		return nil, spawnError(args[0], err)
	}
	stderr, toCaller := io.Pipe()
	complaints := watchStderr(p.stderr, toCaller)
	session := &Session{
		Stdin: p.stdin, Stdout: p.stdout, Stderr: stderr,
		wait: func() (int, error) {
			code, err := p.wait()
			if code == nativeFailureExit {
				return code, nativeError(t.Name, complaints.text())
			}
			return code, err
		},
		release: func() {
			p.terminate()
			_ = stderr.Close()
		},
	}
	if t.Options.TTY {
		defer context.AfterFunc(ctx, session.Close)()
		session.Stdout, _ = skipPast(p.stdout, rawModeMark) // If ssh ends first, Wait tells why.
	}
	return session, nil
}

// user predicts the login user. Only ssh can say what a custom ssh-command makes of it.
func (n nativeSSH) user(ctx context.Context, options target.Options) string {
	if options.User != "" {
		return options.User
	}
	if len(options.SSHCommand) > 1 && filepath.Base(options.SSHCommand[0]) == "ssh" {
		args := slices.Concat(options.SSHCommand[1:], []string{"-G", "--", options.Host})
		settings, _ := exec.CommandContext(ctx, options.SSHCommand[0], args...).Output() // The real run reports any failure.
		if found := nativeUserSetting.FindSubmatch(settings); found != nil {
			return string(found[1])
		}
	}
	if host, err := n.settings.Resolve(sshconfig.Query{Host: options.Host, Port: options.Port}); err == nil {
		return host.User()
	}
	return n.ownUser
}

func nativeError(name, stderr string) error {
	if stderr == "" {
		stderr = "ssh exited with status 255"
	}
	switch {
	case nativeHostKeyFailure.MatchString(stderr):
		return connectError(fault.CodeHostKey, "Host key verification failed for %s: %s", name, stderr)
	case nativeAuthFailure.MatchString(stderr):
		return connectError(fault.CodeAuth, "Authentication failed for %s: %s", name, stderr)
	}
	failure := connectError(fault.CodeConnect, "Failed to connect to %s: %s", name, stderr)
	failure.Transient = !nativeSetupFailure.MatchString(stderr)
	return failure
}
