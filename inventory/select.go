package inventory

import (
	"cmp"
	"iter"
	"strings"
	"unicode"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
)

var adHocOrigin = yamlfile.Elsewhere("target list")

// selection gathers targets in order, each once.
type selection struct {
	names  []string
	hosts  map[*host]bool
	groups map[*group]bool
	globs  map[string]bool
}

func newSelection() *selection {
	return &selection{names: []string{}, hosts: map[*host]bool{}, groups: map[*group]bool{}, globs: map[string]bool{}}
}

func (s *selection) addHost(h *host) {
	if !s.hosts[h] {
		s.hosts[h], h.selected = true, true
		s.names = append(s.names, h.name)
	}
}

func (s *selection) addGroup(g *group) {
	if s.groups[g] {
		return
	}
	s.groups[g] = true
	for _, h := range g.hosts {
		s.addHost(h)
	}
	for _, child := range g.children {
		s.addGroup(child)
	}
}

// Select returns the names of the targets that patterns match, in order and each once. A pattern
// is a list of groups, names, aliases, globs and uris. An unknown uri becomes an ad hoc target.
// What follows a '!' is left out, wherever it stands.
func (i *Inventory) Select(patterns []string) ([]string, error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	chosen, chooses := newSelection(), false
	var exclusions []string
	for _, pattern := range patterns {
		for token := range tokens(pattern) {
			if excluded, found := strings.CutPrefix(token, exclusionMark); found {
				exclusions = append(exclusions, excluded)
				continue
			}
			chooses = true
			if err := i.selectToken(chosen, token); err != nil {
				return nil, err
			}
		}
	}
	// An unset variable in "$GROUP,!db" must not come to mean the whole fleet.
	if !chooses && len(exclusions) > 0 {
		return nil, onlyExclusions(exclusions[0])
	}
	return i.without(chosen, exclusions)
}

func (i *Inventory) selectToken(chosen *selection, token string) error {
	if g := i.groups[token]; g != nil {
		chosen.addGroup(g)
		return nil
	}
	exact := i.hosts[token]
	// A listed IPv6 address is no glob: a long list of them would scan the inventory for each.
	literal := exact != nil && (exact.selected || isIPv6(token))
	if !literal && i.aliases[token] == nil && isGlob(token) {
		if i.selectGlob(chosen, token) {
			return nil
		}
		if exact == nil {
			return noMatch(token)
		}
	}
	h, err := i.findOrAdd(token)
	if err == nil {
		chosen.addHost(h)
	}
	return err
}

// selectGlob reports whether the glob matches any name, even that of an empty group.
func (i *Inventory) selectGlob(chosen *selection, token string) bool {
	if chosen.globs[token] {
		return true
	}
	matches, hit := compileGlob(token), false
	for _, g := range i.groupOrder {
		if matches(g.name) {
			hit = true
			chosen.addGroup(g)
		}
	}
	for _, h := range i.hostOrder {
		if matches(h.name) {
			hit = true
			chosen.addHost(h)
		}
	}
	for _, alias := range i.aliasOrder {
		if matches(alias) {
			hit = true
			chosen.addHost(i.aliases[alias])
		}
	}
	chosen.globs[token] = hit
	return hit
}

func isIPv6(token string) bool {
	uri, err := parseURI(token)
	return err == nil && strings.Contains(uri.host, ":")
}

func noMatch(token string) error {
	remedy := "Run 'starter inventory show' to see the names."
	if isIPv6(token) {
		remedy = "Give an IPv6 address a scheme, as in ssh://[2001:db8::1]."
	}
	return fault.New(kindWildcard, "The pattern %s matches no group, target or alias. %s", shown(token), remedy)
}

// findOrAdd returns the target with this name or alias, or else adds an ad hoc one to "all".
func (i *Inventory) findOrAdd(text string) (*host, error) {
	if h := cmp.Or(i.hosts[text], i.aliases[text]); h != nil {
		return h, nil
	}
	if err := checkAdHoc(text); err != nil {
		return nil, err
	}
	h, err := i.hostNamed(i.root, withoutPassword(text), adHocOrigin)
	if err != nil {
		return nil, err
	}
	if len(h.entries) == 0 {
		h.adHoc, h.unrecorded = true, true
		h.join(entry{group: i.root, uri: h.name})
	}
	if h.name != text && h.typedURI == "" {
		h.typedURI, h.unrecorded = text, true
	}
	return h, nil
}

func checkAdHoc(text string) error {
	if _, err := parseURI(text); err != nil {
		return fault.New(fault.Parse, "Could not use a target, because %v", err)
	}
	return nil
}

func isSeparator(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// tokens splits at whitespace, and at commas outside braces and brackets.
func tokens(pattern string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.FieldsSeq(pattern) {
			start, depth := 0, 0
			for index, char := range []byte(word + ",") {
				switch {
				case char == '{' || char == '[':
					depth++
				case char == '}' || char == ']':
					depth = max(0, depth-1)
				case char == ',' && (depth == 0 || index == len(word)):
					if index > start && !yield(word[start:index]) {
						return
					}
					start = index + 1
				}
			}
		}
	}
}
