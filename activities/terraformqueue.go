package activities

import (
	"context"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

const turnPoll = 500 * time.Millisecond

func (s *session) terraformConfig() (terraform.Config, error) {
	vars, err := terraform.VarsFromData(s.spec.Vars)
	if err != nil {
		return terraform.Config{}, err
	}
	given := s.spec.Terraform
	return terraform.Config{
		Binary: given.Binary, Dir: given.Dir, State: given.State, StateOut: given.StateOut, Workspace: given.Workspace,
		Targets: given.Targets, VarFiles: given.VarFiles, BackendConfig: s.spec.BackendConfig, Vars: vars,
	}.Resolve(s.config.Site.Project.Dir)
}

// resolveTerraform checks the settings, ties the run to this machine, and joins the state's queue.
func resolveTerraform(ctx context.Context, s *session, run string) (place wire.Workplace, err error) {
	config, err := s.terraformConfig()
	if err != nil {
		place.Refusal, err = s.refuse(ctx, err)
		return place, err
	}
	here := &target.Target{Name: "localhost", Transport: target.Local}
	entry := record.Entry{Member: wire.Member{Name: here.Name, AtHome: true}, Target: here, Proxy: record.NoProxy}
	if err := s.store.FixTargets(ctx, run, []record.Entry{entry}); err != nil {
		return place, err
	}
	place = wire.Workplace{HomeQueue: s.config.HomeQueue, HasTurn: true, NeedsInit: config.NeedsInit()}
	// Reading outputs changes nothing, and need not wait for an apply.
	if s.spec.Command == wire.TerraformOutput {
		return place, nil
	}
	head, err := s.store.JoinQueue(ctx, config.StateKey(), run)
	place.HasTurn = head == run
	return place, err
}

// awaitTurn returns when the turn has come, or when another run than before is ahead.
func awaitTurn(ctx context.Context, s *session, turn wire.Turn) (wire.Turn, error) {
	config, err := s.terraformConfig()
	for err == nil && !s.isCancelled() {
		head, err := s.store.JoinQueue(ctx, config.StateKey(), turn.Run)
		if errors.Is(err, store.ErrNotFound) {
			// The state moved while the run waited, as when another workspace is selected.
			if err = s.store.LeaveQueue(ctx, turn.Run); err == nil {
				head, err = s.store.JoinQueue(ctx, config.StateKey(), turn.Run)
			}
		}
		if err != nil || head == turn.Run {
			return wire.Turn{Run: turn.Run}, err
		}
		ahead, err := s.store.Run(ctx, head)
		if err != nil {
			return turn, err
		}
		if s.hasEnded(ctx, ahead) {
			if err := s.store.LeaveQueue(ctx, head); err != nil {
				return turn, err
			}
			continue
		}
		if ahead.Root != turn.Behind {
			s.notice("Waiting for run %s (%s, started by %s), which is using the same state. "+
				"If it has lost its worker, resume it with: starter run attach %[1]s", ahead.Root, ahead.Command, ahead.Origin.By)
			return wire.Turn{Run: turn.Run, Behind: ahead.Root}, nil
		}
		if err := sleep(ctx, turnPoll); err != nil {
			return turn, err
		}
	}
	return wire.Turn{Run: turn.Run}, nil // The next step reports the cancel, or the faulty settings.
}

// hasEnded notices a run that was terminated, and so never gave up its turn.
func (s *session) hasEnded(ctx context.Context, run record.Run) bool {
	described, err := s.config.Client.DescribeWorkflowExecution(ctx, run.WorkflowID, run.Execution)
	if err != nil {
		return errors.As(err, new(*serviceerror.NotFound))
	}
	return described.GetWorkflowExecutionInfo().GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
}
