package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

func runRetryCommand(a *app) *cobra.Command {
	var flags runFlags
	var withUnknown, yes bool
	command := onRun(a, "retry", "Take up a run's failed and skipped targets, each from its first unfinished step")
	command.Annotations = map[string]string{printsRun: "yes"}
	command.RunE = a.performing(&flags, func(ctx context.Context, arguments []string) (client.Order, error) {
		run, err := a.steerable(ctx, arguments[0])
		if err != nil {
			return client.Order{}, err
		}
		named := run.ID
		if run, err = a.client.LatestTry(ctx, run, flags.id); err != nil {
			return client.Order{}, err
		} else if run.ID != named {
			a.warn(fmt.Sprintf("The run %s has been retried before, so this goes on from its latest retry, %s.", named, run.ID))
		}
		if problem := run.Ending.Error; problem != nil && problem.Kind == fault.OutcomeUnknown && !withUnknown {
			return client.Order{}, fault.New(fault.Usage, "%s Add --include-unknown to run it again.", problem.Msg)
		}
		retry, err := a.client.PlanRetry(ctx, run, withUnknown)
		if err != nil {
			return client.Order{}, err
		}
		if err := a.leaveOutUnknown(retry.Unknown, retry.Targets); err != nil {
			return client.Order{}, err
		}
		if problem := run.Ending.Error; retry.Targets == 0 && problem != nil && problem.Kind == fault.Drift {
			return client.Order{}, fault.New(fault.Usage, "The run %s failed only for the changes that it found, so there is nothing to retry. Run its command again.", run.ID)
		}
		if retry.Targets == 0 && retry.Request.RetryOf == "" {
			return client.Order{}, fault.New(fault.Usage, "The run %s completed, so there is nothing to retry.", run.ID)
		}
		retry.Request.RetryEdited = yes
		return retry.Order, rereadSource(&retry.Order)
	})
	command.Flags().BoolVar(&withUnknown, "include-unknown", false, "also take the targets whose outcome is unknown")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "run a plan's finished calls again if they have changed, without asking")
	flags.addID(command.Flags())
	flags.addStream(command.Flags())
	flags.addShowSensitive(command.Flags())
	return command
}

// rereadSource picks up a manifest or script that was mended before the retry.
func rereadSource(order *client.Order) error {
	if _, err := os.Stat(order.Request.ReadFrom); err != nil {
		return nil //nolint:nilerr // The copy in the store serves.
	}
	attach, fresh := attachManifest, *order
	if order.Command == wire.RunScript {
		attach = attachScript
	}
	err := attach(&fresh, order.Request.ReadFrom)
	order.Request.Code, order.Request.Script = fresh.Request.Code, fresh.Request.Script
	return err
}
