package puppetdb

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/homedir"
	"github.com/rivet/rivet/internal/textfile"
)

const (
	defaultPort    = "8081"
	defaultSeconds = 60
	defaultToken   = "~/.puppetlabs/token" //nolint:gosec // It is only where a token may be.
	userFallback   = "~/.puppetlabs/client-tools/puppetdb.conf"
	systemFallback = "/etc/puppetlabs/client-tools/puppetdb.conf"
)

// Config describes one instance.
type Config struct {
	// Instance is its key under puppetdb-instances, or empty for the project's own puppetdb.
	Instance string
	// Settings hold no plugin's reference. Their paths are relative to ProjectDir.
	Settings   data.Map
	ProjectDir string
	Warn       yamlfile.Warn
}

func settingsType() *schema.Type {
	text, seconds := schema.Of(schema.String), &schema.Type{Kind: schema.Integer, Min: 1}
	return schema.Record(schema.Fields{
		"server_urls": {Kind: schema.String | schema.List, Items: text},
		"cacert":      text, "cert": text, "key": text, "token": text,
		"headers":         {Kind: schema.Map, Others: text},
		"connect_timeout": seconds, "read_timeout": seconds,
	})
}

// place names the settings in messages.
func (c Config) place() *yamlfile.Place {
	root := yamlfile.Elsewhere("PuppetDB's settings")
	if c.Instance == "" {
		return root.Key("puppetdb")
	}
	return root.Key("puppetdb-instances").Key(c.Instance)
}

// complete checks the settings, and lays those of the unnamed instance over the client tools' file.
func (c Config) complete() (Config, error) {
	if err := (schema.Checker{Unknown: c.Warn}).Check(c.Settings, settingsType(), c.place()); err != nil || c.Instance != "" {
		return c, err
	}
	for _, path := range []string{homedir.Expand("/", userFallback), systemFallback} {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		settings, err := readFallback(path)
		if err != nil {
			c.Warn.Printf("The PuppetDB settings in %s are ignored. %v", path, err)
			break
		}
		maps.Copy(settings, c.Settings)
		c.Settings = settings
		break
	}
	return c, nil
}

func readFallback(path string) (data.Map, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var file struct {
		PuppetDB data.Map `json:"puppetdb"`
	}
	if err := data.Parse(text, &file); err != nil {
		return nil, failure("It must be a JSON object, but %s.", data.Explain(string(text), err))
	}
	// Other tools keep keys of their own there.
	return data.DeepMerge(nil, file.PuppetDB), schema.Checker{}.Check(file.PuppetDB, settingsType(), yamlfile.Elsewhere(path).Key("puppetdb"))
}

func (c Config) invalid(key, problem string) error {
	return failure("The setting %s %s", c.place().Key(key).Path(), problem)
}

func (c Config) timeout(key string) time.Duration {
	return time.Duration(cmp.Or(schema.GetInt(c.Settings, key), defaultSeconds)) * time.Second
}

func (c Config) serverURLs() (servers []*url.URL, err error) {
	for _, text := range schema.GetStrings(c.Settings, "server_urls") {
		server, err := url.Parse(text)
		if err != nil || server.Hostname() == "" || (server.Scheme != "https" && server.Scheme != "http") {
			// The text may hold a password.
			return nil, c.invalid("server_urls", "holds something other than a URL such as https://puppetdb.example.com:8081.")
		}
		server.Host = net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), defaultPort))
		servers = append(servers, server)
	}
	if servers == nil {
		return nil, c.invalid("server_urls", "is missing. Give PuppetDB's address there, in bolt-project.yaml or bolt-defaults.yaml.")
	}
	return servers, nil
}

// file reads the file that a setting names. It returns nil if the setting is unset.
func (c Config) file(key string) ([]byte, error) {
	path := schema.Get[string](c.Settings, key)
	if path == "" {
		return nil, nil
	}
	text, err := textfile.Read(homedir.Expand(c.ProjectDir, path))
	if err != nil && (key == "token" || key == "key") {
		// The secret itself is easily given in place of its path.
		return nil, c.invalid(key, "must be the path of a text file that this user can read, and is not.")
	} else if err != nil {
		return nil, c.invalid(key, "names a file that cannot be used. "+err.Error())
	}
	return text, nil
}

// token is empty beside a client certificate, or if the setting is null.
func (c Config) token() (string, error) {
	if c.Settings["cert"] != nil {
		return "", nil
	}
	text, err := c.file("token")
	if _, set := c.Settings["token"]; !set {
		path := homedir.Expand("/", defaultToken)
		if _, absent := os.Stat(path); !errors.Is(absent, fs.ErrNotExist) {
			text, err = textfile.Read(path)
		}
	}
	return strings.TrimSpace(string(text)), err
}

// credentials are the headers that say who is asking.
func (c Config) credentials() (http.Header, error) {
	header := http.Header{}
	token, err := c.token()
	if token != "" {
		header.Set("X-Authentication", token)
	}
	for name, value := range schema.Get[data.Map](c.Settings, "headers") {
		if text, _ := value.(string); text != "" {
			header.Set(name, strings.TrimSpace(text))
		}
	}
	return header, err
}
