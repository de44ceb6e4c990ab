package hostkeys

import (
	"iter"
	"slices"
	"strings"
)

// maxUnindexed spares a file that grows a new index for each line.
const maxUnindexed = 1000

// table is the entries of a file, with an index to the first of them.
type table struct {
	entries []entry
	index   index
	// keyTypes are those of all the hosts' own keys.
	keyTypes []string
}

func (t *table) add(e entry) {
	if t.entries = append(t.entries, e); e.marker == markerNone {
		t.keyTypes = including(t.keyTypes, e.keyType)
	}
}

// index never changes, as logins share it. It holds places in the table.
type index struct {
	size   int
	byName map[string][]int
	// unnamed are those with a hash or a pattern, and marked those with a marker.
	unnamed, marked []int
}

func indexOf(entries []entry) index {
	made := index{size: len(entries), byName: map[string][]int{}}
	isPattern := func(name string) bool { return strings.ContainsAny(name, "*?!") }
	for i, e := range entries {
		switch {
		case e.marker != markerNone:
			made.marked = append(made.marked, i)
		case e.hashed != nil || slices.ContainsFunc(e.patterns, isPattern):
			made.unnamed = append(made.unnamed, i)
		default:
			for _, name := range e.patterns {
				made.byName[name] = append(made.byName[name], i)
			}
		}
	}
	return made
}

// candidates yields the entries with the marker that may cover the name.
func (t *table) candidates(marker, name string) iter.Seq[*entry] {
	lists := [][]int{t.index.marked}
	if marker == markerNone {
		lists = [][]int{t.index.byName[name], t.index.unnamed}
	}
	return func(yield func(*entry) bool) {
		goOn := func(i int) bool { return t.entries[i].marker != marker || yield(&t.entries[i]) }
		for _, places := range lists {
			for _, i := range places {
				if !goOn(i) {
					return
				}
			}
		}
		for i := t.index.size; i < len(t.entries); i++ {
			if !goOn(i) {
				return
			}
		}
	}
}

func including(set []string, members ...string) []string {
	for _, member := range members {
		if !slices.Contains(set, member) {
			set = append(slices.Clip(set), member) // An earlier table may share the set.
		}
	}
	return set
}
