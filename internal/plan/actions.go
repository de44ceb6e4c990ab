package plan

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/textfile"
	"github.com/rivet/rivet/internal/wire"
)

// An upload keeps a copy of a small file, which the plan may have written on this machine alone. It
// does more for one inside a Ruby function, which may remove it while a crash holds the upload up.
const maxHeld, maxHeldTemporary = 1 << 20, 16 << 20

// action is what one plan function does to targets.
type action struct {
	command wire.Command
	// atHome runs its steps on the evaluator's machine, where the plan will look for what they leave.
	atHome bool
	// here says that its one target is that machine, and is not the inventory's.
	here bool
	// fill checks a call and completes its draft. It runs once, and never in a replay.
	fill func(*evaluation, context.Context, *draft) error
	// learn, if set, changes the inventory by the part's results. It runs in replays too.
	learn func(*evaluation, context.Context, record.PlanEntry, record.CallEnd) error
}

func actionOf(function string) action {
	return map[string]action{
		"run_command":          {command: wire.RunCommand, fill: taking(fillCommand)},
		"run_container":        {command: wire.RunCommand, here: true, fill: taking(fillContainer)},
		"run_script":           {command: wire.RunScript, fill: taking(fillScript)},
		"run_task":             {command: wire.RunTask, fill: taking(fillTask)},
		"run_task_with":        {command: wire.RunTask, fill: taking(fillTaskWith)},
		"upload_file":          {command: wire.Upload, fill: taking(fillUpload)},
		"write_file":           {command: wire.Upload, fill: taking(fillWrite)},
		"download_file":        {command: wire.Download, atHome: true, fill: unlessOvertaken(taking(fillDownload))},
		"wait_until_available": {command: wire.WaitUntilAvailable, fill: taking(fillWait)},
		"reboot":               {command: wire.Reboot, fill: taking(fillReboot)},
		"apply_prep":           {command: wire.ApplyPrep, fill: taking(fillPrep), learn: (*evaluation).learnFromPrep},
		"apply":                {command: wire.Apply, fill: (*evaluation).fillApply},
		"get_resources":        {command: wire.GetResources, fill: taking(fillResources)},
	}[function]
}

// taking gives a function its own arguments.
func taking[Arguments any](fill func(*evaluation, *draft, Arguments) error) func(*evaluation, context.Context, *draft) error {
	return func(e *evaluation, _ context.Context, d *draft) error {
		var arguments Arguments
		if err := data.Decode(d.Arguments, &arguments); err != nil {
			return fault.New(kindFatal, "An argument of %s is not of the right form: %s.", d.Function, data.Explain("", err))
		}
		return fill(e, d, arguments)
	}
}

type processArguments struct {
	Env   map[string]string `json:"env"`
	Words []string          `json:"words"`
}

func fillCommand(_ *evaluation, d *draft, given processArguments) error {
	d.title = fmt.Sprintf("command '%s'", d.Object)
	d.request.Code, d.request.Env, d.request.Part.Object = d.Object, given.Env, ""
	return nil
}

func fillScript(e *evaluation, d *draft, given processArguments) (err error) {
	file, found := d.Object, filepath.IsAbs(d.Object)
	if !found {
		if file, found = e.content.Modules.FindFile(d.Object); !found {
			return noFile(d.Object)
		}
	}
	script, err := textfile.ReadBytes(file)
	if err != nil {
		return fault.New(kindFatal, "The script cannot be run. %v", err)
	}
	if len(script) == 0 {
		script = []byte("\n") // A request without a script names a file instead.
	}
	d.title, d.request.Part.Object = "script "+e.root.Unpin(file), e.root.Unpin(file)
	d.request.Script, d.request.Env, d.request.Arguments = script, given.Env, given.Words
	return nil
}

func noFile(reference string) error {
	return fault.New(kindFatal, "There is no file %s. Give an absolute path, or MODULE/PATH.", reference)
}

type transferArguments struct {
	Destination string `json:"destination"`
	Content     []byte `json:"content"`
}

func fillUpload(e *evaluation, d *draft, given transferArguments) error {
	source, found := d.Object, filepath.IsAbs(d.Object)
	if !found {
		source, found = e.realFile(d.Object)
	}
	info, err := os.Stat(source)
	if !found || err != nil {
		return noFile(d.Object)
	}
	d.title = fmt.Sprintf("file upload from %s to %s", source, given.Destination)
	d.request.Part.Object, d.request.Part.Destination = source, given.Destination
	if info.Mode().IsRegular() && (info.Size() <= maxHeld || d.Loose && info.Size() <= maxHeldTemporary) {
		content, err := os.ReadFile(source)
		if err != nil {
			return fault.New(kindFatal, "Could not read the file to upload: %v.", err)
		}
		d.request.Part.File = &record.HeldFile{Name: info.Name(), Mode: info.Mode(), Content: content}
	}
	return nil
}

// realFile finds MODULE/PATH among the user's own files, where the plan may just have written it.
func (e *evaluation) realFile(reference string) (string, bool) {
	name, rest, _ := strings.Cut(reference, "/")
	module, known := e.content.Modules.Get(name)
	for _, dir := range []string{"files", ""} {
		file := filepath.Join(e.root.Unpin(module.Dir), dir, rest)
		if _, err := os.Stat(file); known && filepath.IsLocal(rest) && err == nil {
			return file, true
		}
	}
	return "", false
}

func fillWrite(_ *evaluation, d *draft, given transferArguments) error {
	d.title = "file write to " + given.Destination
	d.request.Part.Object, d.request.Part.Destination = "content", given.Destination
	// As private as the temporary file that Bolt would upload.
	d.request.Part.File = &record.HeldFile{Name: "content", Mode: 0o600, Content: given.Content}
	return nil
}

func fillDownload(e *evaluation, d *draft, given transferArguments) error {
	isDots := func(name string) bool { return name == "." || name == ".." }
	if !filepath.IsLocal(given.Destination) || slices.ContainsFunc(strings.Split(given.Destination, "/"), isDots) {
		return fault.New(fault.Validation, `The destination %q must be a relative path without "." or "..", as it goes below the project's downloads.`,
			given.Destination)
	}
	relative := path.Join("downloads", given.Destination)
	into := e.content.Project.Path(relative)
	if d.reused == 0 { // Otherwise it has the files of the targets that a retry leaves alone.
		if err := os.RemoveAll(into); err != nil {
			return fault.New(fault.File, "Could not empty the destination of the download: %v.", err)
		}
	}
	d.title, d.request.Part.Destination = fmt.Sprintf("file download from %s to %s", d.Object, into), relative
	return nil
}

type waitArguments struct {
	WaitTime      float64 `json:"wait_time"`
	RetryInterval float64 `json:"retry_interval"`
}

func fillWait(_ *evaluation, d *draft, given waitArguments) error {
	d.title = "wait until available"
	d.input["wait_time"], d.request.Part.RetryInterval = duration(given.WaitTime).String(), duration(given.RetryInterval)
	if d.Object == "" {
		d.request.Part.Object = d.title
	}
	return nil
}

// duration stays within what Temporal's timers take.
func duration(seconds float64) time.Duration {
	const longest = 50 * 365 * 24 * time.Hour
	return time.Duration(min(max(seconds, 0), longest.Seconds()) * float64(time.Second))
}

type prepArguments struct {
	Modules   []string `json:"modules"`
	InstallAs string   `json:"install_as"`
}

func fillPrep(_ *evaluation, d *draft, given prepArguments) error {
	d.title, d.request.Part.InstallAs = "install Puppet and gather facts", given.InstallAs
	d.sendOnly(given.Modules)
	return nil
}

// learnFromPrep gives the targets the agents and the facts that apply_prep has got them.
func (e *evaluation) learnFromPrep(ctx context.Context, called record.PlanEntry, answer record.CallEnd) error {
	part := record.Run{ID: called.Part.ID, Command: wire.ApplyPrep}
	items, err := e.root.Store.Items(ctx, part)
	if err != nil {
		return err
	}
	// An uncaught failure stores nobody's facts.
	var input struct {
		CatchErrors bool `json:"catch_errors"`
	}
	keepsFacts := !slices.Contains(answer.Statuses, wire.Failure) || (data.Decode(called.Part.Input, &input) == nil && input.CatchErrors)
	for _, item := range items {
		var changes []target.Change
		if slices.Contains(item.Completed, wire.StepInstall) {
			changes = append(changes, target.Change{Kind: target.AddFeature, Targets: []string{item.Target}, Key: target.AgentFeature})
		}
		if keepsFacts && answer.Statuses[item.Position] == wire.Success {
			gathered := target.Change{Kind: target.AddFacts, Targets: []string{item.Target}}
			result, err := e.root.Store.StepResult(ctx, part.ID, item.Position, wire.StepFacts, 0)
			if err == nil {
				err = data.Decode(result.Value, &gathered.Facts)
			}
			if err != nil {
				return err
			}
			changes = append(changes, gathered)
		}
		if err := e.hosts.Apply(ctx, changes...); err != nil {
			return err
		}
	}
	return nil
}
