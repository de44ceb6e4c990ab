package transport

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport/hostkeys"
	"github.com/rivet/rivet/internal/remote/transport/keyring"
	"github.com/rivet/rivet/internal/remote/transport/sshconfig"
)

const (
	defaultConnectTimeout = 10 * time.Second
	maxJumps              = 10
)

// route is everything that decides how a server is reached, trusted and logged in to. Two targets
// share a connection only if their routes are equal, field for field.
type route struct {
	Host, User, Password string
	Port                 int
	Network              string
	Timeout              time.Duration
	Algorithms           algorithms
	Trust                hostkeys.Policy
	Keys                 keyring.Sources
	KeyDigest            []byte

	// Jump or ProxyCommand, when set, carries the connection.
	Jump         *route
	ProxyCommand string
	// IsJump marks a connection that carries tunnels rather than sessions.
	IsJump bool
	// ForwardedAgent is the socket of the agent that the server may use, if any.
	ForwardedAgent string

	// These belong to one session, so they keep no two targets from sharing a connection.
	Environment []sshconfig.Variable `json:"-"`
	Ignored     []string             `json:"-"`
}

func (r *route) address() string { return net.JoinHostPort(r.Host, strconv.Itoa(r.Port)) }

// routeID is a digest of a route, so that the pool's keys hold no password.
type routeID [sha256.Size]byte

func (r *route) id() routeID {
	encoded, _ := json.Marshal(r) // Plain data always encodes, and is only hashed.
	return sha256.Sum256(encoded)
}

// router turns a target's options and the SSH configuration into a route.
type router struct {
	config *sshconfig.Reader
	keys   *keyring.Keyring
}

func (r *router) settings(options target.Options) (*sshconfig.Host, error) {
	query := sshconfig.Query{Host: options.Host, User: options.User, Port: options.Port}
	if !enabled(options.LoadConfig) {
		return r.config.Defaults(query), nil
	}
	return r.config.Resolve(query)
}

func (r *router) routeTo(t *target.Target) (*route, error) {
	found, err := r.resolve(t.Options, 0)
	if err != nil {
		return nil, settingsError(t, err)
	}
	return found, nil
}

func settingsError(t *target.Target, err error) error {
	return connectError(fault.CodeConnect, "The SSH settings for %s cannot be used: %v.", t.Name, err)
}

func (r *router) resolve(options target.Options, jumps int) (*route, error) {
	host, err := r.settings(options)
	if err != nil {
		return nil, err
	}
	found := &route{
		Host: host.Name(), Port: host.Port(), User: host.User(), Password: options.Password,
		Network: network(host), Timeout: connectTimeout(options, host), IsJump: jumps > 0,
		Environment: host.Environment(os.Environ()), Ignored: ignoredIn(host, jumps > 0),
	}
	var algorithmsErr, trustErr, keysErr, agentErr, proxyErr error
	found.Algorithms, algorithmsErr = chooseAlgorithms(options, host)
	found.Trust, trustErr = trustPolicy(options, host)
	found.Keys, keysErr = keySources(options, host)
	found.KeyDigest = r.keys.Digest(found.Keys)
	if !found.IsJump {
		found.ForwardedAgent, agentErr = forwardedAgent(host)
	}

	if chain := cmp.Or(options.ProxyJump, host.Value("proxyjump")); chain != "" {
		found.Jump, proxyErr = r.resolveJump(chain, options, jumps+1)
	} else if !host.Is("proxycommand", "none") {
		found.ProxyCommand, proxyErr = host.ExpandCommand(host.Value("proxycommand"))
	}
	return found, cmp.Or(algorithmsErr, trustErr, keysErr, agentErr, proxyErr)
}

// resolveJump returns the route to the last host of a chain. A jump host has its own entry in the
// SSH configuration. It also gets the target's key and choice of trust, but never its password.
func (r *router) resolveJump(chain string, behind target.Options, jumps int) (*route, error) {
	if strings.EqualFold(chain, "none") {
		return nil, nil
	}
	if jumps > maxJumps {
		return nil, fmt.Errorf("there are more than %d jump hosts, or a loop; give the first one \"ProxyJump none\"", maxJumps)
	}
	comma := strings.LastIndexByte(chain, ',')
	hop, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(chain[comma+1:]), "ssh://"))
	if err != nil || hop.Hostname() == "" || hop.Path != "" {
		return nil, errors.New("proxyjump must be [user@]host[:port], or several of those joined by commas")
	}
	port, _ := strconv.Atoi(hop.Port()) // Digits, or empty for the default.
	return r.resolve(target.Options{
		Host: hop.Hostname(), Port: port, User: hop.User.Username(), ProxyJump: chain[:max(comma, 0)],
		PrivateKey: behind.PrivateKey, KeyData: behind.KeyData, ConnectTimeout: behind.ConnectTimeout,
		HostKeyCheck: behind.HostKeyCheck, AcceptNewHostKey: behind.AcceptNewHostKey,
	}, jumps)
}

// ignoredIn names the settings that would change what ssh does, and that Rivet does not follow.
// Those that stock systems set for every host are left out, as nobody asked for them.
func ignoredIn(host *sshconfig.Host, isJump bool) []string {
	keywords := []string{
		"CanonicalizeHostname", "KnownHostsCommand", "RevokedHostKeys", "VerifyHostKeyDNS", "PKCS11Provider",
		"HostbasedAuthentication", "GSSAPIDelegateCredentials", "BindAddress", "BindInterface", "ProxyUseFdpass",
	}
	if !isJump {
		keywords = append(keywords, "RemoteCommand", "LocalCommand", "LocalForward", "RemoteForward", "DynamicForward", "ForwardX11", "Tunnel")
	}
	return slices.DeleteFunc(keywords, func(keyword string) bool { return host.Is(strings.ToLower(keyword), "", "no", "none", "false") })
}

func network(host *sshconfig.Host) string {
	switch {
	case host.Is("addressfamily", "inet"):
		return "tcp4"
	case host.Is("addressfamily", "inet6"):
		return "tcp6"
	}
	return "tcp"
}

func connectTimeout(options target.Options, host *sshconfig.Host) time.Duration {
	configured, _ := strconv.Atoi(host.Value("connecttimeout")) // "none" leaves the default.
	return cmp.Or(time.Duration(max(0, cmp.Or(options.ConnectTimeout, configured)))*time.Second, defaultConnectTimeout)
}

func trustPolicy(options target.Options, host *sshconfig.Host) (hostkeys.Policy, error) {
	if !enabled(options.HostKeyCheck) {
		return hostkeys.Policy{Mode: hostkeys.Unchecked}, nil
	}
	policy := hostkeys.Policy{
		Host: host.Name(), Port: host.Port(), Pinned: options.HostKeys, HashNames: host.Is("hashknownhosts", "yes", "true"),
	}
	if alias := host.Value("hostkeyalias"); alias != "" {
		policy.Host, policy.Port = strings.ToLower(alias), 22
	}
	if options.AcceptNewHostKey || (options.HostKeyCheck == nil && host.Is("stricthostkeychecking", "accept-new", "no", "off", "false")) {
		policy.Mode = hostkeys.AcceptNew
	}
	var userErr, globalErr error
	policy.UserFiles, userErr = paths(host, "userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2")
	policy.GlobalFiles, globalErr = paths(host, "globalknownhostsfile", "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2")
	return policy, cmp.Or(userErr, globalErr)
}

func keySources(options target.Options, host *sshconfig.Host) (keyring.Sources, error) {
	sources := keyring.Sources{KeyData: options.KeyData, OnlyFiles: host.Is("identitiesonly", "yes", "true")}
	hasOwnKey := options.PrivateKey != "" || options.KeyData != ""
	if !hasOwnKey && host.Is("pubkeyauthentication", "no", "false") {
		return sources, nil
	}
	var filesErr, certificatesErr, agentErr error
	sources.Files, filesErr = paths(host, "identityfile")
	sources.Certificates, certificatesErr = paths(host, "certificatefile")
	if options.PrivateKey != "" {
		sources.Files = slices.Insert(sources.Files, 0, options.PrivateKey)
	}
	// These follow private-key rather than give way to it, as a jump host inherits that key.
	if host.Values("identityfile") == nil {
		directory, _ := host.ExpandPath("~/.ssh") // Holds nothing that could fail.
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"} {
			sources.DefaultFiles = append(sources.DefaultFiles, filepath.Join(directory, name))
		}
	}
	if enabled(options.LoadConfig) {
		sources.Agent, agentErr = agentSocket(host, "identityagent")
	}
	return sources, cmp.Or(filesErr, certificatesErr, agentErr)
}

func forwardedAgent(host *sshconfig.Host) (string, error) {
	switch {
	case host.Is("forwardagent", "", "no", "false"):
		return "", nil
	case host.Is("forwardagent", "yes", "true"):
		return agentSocket(host, "identityagent")
	}
	return agentSocket(host, "forwardagent")
}

func agentSocket(host *sshconfig.Host, keyword string) (string, error) {
	switch setting := host.Value(keyword); {
	case setting == "none":
		return "", nil
	case setting == "" || setting == "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK"), nil
	case strings.HasPrefix(setting, "$") && !strings.HasPrefix(setting, "${"):
		return os.Getenv(setting[1:]), nil
	default:
		return host.ExpandPath(setting)
	}
}

// paths expands the files that a keyword names, or the defaults if it is not set.
func paths(host *sshconfig.Host, keyword string, defaults ...string) ([]string, error) {
	words := host.Values(keyword)
	if words == nil {
		words = defaults
	}
	var expanded []string
	for _, word := range words {
		path, err := host.ExpandPath(word)
		if err != nil {
			return nil, err
		}
		if !strings.EqualFold(word, "none") {
			expanded = append(expanded, path)
		}
	}
	return expanded, nil
}

// enabled reads an option whose default is true.
func enabled(option *bool) bool { return option == nil || *option }
