package puppet

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/rivet/rivet/internal/bolt/modules"
)

// coreModules has the types that left Puppet in version 6. Its makers' packages and Bolt bundle
// their modules, and distributions' packages do not.
var coreModules = map[string]string{
	"augeas": "augeas_core", "cron": "cron_core", "host": "host_core", "mount": "mount_core",
	"scheduled_task": "scheduled_task", "selboolean": "selinux_core", "selmodule": "selinux_core",
	"ssh_authorized_key": "sshkeys_core", "sshkey": "sshkeys_core", "yumrepo": "yumrepo_core",
	"zfs": "zfs_core", "zpool": "zfs_core", "zone": "zone_core",
}

var unknownName = regexp.MustCompile(`Unknown (?:resource type|function): '([\w:]+)'|Resource type not found: ([\w:]+)|` +
	`Resource type '([\w:]+)' was not found|Could not find (?:declared )?class ([\w:]+)`)

// missingModule names the module of what a message of Puppet's does not know, if that can be told.
func missingModule(message string) string {
	match := unknownName.FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	name := strings.TrimPrefix(strings.ToLower(cmp.Or(match[1:]...)), "::")
	if module, _, qualified := strings.Cut(name, "::"); qualified || match[4] != "" {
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
	module := missingModule(message)
	if module == "" {
		return ""
	}
	if found != nil {
		if _, present := found.Installed().Get(module); present {
			return ""
		}
	}
	return "\n" + modules.Missing(module)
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
