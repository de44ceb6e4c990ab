package schema

import (
	"maps"
	"slices"
)

// Config describes an inventory's config, which is also a defaults file's inventory-config: the
// key "transport", and a map of options for each of Bolt's transports.
func Config() *Type {
	text, flag, seconds := Of(String), Of(Boolean), &Type{Kind: Integer, Min: 1}
	port := &Type{Kind: Integer, Max: 65535}
	command := &Type{Kind: String | List, Items: text}
	set := &Type{Kind: List, Items: text, Unique: true}

	staging := Fields{"cleanup": flag, "tmpdir": text, "interpreters": {Kind: Map, Others: command}}
	sudo := Fields{"run-as": text, "run-as-command": Strings(), "sudo-executable": text, "sudo-password": text}
	login := Fields{"host": text, "port": port, "user": text, "password": text, "connect-timeout": seconds, "extensions": command}
	container := Fields{"host": text, "shell-command": text, "tty": flag}

	fields := Fields{
		"ssh": Record(staging, sudo, login, Fields{
			"private-key":    {Kind: String | Map, Fields: Fields{"key-data": text}, Required: "key-data"},
			"host-key-check": flag, "host-keys": command, "accept-new-host-key": flag,
			"disconnect-timeout": seconds, "load-config": flag, "proxyjump": text, "tty": flag, "script-dir": text,
			"login-shell":           OneOf("bash", "sh", "zsh", "dash", "ksh", "powershell"),
			"encryption-algorithms": set, "host-key-algorithms": set, "kex-algorithms": set, "mac-algorithms": set,
			"native-ssh": flag, "ssh-command": command, "copy-command": command, "batch-mode": flag,
		}),
		"local":  Record(staging, sudo, Fields{"bundled-ruby": flag, "extensions": command}),
		"remote": {Kind: Map, Fields: Fields{"run-on": text}, Others: Of(Any)},
		"winrm": Record(staging, login, Fields{
			"ssl": flag, "ssl-verify": flag, "cacert": text, "realm": text, "basic-auth-only": flag,
			"file-protocol": OneOf("winrm", "smb"), "smb-port": port,
		}),
		"docker": Record(staging, sudo, container, Fields{"service-url": text}),
		"podman": Record(staging, sudo, container),
		"jail":   Record(staging, sudo, container, Fields{"user": text}),
		"lxd":    Record(staging, sudo, container, Fields{"remote": text}),
		"pcp": Record(Fields{
			"host": text, "cacert": text, "service-url": text, "task-environment": text, "token-file": text,
			"job-poll-interval": seconds, "job-poll-timeout": seconds, "read-timeout": seconds,
		}),
		"choria": Of(Map),
	}
	fields["transport"] = OneOf(slices.Sorted(maps.Keys(fields))...)
	return &Type{Kind: Map, Plugin: true, Fields: fields}
}

// Hooks describes plugin-hooks and an inventory's plugin_hooks.
func Hooks() *Type {
	return &Type{Kind: Map, Plugin: true, Others: Of(Map)}
}

// Record is a map with the fields of all the sets.
func Record(sets ...Fields) *Type {
	fields := Fields{}
	for _, set := range sets {
		maps.Copy(fields, set)
	}
	return &Type{Kind: Map, Fields: fields}
}
