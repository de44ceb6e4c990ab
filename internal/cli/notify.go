package cli

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/doctor"
	"github.com/rivet/rivet/internal/executable"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/notify"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
)

func notifyCommand(a *app) *cobra.Command {
	return noun("notify", "See and try the notifications that rivet.yaml asks for",
		notifyListCommand(a), notifyTestCommand(a), notifyFlushCommand(a), notifySecretCommand(a), notifyServeCommand(a))
}

// withCourier makes a command that needs the store, and no Temporal.
func (a *app) withCourier(do func(context.Context, *notify.Courier, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		ctx, stop := untilInterrupted(command.Context())
		defer stop()
		if _, err := a.store(ctx); err != nil {
			return err
		}
		return do(ctx, a.courier(), arguments)
	}
}

func notifyListCommand(a *app) *cobra.Command {
	var limit uint
	command := &cobra.Command{
		Use: "list [RUN_ID]", Short: "List the latest notifications and all that are pending, with what became of each",
		Example: "  starter notify list", Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeRuns(a),
		RunE: a.withCourier(func(ctx context.Context, courier *notify.Courier, arguments []string) (err error) {
			var run record.Run
			if len(arguments) > 0 {
				if run, err = client.Find(ctx, a.site, courier.Store, arguments[0]); err != nil {
					return err
				}
			}
			if notices, _ := courier.Store.Notices(ctx); len(notices) > 0 { // The next query meets the same error.
				a.warn(fmt.Sprintf("The receivers of %s have yet to be chosen. `starter notify flush` does that, or says why it cannot.",
					wire.Plural(len(notices), "event")))
			}
			deliveries, err := courier.Store.Deliveries(ctx, run.Root, int(limit))
			if err != nil {
				return err
			}
			return a.printDeliveries(deliveries, "There are no notifications.")
		}),
	}
	const usualLimit = 20
	command.Flags().UintVar(&limit, "limit", usualLimit, "how many to list")
	return command
}

func (a *app) printDeliveries(deliveries []record.Delivery, none string) error {
	if a.wantsJSON() {
		return render.JSON(a.out, map[string][]record.Delivery{"notifications": append([]record.Delivery{}, deliveries...)})
	}
	if len(deliveries) == 0 {
		fmt.Fprintln(a.out, none)
		return nil
	}
	table := render.NewTable(a.out, "RUN", "EVENT", "RECEIVER", "STATUS", "ATTEMPTS", "LAST ATTEMPT", "PROBLEM")
	for _, d := range deliveries {
		tried := "-"
		if d.Attempts > 0 {
			tried = render.Time(d.TriedAt)
		}
		table.Row(d.Run, d.Kind, d.Label, string(d.State), strconv.Itoa(d.Attempts), tried, d.Problem)
	}
	return table.Flush()
}

func notifyTestCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "test [INDEX]", Short: "Send a test event to each receiver, or to notify[INDEX], from this environment",
		Example: "  starter notify test\n  starter notify test 0", Args: cobra.MaximumNArgs(1),
		RunE: a.withCourier(func(ctx context.Context, courier *notify.Courier, arguments []string) error {
			receivers, err := chooseReceivers(a.site, arguments)
			if err != nil {
				return err
			}
			var findings []doctor.Finding
			healthy := true
			for _, receiver := range receivers {
				miss := courier.Try(ctx, receiver)
				findings, healthy = append(findings, doctor.Receiver(receiver, miss, "It took the event.")), healthy && miss == nil
			}
			if err := a.printFindings(findings, healthy); err != nil || healthy {
				return err
			}
			return exitFailed
		}),
	}
}

func chooseReceivers(at *site.Site, index []string) ([]site.Receiver, error) {
	config, err := at.Config()
	if err == nil && len(config.Receivers) == 0 {
		err = fault.New(fault.Usage, "The project has no receivers. List them under notify in %s.", at.Project.Path(site.ConfigFile))
	}
	if err != nil || len(index) == 0 {
		return config.Receivers, err
	}
	chosen, err := strconv.Atoi(index[0])
	if err != nil || chosen < 0 || chosen >= len(config.Receivers) {
		return nil, fault.New(fault.Usage, "%q is not the index of a receiver. Give a number from 0 to %d.", index[0], len(config.Receivers)-1)
	}
	return config.Receivers[chosen : chosen+1], nil
}

func notifyFlushCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "flush", Short: "Try the pending notifications now, and fail if any is left", Example: "  starter notify flush", Args: takes(),
		RunE: a.withCourier(func(ctx context.Context, courier *notify.Courier, _ []string) error {
			// Only a link needs Temporal.
			if notices, _ := courier.Store.Notices(ctx); len(notices) > 0 { // Flush meets the same error.
				c, err := a.connect(ctx)
				if err == nil {
					err = courier.Route(ctx, c.PublicLink)
				}
				if err != nil {
					return err
				}
			}
			left, err := courier.Flush(ctx)
			if err == nil {
				err = a.printDeliveries(left, "No notification is pending.")
			}
			if err == nil && len(left) > 0 {
				return exitFailed
			}
			return err
		}),
	}
}

func notifySecretCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "secret", Short: "Print the secret that signs the events of webhooks which have none of their own",
		Example: "  starter notify secret", Args: takes(),
		RunE: a.withCourier(func(ctx context.Context, courier *notify.Courier, _ []string) error {
			secret, err := courier.Secret(ctx)
			if err != nil {
				return err
			} else if a.wantsJSON() {
				return render.JSON(a.out, map[string]string{"secret": secret})
			}
			fmt.Fprintln(a.out, secret)
			return nil
		}),
	}
}

// notifyServeCommand is the courier that sendNotifications leaves in the background.
func notifyServeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "serve TURN", Hidden: true, Args: takes("TURN"),
		RunE: a.withCourier(func(ctx context.Context, courier *notify.Courier, arguments []string) error {
			executable.CloseInherited(syscall.Stderr)
			courier.Logger = slog.New(slog.NewTextHandler(a.errOut, nil))
			a.leavesNoCourier = true
			return courier.ServeOwn(ctx, arguments[0])
		}),
	}
}
