package facts

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/data"
)

// ChangeKind says what happened to a fact.
type ChangeKind string

// The kinds of change.
const (
	Added   ChangeKind = "added"
	Removed ChangeKind = "removed"
	Changed ChangeKind = "changed"
)

// Change is one fact that differs between two versions.
type Change struct {
	Fact string     `json:"fact"`
	Kind ChangeKind `json:"change"`
	Old  any        `json:"old"`
	New  any        `json:"new"`
	// Added and Removed are the items that a list gained and lost. Both are empty if only their order changed.
	Added   []any `json:"added,omitzero"`
	Removed []any `json:"removed,omitzero"`
}

// Diff lists the differences by dotted name, in order.
func Diff(before, after data.Map) []Change { return diff("", before, after, []Change{}) }

func diff(prefix string, before, after data.Map, changes []Change) []Change {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		old, had := before[name]
		current, has := after[name]
		oldMap, wasMap := old.(data.Map)
		newMap, isMap := current.(data.Map)
		change := Change{Fact: prefix + name, Kind: Changed, Old: old, New: current}
		switch {
		case wasMap && isMap:
			changes = diff(change.Fact+".", oldMap, newMap, changes)
			continue
		case !had:
			change.Kind = Added
		case !has:
			change.Kind = Removed
		case reflect.DeepEqual(old, current):
			continue
		}
		oldList, wasList := old.([]any)
		if newList, isList := current.([]any); wasList && isList {
			change.Added, change.Removed = surplus(newList, oldList), surplus(oldList, newList)
		}
		changes = append(changes, change)
	}
	return changes
}

// surplus returns the items that a list has more often than another.
func surplus(list, other []any) []any {
	key := func(item any) string {
		text, _ := data.Encode(item) // It was read from JSON.
		return string(text)
	}
	unmatched, extra := map[string]int{}, []any{}
	for _, item := range other {
		unmatched[key(item)]++
	}
	for _, item := range list {
		text := key(item)
		if unmatched[text]--; unmatched[text] < 0 {
			extra = append(extra, item)
		}
	}
	return extra
}

// Lookup finds a dotted name, such as os.release.major or processors.models.0. A key may itself
// hold dots, as in networking.interfaces.eth0.100.ip.
func Lookup(value any, path string) (any, bool) {
	segments := strings.Split(path, ".")
	for taken := 1; taken <= len(segments); taken++ {
		inner, found := child(value, strings.Join(segments[:taken], "."))
		if found && taken < len(segments) {
			inner, found = Lookup(inner, strings.Join(segments[taken:], "."))
		}
		if found {
			return inner, true
		}
	}
	return nil, false
}

func child(value any, key string) (any, bool) {
	switch value := value.(type) {
	case data.Map:
		inner, found := value[key]
		return inner, found
	case []any:
		if index, err := strconv.Atoi(key); err == nil && index >= 0 && index < len(value) {
			return value[index], true
		}
	}
	return nil, false
}
