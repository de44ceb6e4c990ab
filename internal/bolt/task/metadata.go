package task

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/puppettype"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

// Metadata is a task's JSON file.
type Metadata struct {
	Description string `json:"description"`
	// Parameters is nil if any are accepted, and empty if none is.
	Parameters      map[string]Parameter `json:"parameters"`
	Implementations []Implementation     `json:"implementations"`
	InputMethod     InputMethod          `json:"input_method"`
	Files           []string             `json:"files"`
	SupportsNoop    bool                 `json:"supports_noop"`
	Remote          bool                 `json:"remote"`
	Private         bool                 `json:"private"`

	// Raw is the whole file, or {} if there is none.
	Raw json.RawMessage `json:"-"`
}

// Parameter is one declared parameter.
type Parameter struct {
	// Type is in Puppet's language; empty means Data.
	Type        string `json:"type"`
	Description string `json:"description"`
	Default     any    `json:"default"`
	// Sensitive is also set for a parameter whose type is Sensitive.
	Sensitive bool `json:"sensitive"`
}

// Implementation is one executable of a task. Unset fields take the task's values.
type Implementation struct {
	Name         string      `json:"name"`
	Requirements []string    `json:"requirements"`
	InputMethod  InputMethod `json:"input_method"`
	Files        []string    `json:"files"`
	Remote       *bool       `json:"remote"`
}

// InputMethod is how parameters reach a task.
type InputMethod string

const (
	inputBoth        InputMethod = "both"
	inputStdin       InputMethod = "stdin"
	inputEnvironment InputMethod = "environment"
	inputPowerShell  InputMethod = "powershell"
)

// metadataFile reads a task's metadata and points at its faults.
type metadataFile struct {
	task, path string
	text       []byte
}

func (f *metadataFile) read() (metadata Metadata, warnings []string, err error) {
	metadata.Raw = json.RawMessage("{}")
	if _, err := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) {
		return metadata, nil, nil
	}
	if f.text, err = textfile.Read(f.path); err != nil {
		return metadata, nil, fault.New(Invalid, "The metadata of the task %s is unreadable. %v", f.task, err)
	}
	if len(bytes.TrimSpace(f.text)) == 0 {
		return metadata, nil, nil
	}
	if err := data.CheckCount(f.text); err != nil {
		return metadata, nil, fault.New(Invalid, "The metadata of the task %s is too large (%s): %v.", f.task, f.path, err)
	}
	var keys map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(f.text, &keys), data.Decode(f.text, &metadata)); err != nil {
		return metadata, nil, f.decodingError(err)
	}
	metadata.Raw = bytes.TrimSpace(f.text)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !knownKey(key) {
			warnings = append(warnings, fmt.Sprintf("The metadata of the task %s has the unknown key %q (%s).", f.task, key, f.path))
		}
	}
	return metadata, warnings, nil
}

func knownKey(key string) bool {
	return slices.Contains([]string{"description", "extensions", "files", "identifiers", "implementations", "input_method",
		"parameters", "private", "puppet_task_version", "remote", "supports_noop"}, key)
}

func (f metadataFile) decodingError(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return f.errorAt(int(syntax.Offset)-1, fmt.Sprintf("It is not valid JSON: %v.", syntax))
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return f.errorAt(int(mismatch.Offset)-1, fmt.Sprintf("Expected %s for %s, but found a JSON %s.",
			jsonName(mismatch.Type), cmp.Or(mismatch.Field, "the whole file"), mismatch.Value))
	}
	return f.errorAt(0, err.Error())
}

func jsonName(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}

// errorNear blames the line on which a string first appears.
func (f metadataFile) errorNear(text, format string, args ...any) error {
	quoted, _ := data.Encode(text) // a string always encodes
	return f.errorAt(bytes.Index(f.text, quoted), fmt.Sprintf(format, args...))
}

func (f metadataFile) errorAt(offset int, problem string) error {
	line := 1 + bytes.Count(f.text[:max(0, min(offset, len(f.text)))], []byte("\n"))
	return fault.New(Invalid, "The task %s cannot be loaded (%s:%d). %s", f.task, f.path, line, problem).
		With("file", f.path).With("line", line)
}

// parseTypes also marks the parameters that are sensitive by their type.
func (f metadataFile) parseTypes(set *modules.Set, parameters map[string]Parameter) (map[string]*puppettype.Type, error) {
	types := make(map[string]*puppettype.Type, len(parameters))
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		parameter := parameters[name]
		parsed, err := puppettype.Parse(cmp.Or(parameter.Type, "Data"), aliasesOf(set))
		if err != nil {
			return nil, f.errorNear(parameter.Type, "The type of the parameter %q is not valid: %v.", name, err)
		}
		parameter.Sensitive = parameter.Sensitive || parsed.Sensitive()
		types[name], parameters[name] = parsed, parameter
	}
	return types, nil
}

// boltType gives one of the plan language's types, as far as JSON can hold it.
func boltType(name string) (definition string, found bool) {
	switch strings.ToLower(name) {
	case "targetspec", "boltlib::targetspec":
		return "Variant[String[1], Array[" + name + "]]", true
	case "planresult", "boltlib::planresult":
		return "Data", true
	case "target", "result", "applyresult", "resultset", "resourceinstance", "containerresult", "future":
		return "NotUndef[Undef]", true
	}
	return "", false
}

// aliasesOf finds Stdlib::IP::Address in stdlib/types/ip/address.pp.
func aliasesOf(set *modules.Set) puppettype.Aliases {
	return func(name string) (string, error) {
		if definition, isBolts := boltType(name); isBolts {
			return "type " + name + " = " + definition, nil
		}
		moduleName, rest, qualified := strings.Cut(strings.ToLower(name), "::")
		if !qualified {
			return "", errors.New("there is no such type")
		}
		module, ok := set.Get(moduleName)
		if !ok {
			return "", errors.New(strings.TrimSuffix(modules.Missing(moduleName), "."))
		}
		text, err := textfile.Read(filepath.Join(module.Dir, "types", strings.ReplaceAll(rest, "::", "/")+".pp"))
		return string(text), err
	}
}
