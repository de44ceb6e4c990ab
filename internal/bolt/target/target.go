// Package target describes one resolved host or device.
package target

import (
	"slices"

	"github.com/rivet/rivet/internal/data"
)

// Transport names the way a target is reached.
type Transport string

// The transports that Rivet can use. Bolt's others load, and fail when used.
const (
	SSH    Transport = "ssh"
	Local  Transport = "local"
	Remote Transport = "remote"
	Docker Transport = "docker"
	Podman Transport = "podman"
)

// AgentFeature marks a target that already has Puppet.
const AgentFeature = "puppet-agent"

// Target is an inventory entry with every layer folded in and every plugin resolved. It holds
// secrets, so it is stored sealed. Its JSON form is a storage format.
type Target struct {
	// Name and URI never hold a password.
	Name      string    `json:"name"`
	URI       string    `json:"uri,omitempty"`
	Transport Transport `json:"transport"`

	// Options is config[Transport] with the URI's parts laid over it and paths made absolute.
	Options Options `json:"options"`
	// Remote is a device's connection information, as tasks receive it in _target.
	Remote data.Map `json:"remote,omitempty"`

	Features    []string            `json:"features,omitempty"`
	Facts       data.Map            `json:"facts,omitempty"`
	Vars        data.Map            `json:"vars,omitempty"`
	PluginHooks map[string]data.Map `json:"plugin_hooks,omitempty"`

	// Inherited, if set, holds the groups' vars and facts, which Vars and Facts then lack. See Whole.
	Inherited *Layer `json:"inherited,omitempty"`
	// SecretsDigest stands in for Secrets and Options.KeyData in the store, if they are large.
	SecretsDigest string `json:"secrets_digest,omitempty"`
	// Secrets are the strings in Facts, Vars and Remote that came from a secret plugin.
	Secrets []string `json:"secrets,omitempty"`
}

// HasFeature reports whether the inventory gives the target a feature.
func (t *Target) HasFeature(name string) bool { return slices.Contains(t.Features, name) }

// IsDevice reports whether the target is reached through a proxy.
func (t *Target) IsDevice() bool { return t.Transport == Remote }

// IsAtHome reports whether the target is the worker's own machine, or a container on it.
func (t *Target) IsAtHome() bool {
	return t.Transport == Local || t.Transport == Podman || t.Transport == Docker && t.Options.ServiceURL == ""
}
