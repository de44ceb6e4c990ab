package project

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
)

// warningIDs are those of Bolt's warnings that Rivet has too.
var warningIDs = []string{"unknown_option", "duplicate_target"}

const unsupportedTransport = "Rivet does not have this transport"

// idleOptions says why a transport's option, or all of a transport's, has no effect.
var idleOptions = map[string]string{
	"ssh.copy-command":       "files travel through ssh-command",
	"ssh.disconnect-timeout": "Rivet does not wait for a connection to close",
	"ssh.extensions":         "it is for Windows",
	"local.extensions":       "it is for Windows",
	"winrm":                  unsupportedTransport, "pcp": unsupportedTransport, "choria": unsupportedTransport,
	"lxd": unsupportedTransport, "jail": unsupportedTransport,
}

func noEffect(at *yamlfile.Place, what, reason string) string {
	return fmt.Sprintf("%s: %s has no effect: %s.", at, what, reason)
}

// idleSettings describes those of one file that are accepted, and change nothing.
func idleSettings(settings data.Map, root *yamlfile.Place) (idle []string) {
	if settings["analytics"] != nil {
		idle = append(idle, noEffect(root.Key("analytics"), "analytics", "Rivet sends none"))
	}
	if settings["color"] != nil {
		idle = append(idle, noEffect(root.Key("color"), "color", "starter's output has none, except through the link named bolt"))
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Get[data.Map](settings, "future"))) {
		if name != "script_interpreter" {
			idle = append(idle, noEffect(root.Key("future").Key(name), "future."+name, "Rivet has no such switch"))
		}
	}
	for i, id := range schema.GetStrings(settings, "disable-warnings") {
		if !slices.Contains(warningIDs, id) {
			idle = append(idle, noEffect(root.Key("disable-warnings").Item(i), id+" in disable-warnings", "no warning of Rivet's has that ID"))
		}
	}
	return append(idle, IdleOptions(schema.Get[data.Map](settings, "inventory-config"), root.Key("inventory-config"))...)
}

// IdleOptions describes the options in an inventory's config that are accepted, and change nothing.
func IdleOptions(config data.Map, at *yamlfile.Place) (idle []string) {
	for _, transport := range slices.Sorted(maps.Keys(config)) {
		if reason := idleOptions[transport]; reason != "" {
			idle = append(idle, noEffect(at.Key(transport), transport, reason))
		}
		for _, option := range slices.Sorted(maps.Keys(schema.Get[data.Map](config, transport))) {
			if name := transport + "." + option; idleOptions[name] != "" {
				idle = append(idle, noEffect(at.Key(transport).Key(option), name, idleOptions[name]))
			}
		}
	}
	return idle
}
