package notify

import (
	"context"
	"fmt"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Linker gives a run's page, without what signs its holder in.
type Linker func(record.Run) string

// Route turns the notices in the store into deliveries. It reaches no receiver, and any number of
// processes may do it at once. While the project's file has a mistake, the notices wait.
func (c *Courier) Route(ctx context.Context, link Linker) error {
	notices, err := c.Store.Notices(ctx)
	if err != nil || len(notices) == 0 {
		return err
	}
	config, err := c.Site.Config()
	if err != nil {
		return err
	}
	for _, notice := range notices {
		err := c.route(ctx, notice, config.Receivers, link)
		if isLost(err) { // It would hold up all that follow.
			c.Logger.Warn("No notification can be made for the run "+notice.Run, "error", err)
			err = c.Store.Route(ctx, notice, notice.Run, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Courier) route(ctx context.Context, notice record.Notice, receivers []site.Receiver, link Linker) error {
	run, err := c.Store.Run(ctx, notice.Run)
	if err != nil {
		return err
	}
	work, err := c.workOf(ctx, run)
	if isLost(err) {
		work = run.ID
	} else if err != nil {
		return err
	}
	occasion := site.Occasion(run.Status)
	if notice.Question != "" {
		occasion = site.Occasion(wire.Waiting)
	} else if run.Status == wire.Completed {
		if failing, err := c.Store.WasFailing(ctx, work, notice.At); err != nil {
			return err
		} else if failing {
			occasion = site.Recovered
		}
	}
	var deliveries []record.Delivery
	for _, receiver := range receivers {
		if receiver.Wants(occasion) {
			deliveries = append(deliveries, record.Delivery{
				Event: eventID(run, notice), Kind: string(occasion), Receiver: c.digest(receiver), Label: receiver.Label(), OwnWorker: run.Origin.OwnWorker,
			})
		}
	}
	if deliveries != nil {
		event, err := c.describe(ctx, run, notice, occasion, link(run))
		if err == nil {
			// Every attempt sends these same bytes.
			_, err = c.Store.AddBlob(ctx, store.OfRun(run.ID), event.ID, event.encode())
		}
		if err != nil {
			return err
		}
	}
	return c.Store.Route(ctx, notice, work, deliveries)
}

// workOf is the same for runs of which one can recover from another: those of a schedule, a run
// and its retry, or those that do the same thing to the same targets. A mended file is the same thing.
func (c *Courier) workOf(ctx context.Context, run record.Run) (string, error) {
	if run.Schedule != "" {
		return "schedule " + run.Schedule, nil
	}
	if run.Status == wire.Completed && run.Resolved && run.TargetCount == 0 {
		return run.ID, nil // It found no targets, so it shows nothing to be mended.
	}
	spec, err := c.Store.Spec(ctx, run.ID)
	if err != nil {
		return "", err
	}
	request, err := c.Store.Request(ctx, run.Request)
	if err != nil {
		return "", err
	}
	if request.RetryOf != "" {
		if work, err := c.Store.WorkOf(ctx, request.RetryOf); work != "" || err != nil {
			return work, err
		}
	}
	if spec = request.Merge(spec); spec.Object != "" {
		spec.Code = ""
	}
	what, err := data.Encode([]any{
		run.Command, spec.Object, spec.Code, spec.Arguments, spec.Params, request.Pairs, request.PlanParams, spec.Destination, spec.Noop, spec.FailOnChanges,
		spec.Targets, spec.Exclude, spec.Where, spec.Query, spec.InventoryFile, spec.Terraform.Dir, spec.Terraform.State, spec.Terraform.Workspace,
	})
	return c.Store.Fingerprint(what), err
}

// digest stands for where a receiver is, so that it keeps its deliveries when the list is reordered.
func (c *Courier) digest(receiver site.Receiver) string {
	return c.Store.Fingerprint(fmt.Appendf(nil, "%q %v", receiver.Command, receiver.Webhook))
}
