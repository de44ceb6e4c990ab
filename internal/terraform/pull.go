package terraform

import (
	"context"

	"github.com/rivet/rivet/internal/remote/job"
)

// Runner runs a process to its end, on this machine.
type Runner func(context.Context, job.Job) (job.Outcome, error)

// Run takes a step that changes no state, and so needs no journal. It returns the step's stdout,
// or its Failure.
func (i Invocation) Run(ctx context.Context, run Runner) ([]byte, *Failure, error) {
	if err := i.Prepare(); err != nil {
		return nil, nil, err
	}
	process, err := i.Job()
	if err != nil {
		return nil, nil, err
	}
	outcome, err := run(ctx, process)
	if err != nil {
		return nil, nil, err
	}
	return outcome.Stdout, i.Diagnose(outcome), nil
}

// PullState returns the state as its backend has it. Only a backend that BackendConfig names is
// set up for that: any other is the directory's own affair.
func (p Pinned) PullState(ctx context.Context, run Runner) ([]byte, error) {
	state, failure, err := p.Invoke(Pull).Run(ctx, run)
	if failure != nil && len(p.BackendConfig) > 0 {
		if failure, err = p.initialise(ctx, run); failure == nil && err == nil {
			state, failure, err = p.Invoke(Pull).Run(ctx, run)
		}
	}
	if failure != nil {
		return nil, failure.Error
	}
	return state, err
}

func (p Pinned) initialise(ctx context.Context, run Runner) (failure *Failure, err error) {
	defer p.LockInit(ctx)()
	setup := p.Invoke(Init)
	if setup.NeedsGet() {
		if _, failure, err = p.Invoke(Get).Run(ctx, run); failure != nil || err != nil {
			return failure, err
		}
	}
	_, failure, err = setup.Run(ctx, run)
	return failure, err
}
