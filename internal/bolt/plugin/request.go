package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/homedir"
)

// request is a reference and its plugin's settings, with no reference left in either.
type request struct {
	plugin    string
	reference data.Map
	settings  data.Map
}

// handler is a plugin's resolve_reference hook.
type handler func(context.Context, request) (any, error)

func (r *Resolver) handler(name string) (handler, error) {
	if builtin := r.builtin(name); builtin != nil {
		return builtin, nil
	}
	return r.moduleHandler(name)
}

// builtin returns nil for a name that is not built in.
func (r *Resolver) builtin(name string) handler {
	switch name {
	case "env_var":
		return envVar
	case "prompt":
		return r.prompt
	case "yaml":
		return r.yaml
	case "task":
		return r.task
	case "pkcs7":
		return r.pkcs7
	case "terraform":
		return r.terraform
	case "puppetdb":
		return r.puppetDB
	}
	return nil
}

// decode fills a built-in plugin's arguments from its settings and then the reference.
func (q request) decode(into any) error {
	merged := maps.Clone(q.settings)
	for key, value := range q.reference {
		if value != nil {
			merged[key] = value
		}
	}
	encoded, err := data.Encode(merged)
	if err == nil {
		err = data.Decode(encoded, into)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wanted := map[reflect.Kind]string{reflect.String: "a string", reflect.Bool: "true or false", reflect.Map: "a map", reflect.Int: "a whole number"}
		return invalid(q.plugin, "%q must be %s", mismatch.Field, wanted[mismatch.Type.Kind()])
	}
	return err
}

// invalid is a reference that cannot be tried, which Bolt tells apart from one that fails.
func invalid(plugin, format string, args ...any) error {
	return fault.New(fault.Validation, "A reference to the %s plugin is not valid: %s.", plugin, fmt.Sprintf(format, args...))
}

func (q request) lacks(key string) error { return invalid(q.plugin, "it needs %q", key) }

func (q request) failed(format string, args ...any) error {
	cause := strings.TrimRight(fmt.Sprintf(format, args...), ".\n")
	return fault.New(fault.Plugin, "The %s plugin failed: %s.", q.plugin, cause).With("plugin", q.plugin)
}

// projectPath makes a path absolute, taking it from the project or from "~".
func (r *Resolver) projectPath(path string) string { return homedir.Expand(r.config.ProjectDir, path) }

func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
