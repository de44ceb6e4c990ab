// Package cli is the command line of `starter`.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/version"
	"github.com/rivet/rivet/internal/wire"
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

const (
	exitFailed    exitStatus = 1
	exitPartial   exitStatus = 2
	exitCancelled exitStatus = 130
)

func exitFor(status wire.RunStatus) error {
	if code := map[wire.RunStatus]exitStatus{wire.Failed: exitFailed, wire.Partial: exitPartial, wire.Cancelled: exitCancelled}[status]; code != 0 {
		return code
	}
	return nil
}

// printsRun marks the commands whose JSON has a run's shape, even when they fail early.
const printsRun = "prints-run"

// Main runs a command line on the process's own streams, and returns its exit status.
func Main(arguments []string) int {
	return execute(context.Background(), arguments, newConsole(), clients{dial: client.Dial, background: client.ServeInBackground, notifyInBackground: client.NotifyInBackground})
}

func execute(ctx context.Context, arguments []string, terminal *console, reach clients) int {
	a := &app{console: terminal, clients: reach}
	a.settings, a.malformed = settings.Read(os.Getenv)
	defer a.close()
	defer a.seeOffNotifications(ctx, time.Now())
	root := newRoot(a)
	root.SetOut(terminal.out)
	root.SetErr(terminal.errOut)

	command := root
	var err error
	if terminal.calledAs == boltName {
		arguments, err = a.becomeBolt(root, arguments)
	}
	if err == nil {
		command, err = a.dispatch(ctx, root, arguments)
	}
	return int(a.conclude(command, err))
}

// dispatch runs the command that the arguments name.
func (a *app) dispatch(ctx context.Context, root *cobra.Command, arguments []string) (*cobra.Command, error) {
	a.began = false
	root.SetArgs(append([]string{}, arguments...)) // For nil, cobra would read the process's own.
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.began {
		// Cobra refused the command line, perhaps before it had read --format.
		err = fault.New(fault.Usage, "%s. See `%s --help`.", strings.TrimRight(err.Error(), ".\n"), command.CommandPath())
		a.format, a.began = formatIn(arguments), true
	}
	return command, err
}

// conclude reports the error that a command ended with, unless the command has.
func (a *app) conclude(command *cobra.Command, err error) exitStatus {
	if err == nil {
		return 0
	}
	if status, reported := errors.AsType[exitStatus](err); reported && a.asBolt {
		return boltStatus(status)
	} else if reported {
		return status
	}
	problem := fault.From(err)
	a.logs.Print("error", "The command failed with the error "+string(problem.Kind)+".")
	if a.asBolt {
		a.reportAsBolt(a.hinted(problem), wire.Command(pathOf(command)))
	} else {
		a.reportError(problem, command.Annotations[printsRun] != "")
	}
	return exitFailed
}

// pathOf is a command's words, without the program's name.
func pathOf(command *cobra.Command) string {
	_, path, _ := strings.Cut(command.CommandPath(), " ")
	return path
}

func formatIn(arguments []string) string {
	if at := slices.Index(arguments, "--format"); slices.Contains(arguments, "--format=json") ||
		(at >= 0 && at+1 < len(arguments) && arguments[at+1] == formatJSON) {
		return formatJSON
	}
	return ""
}

func (a *app) reportError(problem *fault.Error, asRun bool) {
	problem = a.hinted(problem)
	// If even this cannot be written, the exit status still tells.
	switch {
	case !a.wantsJSON():
		fmt.Fprint(a.errOut, "Error: "+render.Indent(problem.Msg, ""))
	case asRun:
		_ = render.UnstartedJSON(a.out, wire.Failed, problem, a.warnings.list()...)
	default:
		_ = render.JSON(a.out, map[string]*fault.Error{"_error": problem})
	}
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "starter",
		Short: "Run Bolt's work on a fleet as durable workflows",
		Long: "Rivet installs Puppet agents, gathers facts, applies manifests and runs Terraform on an existing Bolt project.\n" +
			"A run outlives its terminal, its worker and its network, and never repeats a change by accident.",
		Example: "  starter apply-prep --targets web\n  starter apply site.pp -t web --noop\n" +
			"  starter command run uptime -t all\n  starter run list",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if a.format == "rainbow" {
				a.format = formatHuman
			}
			if !slices.Contains([]string{"", formatHuman, formatJSON}, a.format) {
				return fmt.Errorf("--format takes human or json, not %q", a.format)
			}
			if err := checkLogLevel(a.logLevel); err != nil {
				return err
			}
			if first, _, _ := strings.Cut(pathOf(command), " "); a.scheduling == nil && (slices.Contains(boltNouns, first) || command.Flag("detach") != nil) {
				a.logged = pathOf(command)
			}
			a.began = true
			return nil
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.projectDir, "project", "", "the Bolt project's `directory` (default: the nearest above this one)")
	flags.StringVar(&a.format, "format", "", "human or json (default: the project's setting)")
	flags.StringVar(&a.engine.Address, "address", "", "a Temporal cluster's `host:port` (default: TEMPORAL_ADDRESS, else a local server)")
	flags.StringVar(&a.engine.Namespace, "namespace", "", "the cluster's namespace (default: TEMPORAL_NAMESPACE)")
	flags.BoolVar(&a.debug, "debug", false, "show the engine's log")
	flags.BoolVar(&a.clearCache, "clear-cache", false, "forget plugins' cached answers first")
	flags.StringVar(&a.logLevel, "log-level", "", "the least `level` to show on stderr: "+strings.Join(project.LogLevels, ", "))
	// Only Bolt's form of output has colours, and no error has a backtrace.
	toggle(flags, "color", "", "", func(on bool) { a.color = &on })
	flags.Bool("trace", false, "")
	hideUndescribed(flags)
	completeWith(root, "log-level", project.LogLevels...)
	completeWith(root, "format", formatHuman, formatJSON)

	addGroup(root, "Hosts:", applyPrepCommand(a), applyCommand(a), commandCommand(a), scriptCommand(a), taskCommand(a), planCommand(a), fileCommand(a), rebootCommand(a))
	addGroup(root, "Infrastructure:", terraformCommand(a), provisionCommand(a))
	addGroup(root, "What is known:", factsCommand(a), inventoryCommand(a), groupCommand(a), lookupCommand(a))
	addGroup(root, "The project:", projectCommand(a), moduleCommand(a), policyCommand(a), secretCommand(a), pluginCommand(a))
	addGroup(root, "The engine:", runCommand(a), scheduleCommand(a), notifyCommand(a), serverCommand(a), stateCommand(a), uiCommand(a), doctorCommand(a), linkBoltCommand(a), pruneCommand(a))
	addLeftOut(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// noun is a command that only holds verbs. Cobra alone would answer a mistyped verb with success.
func noun(name, summary string, verbs ...*cobra.Command) *cobra.Command {
	var names []string
	for _, verb := range verbs {
		if !verb.Hidden {
			names = append(names, verb.Name())
		}
	}
	command := &cobra.Command{
		Use: name, Short: summary,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		Args: func(*cobra.Command, []string) error {
			return fmt.Errorf("`%s` needs one of: %s", name, strings.Join(names, ", "))
		},
		Run: func(*cobra.Command, []string) {},
	}
	command.AddCommand(verbs...)
	return command
}

// takes accepts the named arguments, and more after them if the last name ends in "...".
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, given []string) error {
		required, open := names, len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...")
		if open {
			required = names[:len(names)-1]
		}
		switch {
		case len(given) < len(required):
			return fmt.Errorf("%s is missing", required[len(given)])
		case len(given) > len(required) && !open:
			return errors.New("there are too many arguments. Quote one that has spaces, and put -t before targets")
		}
		return nil
	}
}
