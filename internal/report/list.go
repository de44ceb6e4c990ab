package report

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Listed is a root as one row of a list.
type Listed struct {
	record.Run
	// Object is the manifest, plan, task, script, command, file or Terraform directory that ran.
	Object    string
	Noop      bool
	Approvals []record.Approval
	// Resume is the command that gives the run its worker back, if it has lost it.
	Resume string
}

// List reads a root's row. If hosts are named, its Effect is what it did to those.
func List(ctx context.Context, records *store.Store, run record.Run, hosts []string) (listed Listed, err error) {
	if !run.Indexed {
		if run, err = records.IndexOne(ctx, run.ID); err != nil {
			return listed, err
		}
	}
	listed.Run = run
	listed.Object, listed.Noop = work(ctx, records, run)
	questions, err := records.Questions(ctx, run.ID)
	if listed.Approvals = record.Approvals(questions); err == nil && run.Command.Branches() {
		listed.TargetCount, err = records.CountHosts(ctx, run.ID)
	}
	if err == nil && len(hosts) > 0 && run.Effect != record.Unchanged {
		var effects []record.Effect
		effects, err = records.HostEffects(ctx, run.ID, hosts)
		listed.Effect = slices.Max(append(effects, record.Unchanged))
	}
	return listed, err
}

// work says what a run does, as far as can be read. Until a worker opens it, only its input can say.
func work(ctx context.Context, records *store.Store, run record.Run) (object string, noop bool) {
	spec, _ := records.Spec(ctx, run.ID)
	var input struct {
		Manifest, Plan, Task, Script, Source, Dir string
		Noop                                      bool
	}
	_ = json.Unmarshal(run.Origin.Input, &input)
	if run.Command == wire.RunCommand {
		request, _ := records.Request(ctx, run.Request)
		return request.Merge(spec).Code, false
	}
	return cmp.Or(spec.Object, spec.Terraform.Dir, input.Manifest, input.Plan, input.Task, input.Script, input.Source, input.Dir), spec.Noop || input.Noop
}
