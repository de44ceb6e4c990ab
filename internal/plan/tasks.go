package plan

import (
	"context"

	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// taskParameters are those for one target, or for all.
type taskParameters struct {
	Params data.Map `json:"params"`
	// Sensitive names those that held a Sensitive.
	Sensitive []string `json:"sensitive"`
	// Problem is why the block of run_task_with gave none.
	Problem string `json:"problem"`
}

type taskArguments struct {
	taskParameters
	Task string           `json:"task"`
	Each []taskParameters `json:"each"`
	Noop bool             `json:"noop"`
}

func (e *evaluation) findTask(name string) (found *task.Task, err error) {
	if e.tasks[name] == nil {
		if found, err = task.Find(e.content.Modules, name); err != nil {
			return nil, err
		}
		e.tasks[name] = found
	}
	return e.tasks[name], nil
}

func (p taskParameters) check(found *task.Task, noop bool) error {
	if p.Problem != "" {
		return fault.New(task.Invalid, "%s", p.Problem)
	}
	for _, name := range p.Sensitive {
		if !found.Metadata.Parameters[name].Sensitive {
			return fault.New(task.Invalid, "The parameter %q of the task %s was given a Sensitive value. "+
				"Mark it \"sensitive\": true in the task's metadata, or unwrap the value.", name, found.Name)
		}
	}
	_, err := found.Bind(p.Params, noop)
	return err
}

func fillTask(e *evaluation, d *draft, given taskArguments) error {
	found, err := e.findTask(d.Object)
	if err != nil {
		return err
	}
	d.title, d.input["noop"], d.request.Params = "task "+d.Object, given.Noop, given.Params
	return given.check(found, given.Noop)
}

// fillTaskWith takes the parameters that checkTask has passed.
func fillTaskWith(_ *evaluation, d *draft, given taskArguments) error {
	d.title, d.input["noop"] = "task "+d.Object, given.Noop
	for _, own := range given.Each {
		d.request.Part.Each = append(d.request.Part.Each, own.Params)
	}
	return nil
}

// checkTask returns, for each target of run_task_with, what is wrong with its parameters, or nil.
func (e *evaluation) checkTask(_ context.Context, given taskArguments) ([]*fault.Error, error) {
	found, err := e.findTask(given.Task)
	if err != nil {
		return nil, err
	}
	if given.Noop && !found.Metadata.SupportsNoop {
		return nil, fault.New(task.Invalid, "The task %s does not support _noop: its metadata lacks \"supports_noop\": true.", found.Name)
	}
	problems := make([]*fault.Error, len(given.Each))
	for i, own := range given.Each {
		if err := own.check(found, given.Noop); err != nil {
			problems[i] = fault.From(err)
		}
	}
	return problems, nil
}
