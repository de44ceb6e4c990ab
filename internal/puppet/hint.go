package puppet

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/rivet/rivet/internal/bolt/modules"
)

// coreModules has stdlib's types, and those that left Puppet in version 6. Its makers' packages and Bolt bundle
// their modules, and distributions' packages do not.
var coreModules = map[string]string{
	"augeas": "augeas_core", "cron": "cron_core", "host": "host_core", "mount": "mount_core",
	"scheduled_task": "scheduled_task", "selboolean": "selinux_core", "selmodule": "selinux_core",
	"ssh_authorized_key": "sshkeys_core", "sshkey": "sshkeys_core", "yumrepo": "yumrepo_core",
	"zfs": "zfs_core", "zpool": "zfs_core", "zone": "zone_core",
	"anchor": "stdlib", "file_line": "stdlib",
}

var unknownName = regexp.MustCompile(`Unknown (?:resource type|function): '([\w:]+)'|Resource type not found: ([\w:]+)|` +
	`Resource type '([\w:]+)' was not found|references an unresolved type '([\w:]+)'|` +
	`(?:Could not find (?:declared )?class |Could not find a plan named ')([\w:]+)`)

// missingModule names the module of what a message of Puppet's does not know, if that can be told.
func missingModule(message string) string {
	match := unknownName.FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	name := strings.TrimPrefix(strings.ToLower(cmp.Or(match[1:]...)), "::")
	if module, _, qualified := strings.Cut(name, "::"); qualified || match[5] != "" {
		return module
	}
	return coreModules[name]
}

// planFunction matches the functions that a plan has and a manifest lacks.
var planFunction = regexp.MustCompile(`Unknown function: '(run_(command|container|plan|script|task|task_with)|(up|down)load_file|write_file|` +
	`apply_prep|wait(_until_available)?|background|parallelize|catch_errors|fail_plan|get_targets?|[gs]et_resources|add_facts|` +
	`(add_to|remove_from)_group|set_(config|feature|var)|resolve_references|puppetdb_command|without_default_logging|prompt(::menu)?|` +
	`out::(message|verbose)|log::(trace|debug|info|warn|error|fatal))'`)

// compileHint continues a compile's error.
func compileHint(message string, found *modules.Set) string {
	if match := planFunction.FindStringSubmatch(message); match != nil {
		return "\nOnly a plan can call " + match[1] + ", and only outside its apply blocks."
	}
	return ModuleHint(message, found)
}

// ModuleHint continues an error about an unknown name, if a module that is not installed may define it.
func ModuleHint(message string, found *modules.Set) (hint string) {
	if module := missingModule(message); module != "" {
		hint = found.Advice(module)
	} else if strings.Contains(message, "Unknown function: ") {
		if hint = found.Advice("stdlib"); hint != "" {
			hint = "It may be one of stdlib's. " + hint
		}
	}
	if hint == "" {
		return ""
	}
	return "\n" + hint
}

// applyHint continues a target's refusal of a catalog that compiled, so the worker has the module.
func applyHint(message string) string {
	module := missingModule(message)
	if module == "" {
		return ""
	}
	return "\nThe target lacks the module " + module + ". Put it in the project's modules directory, as one that came with " +
		"Bolt or Puppet is not sent, and name it in any --required-modules."
}
