package schedule

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/textfile"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
	"github.com/rivet/rivet/workflows"
)

// Checker finds, in the caller's copy of the project, what would fail every tick. What may be
// otherwise for a worker, such as a plugin's credentials, is only a warning.
type Checker struct {
	Site    *site.Site
	Cluster bool
	Warn    func(string)
}

// checked has the fields of any workflow's input that say what to read.
type checked struct {
	workflows.Fleet
	workflows.Terraform
	Manifest, Script, Source, Task, Plan string
	Noop                                 bool
	RequiredModules                      workflows.List `json:"required_modules"`
}

type check struct {
	Checker
	in      checked
	spec    wire.Spec
	request record.Request
	content *site.Content
}

// Check touches no host.
func (k Checker) Check(ctx context.Context, order client.Order) (err error) {
	c := check{Checker: k, request: order.Request}
	if err := data.Decode(order.Input, &c.in); err != nil {
		return err
	}
	c.spec = order.Request.Merge(wire.Spec{
		Command: order.Command, Object: c.in.Plan, Targets: c.in.Targets, Query: c.in.Query,
		Concurrency: c.in.Concurrency, Canary: c.in.Canary, BatchSize: wire.Amount(c.in.BatchSize), MaxFailures: wire.Amount(c.in.MaxFailures),
	})
	if _, err := step.Rolling(c.spec, 1); err != nil {
		return err
	}
	if order.Command == wire.RunCommand && c.spec.Code == "" {
		return fault.New(fault.Usage, "The command is empty. Give one to run.")
	}
	// A cluster's starter needs no more of the project than its name.
	if _, err := os.Stat(k.Site.Project.Path("inventory.yaml")); err != nil && k.Cluster {
		k.Warn("The project here has no inventory.yaml, so what the command names is not checked against it. Try the schedule with `starter schedule trigger`.")
		return nil
	}
	if c.content, err = site.Read(k.Site.Project, site.Reading{
		Modulepath: c.in.Modulepath, InventoryFile: c.in.InventoryFile, InventoryText: c.request.InventoryText, Overrides: c.request.Overrides,
		HieraConfig: c.request.HieraConfig, PuppetDB: c.in.PuppetDB, PluginCache: k.Site.PluginCache(), Warn: k.Warn, Prompt: refusePrompt,
	}); err != nil {
		return err
	}
	if _, err := c.content.Modules.Synced(c.in.RequiredModules); err != nil {
		return err
	}
	for _, part := range []func(context.Context) error{c.terraform, c.work, c.targets} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	return nil
}

func refusePrompt(_ context.Context, message string) (string, error) {
	return "", fault.New(fault.Usage, "A scheduled run has no terminal on which to ask %q.", message)
}

func (c *check) unchecked(what string, err error) {
	c.Warn(fmt.Sprintf("%s could not be checked here, and ticks will fail if the worker fares no better. %v", what, err))
}

func (c *check) work(ctx context.Context) (err error) {
	switch command := c.spec.Command; {
	case command == wire.Apply || c.in.Manifest != "":
		return c.manifest(ctx)
	case command == wire.RunScript:
		path, err := c.content.FindFile(c.in.Script)
		if err == nil {
			_, err = textfile.ReadBytes(path)
		}
		return err
	case command == wire.Upload:
		_, err = c.content.FindFile(c.in.Source)
	case command == wire.RunTask:
		found, err := task.Find(c.content.Modules, c.in.Task)
		if err == nil {
			_, err = found.Bind(data.DeepMerge(found.ParseArguments(c.request.Pairs), c.spec.Params), c.in.Noop)
		}
		return err
	case command == wire.RunPlan:
		if refusal, err := plan.Check(ctx, c.Site, c.content, c.spec, c.request); err != nil {
			c.unchecked("The plan", err)
		} else if refusal != nil {
			return render.WithPlace(refusal)
		}
	}
	return err
}

func (c *check) manifest(ctx context.Context) error {
	project, manifest := c.content.Project, puppet.Manifest{Name: c.in.Manifest, Code: c.spec.Code}
	if manifest.Name != "" {
		code, err := textfile.Read(project.Path(manifest.Name))
		if manifest.Code = string(code); err != nil {
			return err
		}
	}
	compiler, err := puppet.StartCompiler(ctx, puppet.CompilerConfig{
		Modules: c.content.Modules, ProjectDir: project.Dir, HieraConfig: project.HieraConfig,
		Ruby: c.Site.Settings.CompilerRuby(), CacheDir: c.Site.CompilerCache(),
	})
	if err != nil {
		c.unchecked("The manifest", err)
		return nil
	}
	defer compiler.Close()
	_, err = compiler.Check(ctx, manifest)
	return err
}

// terraform leaves a cluster's to its workers, which alone need the program and its state.
func (c *check) terraform(context.Context) error {
	given := c.in.Terraform
	if given.Dir == "" || c.Cluster {
		return nil
	}
	_, err := terraform.Config{
		Binary: given.Binary, Dir: given.Dir, State: given.State, StateOut: given.StateOut, Workspace: given.Workspace,
		Targets: given.Target, VarFiles: given.VarFile, BackendConfig: c.spec.BackendConfig,
	}.Resolve(c.Site.Project.Dir)
	return err
}

// targets leaves out a provision's, which are yet to be made.
func (c *check) targets(ctx context.Context) error {
	if c.in.Dir != "" {
		return nil
	}
	hosts, err := c.content.Inventory(ctx)
	if problem, isFault := errors.AsType[*fault.Error](err); isFault && isMalformed(problem.Kind) {
		return err
	} else if err != nil {
		c.unchecked("The inventory", err)
		return nil
	}
	if len(c.spec.Targets) == 0 {
		return nil
	}
	names, err := hosts.Select(inventory.Excluding(c.spec.Targets, c.in.Exclude))
	if needed := c.in.FailOnNoTargets; err == nil && len(names) == 0 && (needed == nil || *needed) {
		c.Warn("No target matches at present, and a tick that finds none fails. If that is to be expected, add --allow-no-targets.")
	}
	return err
}

// isMalformed tells a fault in the inventory's file from one of its plugins.
func isMalformed(kind fault.Kind) bool {
	return kind == fault.File || kind == fault.Parse || strings.HasPrefix(string(kind), "bolt.inventory/")
}
