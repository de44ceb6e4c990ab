package plugin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/executable"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

// runTimeout keeps a hung plugin from holding an unattended run for ever.
const runTimeout = 10 * time.Minute

// runTask runs a plugin's task on this machine, whatever the inventory says of localhost.
func (r *Resolver) runTask(ctx context.Context, asked request, source *task.Task, params data.Map) (data.Map, error) {
	bound, err := source.Bind(params, false)
	if err != nil {
		return nil, fault.New(fault.Validation, "A reference to the %s plugin is not valid. %v", asked.plugin, err)
	}
	bound["_boltdir"] = r.config.ProjectDir
	private, err := os.MkdirTemp("", "rivet-plugin-")
	if err != nil {
		return nil, asked.failed("%v", err)
	}
	defer os.RemoveAll(private)

	localhost := &target.Target{Name: "localhost", Transport: target.Local, Features: []string{target.AgentFeature}}
	localhost.Options.Tmpdir = private
	process, err := source.Job(task.Call{Params: bound, Target: localhost})
	if err != nil {
		return nil, asked.failed("%v", err)
	}
	// The shell runs a script that has no shebang, and names an interpreter that is missing.
	process.Argv = job.Launcher(`rv_exec "$@"`, source.Name, process.Argv...)
	outcome, err := runLocally(ctx, process, job.MaxOutput)
	if err != nil {
		return nil, asked.failed("could not run the task %s: %v", source.Name, err)
	}
	result, failure := task.ParseOutcome(outcome)
	if failure != nil {
		return nil, asked.failed("%s: %v", source.Name, failure)
	}
	return result, nil
}

// runLocally is job.RunHere for a job that has files, with a timeout.
func runLocally(ctx context.Context, process job.Job, limit int) (job.Outcome, error) {
	if err := executable.Write(func() error { return place(process) }); err != nil {
		return job.Outcome{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, runTimeout, fmt.Errorf("it did not finish in %v", runTimeout))
	defer cancel()
	return job.RunHere(ctx, process, limit)
}

func place(process job.Job) error {
	for _, file := range process.Files {
		path, mode := filepath.Join(process.WorkDir, file.Path), os.FileMode(0o600)
		if file.Executable {
			mode = 0o700
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, file.Content, mode); err != nil {
			return err
		}
	}
	return nil
}
