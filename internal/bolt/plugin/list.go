package plugin

import (
	"github.com/rivet/rivet/internal/fault"
)

// Offers holds, for each hook, the plugins that serve it and what each says of itself.
type Offers map[string]map[string]string

func builtinOffers() Offers {
	return Offers{
		"puppet_library": {
			"openvox_bootstrap": "Install OpenVox's agent",
			"package":           "Install the distribution's agent",
			"puppet_agent":      "Install Puppet's agent",
			"task":              "Install the agent with a task",
		},
		"resolve_reference": {
			"env_var":   "Read an environment variable",
			PKCS7:       "Decrypt a value",
			"prompt":    "Ask for a secret on the terminal",
			"puppetdb":  "Find targets with a PuppetDB query",
			"task":      "Take the value that a task prints",
			"terraform": "Find targets in a Terraform state",
			"yaml":      "Read a YAML file",
		},
		createKeysHook: {PKCS7: "Make an RSA key pair"},
		decryptHook:    {PKCS7: "Decrypt a value with the private key"},
		encryptHook:    {PKCS7: "Encrypt a value for the public key"},
	}
}

// List gives the built-in plugins and those of the modules. A hook that cannot be loaded is left
// out, with a warning.
func (r *Resolver) List() Offers {
	offers := builtinOffers()
	for _, module := range r.config.Modules.Installed().All() {
		for hook, plugins := range offers {
			switch found, err := r.HookTask(module.Name, hook); {
			case err == nil:
				plugins[module.Name] = found.Metadata.Description
			case !fault.Is(err, fault.UnknownPlugin) && !fault.Is(err, fault.UnsupportedHook):
				r.config.Warn(err.Error())
			}
		}
	}
	return offers
}
