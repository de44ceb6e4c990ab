package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/version"
	"github.com/rivet/rivet/internal/wire"
)

const (
	// boltName is the name of the link through which starter stands in for Bolt.
	boltName = "bolt"
	// boltVersion is the release that it then claims to be, as it does to plans.
	boltVersion = "4.0.0"
)

// boltLink is what differs when the program is called as bolt.
type boltLink struct {
	// program is boltName, or empty for starter.
	program string
	// asBolt says that the command is also one of Bolt's, and so prints and exits as Bolt does.
	asBolt bool
	color  *bool
	text   *render.BoltText
}

// hint is for Rivet's own sentences that suggest a command.
func (s *boltLink) hint(text string) string { return render.Hint(text, s.program) }

// becomeBolt returns the arguments that mean to root what the given ones mean to Bolt.
func (a *app) becomeBolt(root *cobra.Command, arguments []string) ([]string, error) {
	a.program, root.Use = boltName, boltName
	a.renameInHelp(root)
	line, err := readBoltLine(root, arguments)
	if a.asBolt = !line.isRivets(); err != nil || !a.asBolt {
		return arguments, err
	}
	if line.has("version") && !line.has("help") {
		if fmt.Fprintln(a.out, boltVersion); a.onScreen {
			fmt.Fprintf(a.errOut, "This is Rivet %s, standing in for Bolt.\n", version.String())
		}
		return nil, exitStatus(0)
	}
	return line.arguments()
}

func (a *app) renameInHelp(command *cobra.Command) {
	command.Example, command.Long = a.hint(command.Example), a.hint(command.Long)
	for _, below := range command.Commands() {
		a.renameInHelp(below)
	}
}

// boltStatus is 1 however a run fell short. Only a signal that ends the process shows as itself.
func boltStatus(status exitStatus) exitStatus {
	if status == exitPartial || status == exitCancelled {
		return exitFailed
	}
	return status
}

func (a *app) boltText() *render.BoltText {
	if a.text == nil {
		wanted := os.Getenv("NO_COLOR") == "" && (a.site == nil || a.site.Project.Output.Color)
		if a.color != nil {
			wanted = *a.color
		}
		a.text = &render.BoltText{Out: a.out, Color: wanted && isTerminal(a.out)}
	}
	return a.text
}

// reportAsBolt puts an error on stdout. One in the command line is text in any format.
func (a *app) reportAsBolt(problem *fault.Error, command wire.Command) {
	switch {
	case !a.began || !a.wantsJSON():
		a.boltText().Error(problem)
	case comesAmongItems(problem, command):
		_ = render.JSON(a.out, data.Map{"items": []string{}, "_error": problem})
	default:
		_ = render.JSON(a.out, problem)
	}
}

// comesAmongItems reports whether Bolt would have begun its list of results before it met the error.
// It reads the project, the inventory and the last run's targets first.
func comesAmongItems(problem *fault.Error, command wire.Command) bool {
	namesFile := slices.Contains([]wire.Command{wire.RunScript, wire.Upload, wire.Download}, command)
	switch kind := problem.Kind; {
	case !namesFile && command != wire.RunCommand && command != wire.RunTask:
		return false
	case kind == fault.File:
		return namesFile
	case strings.HasPrefix(string(kind), "bolt.inventory/"):
		return kind == "bolt.inventory/wildcard-error"
	default:
		return !slices.Contains([]fault.Kind{fault.Usage, fault.Validation, fault.Parse, fault.Plugin, fault.UnknownPlugin, fault.UnsupportedHook}, kind)
	}
}

// narrateAsBolt shows each target's result as it comes.
func (f *follower) narrateAsBolt(ctx context.Context) {
	if f.wantsJSON() || f.view.detach {
		f.progress.Results = nil
		return
	}
	text := f.boltText()
	text.Out = aboveProgress{pipeWatcher{f.out, &f.unread}, f.progress}
	if f.run.Command == wire.RunPlan {
		return
	}
	text.Terse = f.view.terse
	f.progress.Watch = func(event record.Event) {
		// What cannot be read now is shown at the end.
		_ = text.Add(ctx, event, func() (*report.Report, error) { return f.reportOf(ctx, f.run.ID) })
	}
}

// aboveProgress takes the live lines off the screen before it writes.
type aboveProgress struct {
	io.Writer
	progress *render.Progress
}

func (w aboveProgress) Write(text []byte) (int, error) {
	w.progress.Clear()
	return w.Writer.Write(text)
}

func (a *app) showAsBolt(ctx context.Context, shown *report.Report, view viewFlags, options render.RunOptions) error {
	problem := render.OwnError(shown)
	switch {
	case shown.Run.Status.IsOpen():
		return render.RunHuman(ctx, a.errOut, shown, options) // Bolt has no words for a run that goes on.
	case shown.IsRefusedPlan() || (problem != nil && shown.Run.Command != wire.RunPlan && len(shown.Items) == 0):
		a.reportAsBolt(a.hinted(problem), shown.Run.Command)
		return nil
	case !a.wantsJSON():
		a.boltText().Terse = view.terse
		return a.boltText().End(ctx, shown)
	case problem != nil && (shown.Run.Command == wire.Apply || shown.Run.Command == wire.Lookup):
		a.warn(problem.Msg) // Its list has no place for one.
	}
	return render.BoltJSON(ctx, a.out, shown)
}

func (a *app) hinted(problem *fault.Error) *fault.Error {
	changed := *problem
	changed.Msg = a.hint(problem.Msg)
	return &changed
}
