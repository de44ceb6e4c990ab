package target

import "github.com/rivet/rivet/internal/data"

// View is all that a plan's Target shows, secrets included, under the names of its members. What
// is undef there is left out of the JSON; no list or map is ever null. The maps are shared with
// the inventory, so they must not be changed.
type View struct {
	// Name, SafeName and URI never hold a password.
	Name     string   `json:"name"`
	SafeName string   `json:"safe_name"`
	URI      string   `json:"uri,omitempty"`
	Aliases  []string `json:"target_alias"`

	Host     string `json:"host,omitempty"`
	Port     int    `json:"port,omitempty"`
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty"`
	// Protocol is the transport, or the scheme of a device's URI.
	Protocol  string    `json:"protocol,omitempty"`
	Transport Transport `json:"transport"`

	// Config is what the inventory gives the target, as written.
	Config data.Map `json:"config"`
	// TransportConfig is the transport's section, over the flags and the defaults.
	TransportConfig data.Map `json:"transport_config"`

	Vars        data.Map            `json:"vars"`
	Facts       data.Map            `json:"facts"`
	Features    []string            `json:"features"`
	PluginHooks map[string]data.Map `json:"plugin_hooks"`
}
