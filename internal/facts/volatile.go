// Package facts compares, filters and picks apart targets' facts.
package facts

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rivet/rivet/internal/data"
)

// volatile lists the facts that change without anyone changing the host. A final "*"
// stands for the rest of a key.
func volatile() []string {
	return []string{
		"system_uptime", "uptime", "uptime_days", "uptime_hours", "uptime_seconds", "load_averages",
		"memoryfree", "memoryfree_mb", "swapfree", "swapfree_mb", "processors.speed",
		"memory.*.available", "memory.*.available_bytes", "memory.*.used", "memory.*.used_bytes", "memory.*.capacity",
		"mountpoints.*.available", "mountpoints.*.available_bytes", "mountpoints.*.used", "mountpoints.*.used_bytes",
		"mountpoints.*.capacity",
		"sp_uptime", "system_profiler.uptime",
		// systemd mounts one of these for as long as a user is logged in.
		"mountpoints./run/user/*",
		// stdlib reports these, and each collection has throwaway directories of its own.
		"puppet_vardir", "puppet_environmentpath",
	}
}

// Stable returns the facts without the volatile ones. It does not change its argument.
func Stable(values data.Map) data.Map {
	values = maps.Clone(values)
	for _, path := range volatile() {
		remove(values, strings.Split(path, "."))
	}
	return values
}

// remove changes values itself, but copies each map below it before changing that.
func remove(values data.Map, path []string) {
	visit := func(key string) {
		if len(path) == 1 {
			delete(values, key)
		} else if inner, isMap := values[key].(data.Map); isMap {
			inner = maps.Clone(inner)
			remove(inner, path[1:])
			values[key] = inner
		}
	}
	prefix, isPattern := strings.CutSuffix(path[0], "*")
	if !isPattern {
		visit(path[0])
		return
	}
	for key := range values {
		if strings.HasPrefix(key, prefix) {
			visit(key)
		}
	}
}

// Outline is the text of the facts less the volatile ones. It costs no parsing, so facts that are
// Alike but for their order have different ones.
func Outline(gathered json.RawMessage) []byte {
	var paths [][]string
	for _, path := range volatile() {
		paths = append(paths, strings.Split(path, "."))
	}
	return appendOutline(make([]byte, 0, len(gathered)), gjson.ParseBytes(gathered), paths)
}

func appendOutline(text []byte, object gjson.Result, paths [][]string) []byte {
	if len(paths) == 0 || !object.IsObject() {
		return append(text, object.Raw...)
	}
	text = append(text, '{')
	object.ForEach(func(key, value gjson.Result) bool {
		var below [][]string
		for _, path := range paths {
			if prefix, isPattern := strings.CutSuffix(path[0], "*"); key.Str != prefix && (!isPattern || !strings.HasPrefix(key.Str, prefix)) {
				continue
			} else if len(path) == 1 {
				return true
			}
			below = append(below, path[1:])
		}
		text = append(appendOutline(append(text, key.Raw...), value, below), ',')
		return true
	})
	return append(text, '}')
}

// Alike reports whether two sets of facts differ only in order and in volatile values.
func Alike(a, b json.RawMessage) bool {
	first, unreadable := Merge(nil, a)
	second, err := Merge(nil, b)
	return unreadable == nil && err == nil && reflect.DeepEqual(Stable(first), Stable(second))
}

// Merge lays gathered facts, which may be nil, over the inventory's.
func Merge(declared data.Map, gathered json.RawMessage) (data.Map, error) {
	var values data.Map
	if gathered != nil {
		if err := data.Decode(gathered, &values); err != nil {
			return nil, err
		}
	}
	return data.DeepMerge(declared, values), nil
}
