package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
	"github.com/rivet/rivet/workflows"
)

// viewFlags say how a run is followed and shown.
type viewFlags struct {
	detach  bool
	stream  bool
	verbose bool
	// terse is --no-verbose, which is not the default of Bolt's commands.
	terse         bool
	showSensitive bool
	saveRerun     *bool
	// boltJSON gives a run that has ended Bolt's JSON, under either name of the program.
	boltJSON bool
}

func (f *viewFlags) addStream(flags *pflag.FlagSet) {
	flags.BoolVar(&f.stream, "stream", false, "show output as it arrives")
	f.addVerbose(flags)
}

func (f *viewFlags) addVerbose(flags *pflag.FlagSet) {
	toggleP(flags, "verbose", "v", "show each result whole: all the facts, or Puppet's report", "", func(on bool) { f.verbose, f.terse = on, !on })
	hideUndescribed(flags)
}

func (f *viewFlags) addShowSensitive(flags *pflag.FlagSet) {
	flags.BoolVar(&f.showSensitive, "show-sensitive", false, "print Terraform's sensitive outputs")
}

func (f *viewFlags) addDetach(flags *pflag.FlagSet) {
	flags.BoolVar(&f.detach, "detach", false, "return once the run has begun, and leave it going")
}

// runFlags belong to every command that starts a run.
type runFlags struct {
	viewFlags
	id      string
	reason  string
	options workflows.Options
}

func (f *runFlags) add(command *cobra.Command) {
	command.Annotations = map[string]string{printsRun: "yes", startsRun: "yes"}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.options.CatchErrors, "catch-errors", false, "go on with the survivors, and exit 2 if any target failed")
	f.addLimits(flags)
	f.addID(flags)
	f.addStream(flags)
}

func (f *runFlags) addID(flags *pflag.FlagSet) {
	flags.StringVar(&f.id, "run-id", "", "name the run; repeating the command then attaches to it")
	f.addReason(flags)
	f.addDetach(flags)
}

func (f *runFlags) addReason(flags *pflag.FlagSet) {
	remarkVar(flags, &f.reason, "reason", "`text` to record on why this is run, such as a ticket")
}

func (f *runFlags) addLimits(flags *pflag.FlagSet) {
	durationVar(flags, &f.options.Timeout, "timeout", "stop a step that takes longer than this on a target")
	countVar(flags, "retries", "extra `attempts` after a fault that may pass, such as a refused connection (default 2)",
		func(retries int) { f.options.Retries = &retries })
}

// fleetFlags belong to the commands that start a run on inventory targets.
type fleetFlags struct {
	runFlags
	targetFlags
	fleet workflows.Fleet
}

func (f *fleetFlags) add(a *app, command *cobra.Command) {
	f.addSelection(a, command)
	flags := command.Flags()
	f.addNoTargets(flags, "allow-no-targets", false, "let a scheduled run complete when no target matches")
	f.runFlags.add(command)
	flags.IntVar(&f.fleet.Canary, "canary", 0, "change this many targets first, and stop if any of them fails")
	flags.Var(amountValue{&f.fleet.BatchSize}, "batch-size", "change this many targets at a time, a whole batch before the next")
	flags.Var(amountValue{&f.fleet.MaxFailures}, "max-failures", "skip the remaining targets once more than this many have failed")
	toggle(flags, "save-rerun", "", "leave .rerun.json as it is", func(on bool) { f.saveRerun = &on })
	f.addAccess(flags)
}

func (f *fleetFlags) addAccess(flags *pflag.FlagSet) {
	flags.IntVarP(&f.fleet.Concurrency, "concurrency", "c", 0, "the most targets in flight (default: the project's setting, 100)")
	flags.BoolVar(&f.fleet.AcceptNewHostKeys, "accept-new-host-keys", false, "trust and record a first-seen host key; a changed one is still refused")
	f.addConnection(flags)
}

// runAsCallOption makes --run-as beat the inventory, as _run_as does in a plan. On Bolt's own
// commands it is a default that the inventory beats.
func (f *fleetFlags) runAsCallOption() { f.fleet.RunAs, _ = f.ssh["run-as"].(string) }

// draft starts the order for a run on a fleet, and completes f.fleet.
func (f *fleetFlags) draft(ctx context.Context, a *app, command wire.Command) (client.Order, error) {
	included, err := f.included(a, nil)
	if err != nil {
		return client.Order{}, err
	}
	exclusions, err := f.exclusions(a)
	if err != nil {
		return client.Order{}, err
	}
	order, err := f.draftFor(ctx, a, command, inventory.Excluding(included, exclusions))
	if f.query != "" {
		order.Subject = "on " + f.query
		if f.fleet.Query = f.query; slices.ContainsFunc(exclusions, inventory.HasPassword) {
			return order, fault.New(fault.Usage, "With --query, --exclude is kept in the run's history. Leave the password out of it.")
		}
		f.fleet.Exclude = exclusions
	}
	return order, err
}

func (f *fleetFlags) draftFor(ctx context.Context, a *app, command wire.Command, patterns []string) (client.Order, error) {
	reading, err := f.reading(ctx, a)
	if err != nil {
		return client.Order{}, err
	}
	order := client.Order{Command: command, Request: record.Request{
		Overrides: reading.Overrides, InventoryText: reading.InventoryText, FreshPlugins: reading.Fresh,
		HieraConfig: reading.HieraConfig, CompileConcurrency: reading.CompileConcurrency,
	}}
	f.fleet.Where, f.fleet.InventoryFile, f.fleet.Modulepath = f.where, reading.InventoryFile, reading.Modulepath
	f.fleet.PuppetDB = f.puppetDB
	f.fleet.FailOnNoTargets = f.failOnNone

	const maxInlineBytes = 2000
	if slices.ContainsFunc(patterns, inventory.HasPassword) ||
		len(strings.Join(patterns, " ")) > maxInlineBytes {
		order.Request.Targets, order.Subject = patterns, "on a stored list of targets"
	} else {
		f.fleet.Targets, order.Subject = patterns, "on "+render.Names(patterns)
	}
	return order, nil
}

// withInput completes an order.
func withInput[Input any](order client.Order, input Input) (client.Order, error) {
	var err error
	order.Input, err = data.Encode(input)
	return order, err
}

// recordedArguments rebuilds the command line without the values that may be secrets.
func recordedArguments(command *cobra.Command, positional []string, without ...string) []string {
	const hidden = "[redacted]"
	nameOnly := func(pair string) string {
		if name, _, isPair := strings.Cut(pair, "="); isPair {
			return name + "=" + hidden
		}
		return pair
	}
	recorded := strings.Fields(command.CommandPath())[1:]
	for i, argument := range positional {
		if i > 0 {
			argument = nameOnly(argument)
		}
		recorded = append(recorded, argument)
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			switch {
			case slices.Contains(without, flag.Name):
				continue
			case flag.Value.Type() == "bool" && value == "false":
				recorded = append(recorded, "--"+flag.Name+"=false")
				continue
			case flag.Value.Type() == "bool":
				recorded = append(recorded, "--"+flag.Name)
				continue
			case slices.Contains([]string{"var", "env-var", "backend-config"}, flag.Name):
				value = nameOnly(value)
			case slices.Contains([]string{"password", "sudo-password", "params", "execute"}, flag.Name),
				(flag.Name == "targets" || flag.Name == "exclude") && inventory.HasPassword(value):
				value = hidden
			}
			recorded = append(recorded, "--"+flag.Name, value)
		}
	})
	return recorded
}
