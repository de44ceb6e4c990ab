package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/version"
	"github.com/rivet/rivet/internal/wire"
)

// logging is the console's level, and the files that the project asks for.
type logging struct {
	logLevel string
	// logged names the command, if it writes the files: it is one of Bolt's, or follows a run.
	logged    string
	logs      render.LogFiles
	closeLogs []func() error
}

func checkLogLevel(level string) error {
	if level != "" && !slices.Contains(project.LogLevels, level) {
		return fmt.Errorf("--log-level takes %s, not %q", strings.Join(project.LogLevels, ", "), level)
	}
	return nil
}

// consoleLevel is empty for starter's usual progress.
func (a *app) consoleLevel() render.Threshold {
	level := a.logLevel
	if a.site != nil {
		level = cmp.Or(level, a.site.Project.Output.ConsoleLevel)
	}
	if a.asBolt {
		level = cmp.Or(level, "warn")
	}
	return render.Threshold(level)
}

func (a *app) consoleTakes(level record.Level) bool {
	return cmp.Or(a.consoleLevel(), "info").Takes(level)
}

// openLogs only warns of a file that cannot be written, as no work depends on it.
func (a *app) openLogs() {
	if a.logged == "" {
		return
	}
	for _, log := range a.site.Project.Output.Logs {
		mode := os.O_WRONLY | os.O_CREATE | os.O_APPEND
		if !log.Append && !strings.HasPrefix(a.logged, "run ") { // Those go on with earlier work.
			mode |= os.O_TRUNC
		}
		file, err := os.OpenFile(log.Path, mode, 0o600)
		if err != nil {
			a.warn(fmt.Sprintf("A log is not written: %v. Make its directory, or change it under \"log\" in the project's settings.", err))
			continue
		}
		a.logs, a.closeLogs = append(a.logs, render.LogFile{Out: file, Least: render.Threshold(log.Level)}), append(a.closeLogs, file.Close)
	}
	a.logs.Print("debug", "Rivet "+version.String())
	a.logs.Print("info", fmt.Sprintf("Starting %s in the project %s", a.logged, a.site.Project.Dir))
}

// logEnd logs how a run ended, and why each target failed, as far as that can hold no secret.
func (a *app) logEnd(ctx context.Context, shown *report.Report) {
	if len(a.logs) == 0 {
		return
	}
	say := func(level record.Level, target, text string) {
		a.logs.Add(shown.Run.ID, record.Event{Kind: record.EventMessage, Level: level, Target: target, Text: text})
	}
	for _, item := range shown.Items {
		if item.Status != wire.Failure {
			continue
		}
		if result, err := shown.Result(ctx, item); err == nil && result.Error != nil {
			say("error", item.Target, "Failed. "+wire.BriefOf(result.Problem()).Reason)
		}
	}
	ended := fmt.Sprintf("Run %s: %s after %s.", shown.Run.ID, shown.Run.Status, render.Duration(shown.Elapsed))
	if problem := shown.Run.Ending.Error; problem != nil {
		say("error", "", fmt.Sprintf("%s The error is %s.", ended, wire.BriefOf(problem).Kind))
	} else {
		say("info", "", ended)
	}
}
