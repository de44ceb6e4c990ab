package inventory

import (
	"context"
	"encoding/json"
	"maps"
	"strings"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
)

const redacted = "[REDACTED]"

// Detail is a target as `inventory show --detail` prints it. No field but URI is ever null.
type Detail struct {
	Name        string              `json:"name"`
	URI         *string             `json:"uri"`
	Alias       []string            `json:"alias"`
	Config      data.Map            `json:"config"`
	Vars        data.Map            `json:"vars"`
	Features    []string            `json:"features"`
	Facts       data.Map            `json:"facts"`
	PluginHooks map[string]data.Map `json:"plugin_hooks"`
	// Groups runs from the group whose data wins to "all".
	Groups []string `json:"groups"`
}

// Detail resolves a target as Target does, and describes it without its config's secrets.
func (i *Inventory) Detail(ctx context.Context, name string) (Detail, error) {
	r, err := i.resolveTarget(ctx, name)
	if err != nil {
		return Detail{}, err
	}
	options := defaultOptions(r.transport)
	maps.Copy(options, r.options)
	detail := Detail{
		Name:        r.name,
		Alias:       append([]string{}, r.aliases...),
		Config:      data.Map{"transport": string(r.transport), string(r.transport): redact("", options)},
		Vars:        data.DeepMerge(r.vars, nil),
		Features:    append([]string{}, r.features...),
		Facts:       data.DeepMerge(r.facts, nil),
		PluginHooks: r.pluginHooks(),
	}
	if uri := r.uri.safe; uri != "" {
		detail.URI = &uri
	}
	for _, g := range r.lineage {
		detail.Groups = append(detail.Groups, g.name)
	}
	return detail, nil
}

// defaultOptions are the defaults that Bolt shows. The transports apply them by themselves.
func defaultOptions(transport target.Transport) data.Map {
	switch transport {
	case target.SSH:
		return data.Map{
			"batch-mode": true, "cleanup": true, "connect-timeout": json.Number("10"), "disconnect-timeout": json.Number("5"),
			"load-config": true, "login-shell": "bash", "tty": false,
		}
	case target.Local:
		return data.Map{"bundled-ruby": true, "cleanup": true}
	case target.Remote:
		return data.Map{"run-on": localhost}
	case "winrm":
		return data.Map{
			"basic-auth-only": false, "cleanup": true, "connect-timeout": json.Number("10"),
			"file-protocol": "winrm", "ssl": true, "ssl-verify": true,
		}
	case target.Docker, target.Podman, "jail", "lxd":
		return data.Map{"cleanup": true}
	}
	return data.Map{}
}

// redact returns a copy of the option named key, without secrets.
func redact(key string, value any) any {
	if key == "password" || key == "sudo-password" || key == "key-data" {
		return redacted
	}
	switch value := value.(type) {
	case string:
		if key == "proxyjump" || key == "run-on" || strings.Contains(value, "://") {
			return withoutPasswords(value)
		}
	case []any:
		safe := make([]any, len(value))
		for index, item := range value {
			safe[index] = redact(key, item)
		}
		return safe
	case data.Map:
		safe := make(data.Map, len(value))
		for key, inner := range value {
			safe[key] = redact(key, inner)
		}
		return safe
	}
	return value
}

// withoutPasswords handles a chain of jump hosts as well as one uri.
func withoutPasswords(chain string) string {
	hops := strings.Split(chain, ",")
	for index, hop := range hops {
		if _, err := parseURI(strings.TrimSpace(hop)); err != nil {
			return withoutPassword(chain) // the comma may be part of a password
		}
		hops[index] = withoutPassword(hop)
	}
	return strings.Join(hops, ",")
}
