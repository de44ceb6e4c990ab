package client

import (
	"context"
	"encoding/json"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// Retry is the order that takes up a finished run's unfinished targets.
type Retry struct {
	Order
	// Targets counts them. Unknown names those left out because their outcome is unknown.
	Targets int
	Unknown []string
}

// LatestTry follows a plan's run to the last of its retries, since going on from any other would
// repeat their work. It stops short of the one named own, which is the caller's.
func (c *Client) LatestTry(ctx context.Context, run record.Run, own string) (record.Run, error) {
	for {
		next, err := c.Store.RetriedBy(ctx, run.ID)
		if err != nil {
			return run, err
		} else if next == "" || next == own {
			return c.Refresh(ctx, run)
		}
		if run, err = c.Store.Run(ctx, next); err != nil {
			return run, err
		}
	}
}

// PlanRetry works out the retry of a run.
func (c *Client) PlanRetry(ctx context.Context, run record.Run, withUnknown bool) (retry Retry, err error) {
	if run.Status.IsOpen() {
		return retry, fault.New(fault.Usage, "The run %s has not ended. Follow it with `starter run attach %[1]s`, or cancel it first.", run.ID)
	}
	parts, err := c.Store.Parts(ctx, run.ID)
	if err != nil {
		return retry, err
	}
	retry.Order = Order{Command: run.Command, Subject: "again, after " + run.ID}
	if retry.Request, err = c.Store.Request(ctx, run.Request); err != nil {
		return retry, err
	}
	if run.Command == wire.RunPlan {
		if err := c.checkLogIsWhole(ctx, run); err != nil && !withUnknown {
			return retry, err
		}
		// Only evaluating the plan shows what is left of it.
		retry.Request.RetryOf, retry.Request.RetryUnknown = "", withUnknown
		if run.Status != wire.Completed {
			retry.Request.RetryOf = run.ID
		}
		retry.Input, err = c.inputOf(ctx, run)
		return retry, err
	}
	for _, part := range parts {
		if part.Command == wire.TerraformApply && part.Status == wire.Completed {
			retry.Request.TerraformBy = part.ID
		}
	}
	source := run.ItemSource(parts)
	also := record.Retrying{Unknown: withUnknown}
	if source.Command == wire.ApplyPrep && run.Command == wire.Provision {
		spec, err := c.Store.Spec(ctx, run.ID)
		if also.Succeeded = spec.Object != ""; err != nil {
			return retry, err
		}
	}
	unfinished, unknown, err := c.Store.Unfinished(ctx, source, also)
	if err != nil {
		return retry, err
	}
	retry.Targets, retry.Unknown = len(unfinished), unknown
	for _, part := range append(parts, run) {
		if part.Command.IsTerraform() && part.Resolved {
			retry.Request.SameStateAs = part.ID
		}
	}
	// A run that never had targets is simply repeated. So is a provision that got no further than
	// Terraform: the steps after it have yet to choose theirs.
	if source.Resolved && !source.Command.IsTerraform() {
		retry.Request.RetryOf, retry.Request.RetryUnknown, retry.Request.RetrySucceeded = source.ID, also.Unknown, also.Succeeded
	} else if run.Status != wire.Completed && len(unknown) == 0 {
		retry.Targets = max(retry.Targets, 1)
	}
	retry.Input, err = c.inputOf(ctx, run)
	return retry, err
}

// checkLogIsWhole refuses a plan that may have made calls of which the store knows nothing. Its
// retry would make them again.
func (c *Client) checkLogIsWhole(ctx context.Context, run record.Run) error {
	problem := run.Ending.Error
	if problem == nil || problem.Kind != fault.OutcomeUnknown {
		return nil
	}
	if outcome, err := c.Store.PlanOutcome(ctx, run.ID); err != nil || (outcome != nil && problem.Code != record.CodeLogIsBehind) {
		return err
	}
	return fault.New(fault.OutcomeUnknown, "The store may lack some of the calls that %s made, and a retry would make them again. "+
		"Check the targets, and then use: starter run retry %[1]s --include-unknown", run.ID)
}

// inputOf returns a run's input without its request.
func (c *Client) inputOf(ctx context.Context, run record.Run) (json.RawMessage, error) {
	input := run.Origin.Input
	if input == nil {
		var err error
		if input, err = c.Engine.Input(ctx, refOf(run)); err != nil {
			return nil, fault.New(fault.Engine, "Could not read the input of run %s from Temporal: %v. Start it anew.", run.ID, err)
		}
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(input, &fields); err != nil {
		return nil, err
	}
	delete(fields, "request")
	delete(fields, "reason")
	delete(fields, "prepared_by") // The retry inherits from the run that it takes up.
	return json.Marshal(fields)
}
