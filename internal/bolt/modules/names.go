package modules

import (
	"cmp"
	"slices"
	"strings"
)

// ValidContentName reports whether Puppet accepts the name for a class or a plan.
func ValidContentName(name string) bool {
	return !slices.ContainsFunc(strings.Split(name, "::"), func(part string) bool { return !ValidName(part) })
}

// ContentPath is where a module's manifests or plans hold a name, less the file's extension.
func ContentPath(name string) string {
	_, within, _ := strings.Cut(name, "::")
	return cmp.Or(strings.ReplaceAll(within, "::", "/"), "init")
}
