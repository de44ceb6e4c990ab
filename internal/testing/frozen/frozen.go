// Package frozen pins what a release has stored, and so may only grow: JSON forms and names.
//
// A golden file has a line for each pin. `go test PACKAGE -run Frozen -freeze` adds what is new to
// it. That changes nothing that is there, so a renamed or dropped field goes on failing.
package frozen

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var freeze = flag.Bool("freeze", false, "add new fields and names to the golden files of what is frozen")

// Pins maps a label to a type. The label stays when the type is renamed. A nil type pins the label alone.
type Pins map[string]reflect.Type

// Check compares the pins with a golden file.
func Check(t *testing.T, file string, pins Pins) {
	t.Helper()
	golden := map[string]any{}
	if text, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &golden), file)
	}
	assert.Empty(t, lost(golden, pins), "what a release stored would not be read whole; see %s", file)
	if added := grow(golden, pins); *freeze {
		require.NoError(t, write(file, golden))
	} else {
		assert.Empty(t, added, "these are new; add them to %s with `go test -run Frozen -freeze` in this package", file)
	}
}

// lost lists what does not survive being read into today's types and written again.
func lost(golden map[string]any, pins Pins) (paths []string) {
	for _, label := range slices.Sorted(maps.Keys(golden)) {
		kind, isPinned := pins[label]
		if !isPinned {
			paths = append(paths, label)
			continue
		}
		var again any
		if kind != nil {
			value := reflect.New(kind).Interface()
			if err := errors.Join(convert(golden[label], value), convert(value, &again)); err != nil {
				paths = append(paths, label+": "+err.Error())
				continue
			}
		}
		paths = append(paths, missing(label, golden[label], again)...)
	}
	return paths
}

func missing(path string, want, got any) (paths []string) {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			paths = append(paths, missing(path+"."+key, want[key], got[key])...)
		}
		return paths
	case []any:
		if got, _ := got.([]any); len(got) == 1 && len(want) == 1 {
			return missing(path+"[]", want[0], got[0])
		}
	}
	if reflect.DeepEqual(want, got) {
		return nil
	}
	return []string{path}
}

// grow adds to golden whatever the pins have beyond it, and lists that.
func grow(golden map[string]any, pins Pins) []string {
	samples := map[string]any{}
	for label, kind := range pins {
		var sample any
		if kind != nil {
			if err := convert(filled(kind, "text", nil).Addr().Interface(), &sample); err != nil {
				panic(fmt.Sprintf("a filled %v has no JSON form: %v", kind, err))
			}
		}
		samples[label] = sample
	}
	return merge("", golden, samples)
}

func merge(path string, into, from any) (added []string) {
	switch into := into.(type) {
	case map[string]any:
		from, _ := from.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(from)) {
			if _, isThere := into[key]; isThere {
				added = append(added, merge(path+key+".", into[key], from[key])...)
			} else {
				into[key], added = from[key], append(added, path+key)
			}
		}
	case []any:
		if from, _ := from.([]any); len(from) == 1 && len(into) == 1 {
			return merge(path, into[0], from[0])
		}
	}
	return added
}

func convert(from, into any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func write(file string, golden map[string]any) error {
	var lines []string
	for _, label := range slices.Sorted(maps.Keys(golden)) {
		line, err := json.Marshal(map[string]any{label: golden[label]})
		if err != nil {
			return err
		}
		lines = append(lines, string(line[1:len(line)-1]))
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, []byte("{\n"+strings.Join(lines, ",\n")+"\n}\n"), 0o644)
}
