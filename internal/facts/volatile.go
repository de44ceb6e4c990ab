// Package facts compares, filters and picks apart targets' facts.
package facts

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"sync"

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

// keyPaths are dotted names, split.
type keyPaths [][]string

var volatilePaths = sync.OnceValue(func() (paths keyPaths) {
	for _, path := range volatile() {
		paths = append(paths, strings.Split(path, "."))
	}
	return paths
})

// follow returns what is left of the paths below a key, or reports that one ends at it.
func (paths keyPaths) follow(key string) (below keyPaths, ends bool) {
	for _, path := range paths {
		prefix, isPattern := strings.CutSuffix(path[0], "*")
		if key != prefix && (!isPattern || !strings.HasPrefix(key, prefix)) {
			continue
		}
		if len(path) == 1 {
			return nil, true
		}
		below = append(below, path[1:])
	}
	return below, false
}

// Stable returns the facts without the volatile ones. It does not change its argument.
func Stable(values data.Map) data.Map { return without(values, volatilePaths()) }

func without(values data.Map, paths keyPaths) data.Map {
	kept := maps.Clone(values)
	for key, value := range values {
		below, ends := paths.follow(key)
		if inner, isMap := value.(data.Map); ends {
			delete(kept, key)
		} else if isMap && len(below) > 0 {
			kept[key] = without(inner, below)
		}
	}
	return kept
}

// Outline is the text of the facts less the volatile ones. It costs no parsing, so facts that are
// Alike but for their order have different ones.
func Outline(gathered json.RawMessage) []byte {
	return appendOutline(make([]byte, 0, len(gathered)), gjson.ParseBytes(gathered), volatilePaths())
}

func appendOutline(text []byte, object gjson.Result, paths keyPaths) []byte {
	if len(paths) == 0 || !object.IsObject() {
		return append(text, object.Raw...)
	}
	text = append(text, '{')
	object.ForEach(func(key, value gjson.Result) bool {
		if below, ends := paths.follow(key.Str); !ends {
			text = append(appendOutline(append(text, key.Raw...), value, below), ',')
		}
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
