package plugin

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

const manifestName = "bolt_plugin.json"

// manifest is the file that makes a module a plugin.
type manifest struct {
	Hooks map[string]struct {
		Task string `json:"task"`
	} `json:"hooks"`
}

// HookTask returns the task that serves a module plugin's hook, such as puppet_library.
func (r *Resolver) HookTask(pluginName, hook string) (*task.Task, error) {
	if r.builtin(pluginName) != nil {
		return nil, unsupported(pluginName, hook)
	}
	declared, err := r.manifest(pluginName)
	if err != nil {
		return nil, err
	}
	if mapped, ok := declared.Hooks[hook]; ok {
		found, err := task.Find(r.config.Modules.Installed(), mapped.Task)
		if fault.Is(err, task.Unknown) {
			return nil, fault.New(InvalidData, "The %s of the plugin %s needs a task under hooks.%s.task. %v", manifestName, pluginName, hook, err)
		}
		return found, err
	}
	found, err := task.Find(r.config.Modules.Installed(), pluginName+"::"+hook)
	if fault.Is(err, task.Unknown) {
		return nil, unsupported(pluginName, hook)
	}
	return found, err
}

func unsupported(pluginName, hook string) error {
	return fault.New(fault.UnsupportedHook, "The plugin %s does not support the hook %s. Name a plugin that does.", pluginName, hook)
}

func (r *Resolver) manifest(name string) (declared manifest, err error) {
	module, ok := r.config.Modules.Installed().Get(name)
	if !ok {
		return declared, fault.New(fault.UnknownPlugin, "Unknown plugin %q. %s", name, modules.Missing(name))
	}
	path := filepath.Join(module.Dir, manifestName)
	if _, err := os.Stat(path); err != nil {
		return declared, fault.New(fault.UnknownPlugin, "Unknown plugin %q. To make that module a plugin, write {} to %s.", name, path)
	}
	text, err := textfile.Read(path)
	if err == nil && len(bytes.TrimSpace(text)) > 0 {
		err = data.Parse(text, &declared)
	}
	if err != nil {
		return declared, fault.New(InvalidData, `%s must be {} or {"hooks": {"HOOK": {"task": "NAME"}}}: %v.`, path, err)
	}
	return declared, nil
}

// HookParameters lays the given parameters over those of a plugin's settings that the hook's
// task accepts: one plugin's settings serve all of its hooks. Bind the result.
func HookParameters(hook *task.Task, settings, given data.Map) data.Map {
	params := data.Map{}
	for name, value := range settings {
		if _, declared := hook.Metadata.Parameters[name]; declared || hook.Metadata.Parameters == nil {
			params[name] = value
		}
	}
	maps.Copy(params, given)
	return params
}

func (r *Resolver) moduleHandler(name string) (handler, error) {
	resolve, err := r.HookTask(name, "resolve_reference")
	if err != nil {
		return nil, err
	}
	validate, err := r.HookTask(name, "validate_resolve_reference")
	if err != nil && !fault.Is(err, fault.UnsupportedHook) {
		return nil, err
	}
	return func(ctx context.Context, asked request) (any, error) {
		if validate != nil {
			if _, err := r.runTask(ctx, asked, validate, HookParameters(validate, asked.settings, asked.reference)); err != nil {
				return nil, err
			}
		}
		return r.taskValue(ctx, asked, resolve, HookParameters(resolve, asked.settings, asked.reference))
	}, nil
}

func (r *Resolver) task(ctx context.Context, asked request) (any, error) {
	var args struct {
		Task       string   `json:"task"`
		Parameters data.Map `json:"parameters"`
	}
	if err := asked.decode(&args); err != nil {
		return nil, err
	}
	if args.Task == "" {
		return nil, asked.lacks("task")
	}
	found, err := task.Find(r.config.Modules, args.Task)
	if err != nil {
		return nil, err
	}
	return r.taskValue(ctx, asked, found, args.Parameters)
}

func (r *Resolver) taskValue(ctx context.Context, asked request, source *task.Task, params data.Map) (any, error) {
	result, err := r.runTask(ctx, asked, source, params)
	if err != nil {
		return nil, err
	}
	value, ok := result["value"]
	if !ok {
		return nil, asked.failed(`the task %s must print one JSON object with the key "value", and nothing else`, source.Name)
	}
	return value, nil
}
