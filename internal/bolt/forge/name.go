package forge

import (
	"regexp"
	"strings"
)

// Name is a module's name. Only one module of each Module can be installed, whoever owns it.
type Name struct {
	// Owner is empty for a module that is not on the Forge.
	Owner  string
	Module string
}

var namePattern = regexp.MustCompile(`^(?:([a-zA-Z0-9]+)[-/])?([a-z][a-z0-9_]*)$`)

// ParseName reads OWNER/NAME, OWNER-NAME or NAME.
func ParseName(text string) (name Name, ok bool) {
	match := namePattern.FindStringSubmatch(text)
	if match == nil {
		return name, false
	}
	return Name{Owner: match[1], Module: match[2]}, true
}

func (n Name) String() string { return strings.TrimPrefix(n.Owner+"/"+n.Module, "/") }

// Is ignores the case of the owner, as the Forge does.
func (n Name) Is(other Name) bool { return n.slug() == other.slug() }

func (n Name) slug() string { return strings.ToLower(n.Owner) + "-" + n.Module }
