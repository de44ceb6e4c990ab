// Package hook finds a target's puppet_library hook, which installs the Puppet agent, and turns it
// into a job.
package hook

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/plugin"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

const library = "puppet_library"

// Hook is a checked way to install the agent. It may hold secrets, so it is stored sealed. Its
// JSON form is a storage format, to be read with data.Decode.
type Hook struct {
	// Task is the result's "object".
	Task string `json:"task"`
	// Builtin names one of Rivet's own hooks, and is empty for a module's task.
	Builtin string   `json:"builtin,omitempty"`
	Params  data.Map `json:"params,omitempty"`
	// RunAs is the hook's _run_as.
	RunAs string `json:"run_as,omitempty"`
}

// Finder loads each task once. It is safe for concurrent use.
type Finder struct {
	modules *modules.Set
	plugins *plugin.Resolver

	tasks, pluginTasks taskCache
}

// NewFinder returns a Finder for one project.
func NewFinder(set *modules.Set, plugins *plugin.Resolver) *Finder {
	return &Finder{modules: set, plugins: plugins}
}

// Find returns the target's hook, or says what is wrong with it. It touches no host.
func (f *Finder) Find(ctx context.Context, t *target.Target) (Hook, error) {
	config, ok := t.PluginHooks[library]
	if !ok {
		config = data.Map{"plugin": "puppet_agent", "stop_service": true}
	}
	name, _ := config["plugin"].(string)
	if name == "" {
		return Hook{}, fault.New(fault.UnknownPlugin,
			"The %s hook names no plugin. A hook replaces the one above it whole, so it must repeat a line such as 'plugin: puppet_agent'.", library)
	}
	runAs, ok := config["_run_as"].(string)
	if !ok && config["_run_as"] != nil {
		return Hook{}, fault.New(fault.Validation, "The _run_as of the %s hook must be a user name.", library)
	}
	given := maps.Clone(config)
	maps.DeleteFunc(given, func(key string, _ any) bool { return key == "plugin" || strings.HasPrefix(key, "_") })

	var hook Hook
	var err error
	if name == "task" {
		hook, err = f.taskHook(given, t)
	} else {
		hook, err = f.pluginHook(ctx, name, given, t)
	}
	if err != nil {
		return Hook{}, err
	}
	hook.RunAs = runAs
	return hook, nil
}

// Job describes the hook's process. Read its outcome with task.ParseOutcome.
func (f *Finder) Job(h Hook, t *target.Target) (job.Job, error) {
	if own, ok := findBuiltin(h.Builtin); ok {
		return own.job(h.Params, t)
	}
	found, err := f.task(h.Task)
	if err != nil {
		return job.Job{}, err
	}
	return TaskJob(found, task.Call{Params: h.Params, Target: t})
}

// task prefers an installed module's to a built-in, since that is the one which a plugin names.
func (f *Finder) task(name string) (*task.Task, error) {
	return f.tasks.get(name, func() (*task.Task, error) {
		if found, err := task.Find(f.modules.Installed(), name); err == nil {
			return found, nil
		}
		return task.Find(f.modules, name)
	})
}

func (f *Finder) taskHook(given data.Map, t *target.Target) (Hook, error) {
	name, _ := given["task"].(string)
	if name == "" {
		return Hook{}, fault.New(fault.Validation, "The %s hook uses the task plugin, so it needs 'task: MODULE::NAME'.", library)
	}
	params, ok := given["parameters"].(data.Map)
	if !ok && given["parameters"] != nil {
		return Hook{}, fault.New(fault.Validation, "The 'parameters' of the %s hook must be a map of names to values.", library)
	}
	found, err := f.task(name)
	if err == nil {
		_, err = found.Bind(params, false)
	}
	if problem, isFault := errors.AsType[*fault.Error](err); isFault {
		return Hook{}, fault.New(fault.Plugin, "The task plugin could not serve the %s hook: %s", library, problem.Msg).With("plugin", "task")
	} else if err != nil {
		return Hook{}, err
	}
	return bindTask(found, params, t)
}

// pluginHook prefers the project's module to a built-in of the same name, provided that the
// module has the hook. One that merely came with Bolt must also be able to run.
func (f *Finder) pluginHook(ctx context.Context, name string, given data.Map, t *target.Target) (Hook, error) {
	hook, err := f.moduleHook(ctx, name, given, t)
	own, hasOwn := findBuiltin(name)
	module, _ := f.modules.Installed().Get(name)
	absent := fault.Is(err, fault.UnknownPlugin) || fault.Is(err, fault.UnsupportedHook)
	if err == nil || !hasOwn || (!absent && !module.Bundled) {
		return hook, err
	}

	configured, err := f.plugins.Settings(ctx, name)
	if err != nil {
		return Hook{}, err
	}
	params := data.Map{}
	maps.Copy(params, configured)
	// As for a module, settings that the hook has no use for are left out.
	maps.DeleteFunc(params, func(key string, _ any) bool { return !own.parameters.has(key) })
	maps.Copy(params, given)
	_, err = own.settings(params)
	return Hook{Task: own.task, Builtin: name, Params: params}, err
}

func (f *Finder) moduleHook(ctx context.Context, name string, given data.Map, t *target.Target) (Hook, error) {
	found, err := f.pluginTasks.get(name, func() (*task.Task, error) { return f.plugins.HookTask(name, library) })
	if err != nil {
		return Hook{}, err
	}
	configured, err := f.plugins.Settings(ctx, name)
	if err != nil {
		return Hook{}, err
	}
	return bindTask(found, plugin.HookParameters(found, configured, given), t)
}

func bindTask(found *task.Task, given data.Map, t *target.Target) (Hook, error) {
	params, err := found.Bind(given, false)
	if err != nil {
		return Hook{}, err
	}
	// Only making a job shows whether an implementation suits this target.
	_, err = TaskJob(found, task.Call{Params: params, Target: t})
	return Hook{Task: found.Name, Params: params}, err
}

// taskCache keeps the tasks that loaded. A failure is looked up again, so callers never share an error.
type taskCache struct {
	mutex sync.Mutex
	tasks map[string]*task.Task
}

func (c *taskCache) get(name string, load func() (*task.Task, error)) (*task.Task, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if found, ok := c.tasks[name]; ok {
		return found, nil
	}
	found, err := load()
	if err != nil {
		return nil, err
	}
	if c.tasks == nil {
		c.tasks = map[string]*task.Task{}
	}
	c.tasks[name] = found
	return found, nil
}
