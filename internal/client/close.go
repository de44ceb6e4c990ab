package client

import (
	"context"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/reconcile"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

// Abandon closes the record of a run whose Temporal is gone. It stops nothing.
func (c *Client) Abandon(ctx context.Context, run record.Run) (record.Run, error) {
	if err := c.CheckTemporal(ctx, run); err == nil {
		return run, fault.New(fault.Usage, "The run %s is not lost. If it has yet to end, stop it with: starter run cancel %[1]s", run.ID)
	} else if !fault.Is(err, KindOtherTemporal) {
		return run, err
	}
	return c.closeUnwitnessed(ctx, run, "The run was abandoned by "+Caller())
}

// closeUnwitnessed closes a run that has no history to vouch for the store. No target can then be
// said to have been left alone.
func (c *Client) closeUnwitnessed(ctx context.Context, run record.Run, why string) (record.Run, error) {
	tree, err := c.openTree(ctx, run)
	if err != nil {
		return run, err
	}
	for _, open := range tree {
		if _, err := reconcile.WriteOff(ctx, c.Store, open, "the store has no result, and there is no history to say whether the work started"); err != nil {
			return run, err
		}
	}
	return c.close(ctx, run, wire.Failed, fault.New(fault.OutcomeUnknown, "%s, so how far it got is unknown. Check its targets.", why))
}

// openTree returns a run's open parts, and then the run.
func (c *Client) openTree(ctx context.Context, run record.Run) (tree []record.Run, err error) {
	parts, err := c.Store.Parts(ctx, run.ID)
	for _, part := range parts {
		if part.Status.IsOpen() {
			tree = append(tree, part)
		}
	}
	return append(tree, run), err
}

// close ends the record of a run that no workflow will, with its parts.
func (c *Client) close(ctx context.Context, run record.Run, status wire.RunStatus, problem *fault.Error) (record.Run, error) {
	tree, err := c.openTree(ctx, run)
	if err != nil {
		return run, err
	}
	for _, open := range tree {
		if err := reconcile.MarkUnknown(ctx, c.Store, open); err != nil {
			return run, err
		}
		// Closing one part frees the window for the steps that another still has waiting.
		if run.Command.Branches() && open.Execution != "" {
			if _, err := reconcile.WriteOff(ctx, c.Store, open, "the workflow ended without a result for this target"); err != nil {
				return run, err
			}
		}
		if err := c.Store.FinishRun(ctx, open.ID, status, open.TargetCount, record.Ending{Error: problem}); err != nil {
			return run, err
		}
	}
	if err := terraform.PlanFilesIn(c.Site.StateDir).Sweep(func(id string) bool { return c.Store.MayNeedTerraformPlan(ctx, id) }); err != nil {
		c.Logger.Warn("A saved Terraform plan, which may hold secrets, could not be removed", "error", err)
	}
	return c.Store.Run(ctx, run.ID)
}
