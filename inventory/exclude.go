package inventory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
)

const exclusionMark = "!"

// Excluding returns patterns that select the same targets, less those that the exclusions match.
func Excluding(patterns, exclusions []string) []string {
	if len(patterns) == 0 {
		return patterns
	}
	patterns = slices.Clone(patterns)
	for _, exclusion := range exclusions {
		// The tokens stay together, so that HasPassword sees a password that holds a separator.
		if listed := slices.Collect(tokens(exclusion)); len(listed) > 0 {
			patterns = append(patterns, exclusionMark+strings.Join(listed, " "+exclusionMark))
		}
	}
	return patterns
}

// without returns the names in chosen that no exclusion matches.
func (i *Inventory) without(chosen *selection, exclusions []string) ([]string, error) {
	left := newSelection()
	for _, token := range exclusions {
		// Going on would change the very host that a mistyped name was meant to spare.
		if !i.matchKnown(left, token) {
			return nil, fault.New(kindWildcard, "The exclusion %s matches no group, target or alias. "+
				"Mend it or remove it; 'starter inventory show' lists the names.", shown(token))
		}
	}
	return slices.DeleteFunc(chosen.names, func(name string) bool { return left.hosts[i.hosts[name]] }), nil
}

// matchKnown is selectToken without ad hoc targets. It reports whether the token matches any name.
func (i *Inventory) matchKnown(matched *selection, token string) bool {
	if g := i.groups[token]; g != nil {
		matched.addGroup(g)
		return true
	}
	exact := cmp.Or(i.hosts[withoutPassword(token)], i.aliases[token])
	if exact != nil {
		matched.addHost(exact)
	}
	return isGlob(token) && !isIPv6(token) && i.selectGlob(matched, token) || exact != nil
}

func onlyExclusions(first string) error {
	return fault.New(fault.Usage, "The targets only say what to leave out. Say what to leave it out of, as in %s.", shown("all,"+exclusionMark+first))
}
