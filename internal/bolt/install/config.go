package install

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// Config is what an Installer needs from a project.
type Config struct {
	ProjectDir string
	// Settings is `module-install`, and Resolve replaces a `_plugin` reference in it.
	Settings data.Map
	Resolve  func(context.Context, any) (any, error)
	// CacheDir keeps downloads and git repositories, and may be shared.
	CacheDir string
	// Progress and Warn may be nil.
	Progress func(string)
	Warn     yamlfile.Warn
}

// New checks the settings. Close the Installer afterwards.
func New(ctx context.Context, config Config) (*Installer, error) {
	settings := schema.Get[data.Map](config.Settings, "forge")
	base, badBase := readURL(settings, "forge.baseurl", "http", "https")
	forgeProxy, badForgeProxy := readURL(settings, "forge.proxy", "http", "https", "socks5", "socks5h")
	proxy, badProxy := readURL(config.Settings, "proxy", "http", "https", "socks5", "socks5h")
	if err := cmp.Or(badBase, badForgeProxy, badProxy); err != nil {
		return nil, err
	}
	source := forge.Config{URL: base, Proxy: cmp.Or(forgeProxy, proxy), CacheDir: filepath.Join(config.CacheDir, "forge")}
	if token := settings["authorization_token"]; token != nil {
		if base == nil {
			return nil, fault.New(fault.Validation, "module-install.forge has an authorization_token and no baseurl. Add the URL of the Forge that the token is for.")
		}
		source.Token = func() (string, error) { return readToken(config.Resolve(ctx, token)) }
	}
	var turn sync.Mutex
	warn := config.Warn
	config.Warn = func(message string) {
		turn.Lock()
		defer turn.Unlock()
		warn.Printf("%s", message)
	}
	return &Installer{Config: config, forge: forge.New(source), gitProxy: proxy, exchange: exchange}, nil
}

// Close ends the connections that are being kept.
func (i *Installer) Close() { i.forge.Close() }

// readURL never quotes the value, which may hold a password.
func readURL(settings data.Map, path string, schemes ...string) (*url.URL, error) {
	text := strings.TrimSpace(schema.Get[string](settings, strings.TrimPrefix(path, "forge.")))
	if text == "" {
		return nil, nil
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || !slices.Contains(schemes, address.Scheme) {
		return nil, fault.New(fault.Validation, "module-install.%s must be a URL, such as https://HOST:PORT.", path)
	}
	return address, nil
}

func readToken(value any, err error) (string, error) {
	token, isText := value.(string)
	switch {
	case fault.Is(err, fault.UnknownPlugin):
		return "", fault.New(fault.UnknownPlugin, "module-install.forge.authorization_token comes from a plugin that is not installed, "+
			"and cannot be without the token. Take it from env_var, prompt or pkcs7 for the first install.")
	case err == nil && (!isText || strings.ContainsAny(strings.TrimSpace(token), "\r\n")):
		return "", fault.New(fault.Validation, "module-install.forge.authorization_token must be one line of text.")
	}
	return token, err
}
