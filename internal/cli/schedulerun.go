package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// startsRun marks the commands that can be scheduled.
const startsRun = "starts-run"

const (
	unwatched = "nobody watches a tick; see its run with `starter run show` or `starter run logs`"
	notLast   = "ticks neither read nor write .rerun.json; choose targets with --targets, --where or --query"
)

// notForSchedules says why each flag that a run's input cannot hold is refused.
var notForSchedules = map[string]string{
	"run-id": "each tick's run is named after the schedule and the time",
	"detach": unwatched, "stream": unwatched, "verbose": unwatched, "no-verbose": unwatched, "show-sensitive": unwatched,
	"rerun": notLast, "include-unknown": notLast, "save-rerun": notLast, "no-save-rerun": notLast,
}

// scheduling is a command line that is being read for a schedule, and is not to be run.
type scheduling struct {
	timing schedule.Timing
	order  *client.Order
}

// orderOf runs the words as the command that they are, so that a schedule takes just what a run
// does. That command ends in draftTick. There is no order if the words ask for help.
func (a *app) orderOf(ctx context.Context, root *cobra.Command, words []string) (*client.Order, error) {
	if command, _, err := root.Find(words); err != nil || command.Annotations[startsRun] == "" {
		return nil, fault.New(fault.Usage, "After -- comes a command that starts a run: %s.", strings.Join(schedulable(root), ", "))
	}
	format := a.format
	_, err := a.dispatch(ctx, root, words)
	a.format = cmp.Or(a.format, format) // It may have come before the --.
	return a.scheduling.order, err
}

func schedulable(parent *cobra.Command) (paths []string) {
	for _, command := range parent.Commands() {
		if command.Annotations[startsRun] != "" {
			paths = append(paths, pathOf(command))
		}
		paths = append(paths, schedulable(command)...)
	}
	return paths
}

// draftTick stands in for starting the run that draft describes.
func (a *app) draftTick(command *cobra.Command, arguments []string, flags *runFlags, draft drafter) error {
	ctx := command.Context()
	if name := firstGiven(command, func(name string) bool { return notForSchedules[name] != "" }); name != "" {
		return fault.New(fault.Usage, "--%s cannot be scheduled: %s.", name, notForSchedules[name])
	}
	// A change is cut short only on request, even if ticks are then skipped.
	if noop, _ := command.Flags().GetBool("noop"); noop || slices.Contains(onlyReads, wire.Command(pathOf(command))) {
		flags.options.Timeout = cmp.Or(flags.options.Timeout, a.scheduling.timing.LongStepLimit())
	}
	flags.detach = true
	order, err := flags.complete(ctx, draft, arguments)
	if err != nil {
		return err
	}
	order.Arguments = recordedArguments(command, arguments, "project", "format", "address", "namespace")
	a.warnOfCopies(command, arguments, order)
	a.scheduling.order = &order
	return nil
}

// onlyReads leaves out `facts refresh`, which has tighter limits of its own.
var onlyReads = []wire.Command{wire.TerraformPlan, wire.TerraformOutput, wire.Download}

// firstGiven names a flag on the command line that matches, if there is one.
func firstGiven(command *cobra.Command, matches func(name string) bool) (found string) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if found == "" && matches(flag.Name) {
			found = flag.Name
		}
	})
	return found
}

// warnOfCopies names the files that, unlike the project, are not read at each tick.
func (a *app) warnOfCopies(command *cobra.Command, arguments []string, order client.Order) {
	var values []string
	if order.Command == wire.RunCommand {
		values = slices.Clone(arguments)
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if list, isList := flag.Value.(pflag.SliceValue); isList && (flag.Name == "targets" || flag.Name == "exclude") {
			values = append(values, list.GetSlice()...)
		} else if flag.Name == "params" {
			values = append(values, flag.Value.String())
		}
	})
	for _, value := range values {
		if path, isFile := strings.CutPrefix(value, "@"); isFile {
			a.warn(fmt.Sprintf("The schedule keeps what %s holds at present. After an edit, create it again with --replace.", path))
		}
	}
}

// attach gives an order a file of the caller's, and returns the name for it in the input. A run
// takes its content along. A schedule takes only its place, where each tick reads it anew.
func (a *app) attach(order *client.Order, path string, takeAlong func(*client.Order, string) error) (string, error) {
	if a.scheduling == nil {
		return path, takeAlong(order, path)
	}
	order.Subject = path + " " + order.Subject
	if inModule(path) && order.Command != wire.Apply && order.Command != wire.Provision {
		return path, nil
	}
	return a.locate(path)
}

func (a *app) locate(path string) (string, error) {
	locate, err := a.locator()
	if err != nil {
		return "", err
	}
	return locate(path), nil
}
