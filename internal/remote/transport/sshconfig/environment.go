package sshconfig

import (
	"slices"
	"strings"
)

// Variable is one for the server to set, if its AcceptEnv allows.
type Variable struct{ Name, Value string }

// addSendEnv adds patterns to the list. One that begins with "-" takes those that it fits off.
func (h *Host) addSendEnv(patterns []string) {
	sent := h.values["sendenv"]
	for _, pattern := range patterns {
		if unwanted, removes := strings.CutPrefix(pattern, "-"); removes {
			sent = slices.DeleteFunc(sent, func(earlier string) bool { return fits(earlier, unwanted) })
		} else {
			sent = append(sent, pattern)
		}
	}
	h.values["sendenv"] = sent
}

// Environment returns what SendEnv picks from environ, and then what SetEnv sets.
func (h *Host) Environment(environ []string) (variables []Variable) {
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if slices.ContainsFunc(h.Values("sendenv"), func(pattern string) bool { return fits(name, pattern) }) {
			variables = append(variables, Variable{name, value})
		}
	}
	// The server keeps a name's last value, and ssh its first.
	for _, pair := range slices.Backward(h.Values("setenv")) {
		name, value, _ := strings.Cut(pair, "=")
		variables = append(variables, Variable{name, value})
	}
	return variables
}
