package render

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/record"
)

// Threshold is the lowest level that a log takes: one of project.LogLevels. Any other takes nothing.
type Threshold string

// Takes reports whether a line of this level belongs in the log.
func (t Threshold) Takes(level record.Level) bool {
	least := slices.Index(project.LogLevels, string(t))
	return least >= 0 && slices.Index(project.LogLevels, string(level)) >= least
}

// levelOf is the level at which an event is logged.
func levelOf(event record.Event) record.Level {
	switch {
	case event.Kind == record.EventWarning:
		return "warn"
	case event.Level == "verbose", event.Kind == record.EventStarted && !event.Terraform:
		return "debug"
	case event.Level == "message":
		return "info"
	}
	return cmp.Or(event.Level, "info")
}

// LogFile is one of the logs that a project asks for.
type LogFile struct {
	Out   io.Writer
	Least Threshold
}

// LogFiles are plain text, unlike the store. So they get what happened, and what a plan or Rivet
// chose to say, and nothing that was sent to a target or came from one.
type LogFiles []LogFile

var commandInTitle = regexp.MustCompile(`(?s)\bcommand '.*'`)

// Add logs an event of a run.
func (l LogFiles) Add(run string, event record.Event) {
	if len(l) == 0 || event.Kind == record.EventOutput {
		return
	}
	switch event.Kind {
	case record.EventFinished:
		event.Text = ""
	case record.EventBegan, record.EventEnded, record.EventNotice:
		event.Text = commandInTitle.ReplaceAllString(event.Text, "command")
	}
	text := event.Text
	if event.Kind != record.EventMessage && event.Kind != record.EventWarning {
		text = strings.TrimSuffix(sentence(event), ": ")
	}
	l.write(cmp.Or(event.At, time.Now()), levelOf(event), run, labelled(event.Target, "", text))
}

// Print logs a line of the command's own.
func (l LogFiles) Print(level record.Level, text string) {
	l.write(time.Now(), level, "main", Text(text))
}

// write keeps to the columns of Bolt's logs, with the run in place of the thread. Further lines
// are indented, so that none can pass for an entry.
func (l LogFiles) write(at time.Time, level record.Level, source, text string) {
	for _, file := range l {
		if file.Least.Takes(level) {
			// One write, as other commands may share the file. A full disk must not stop a run.
			fmt.Fprintf(file.Out, "%s %-6s [%s] [Rivet] %s\n", at.Local().Format("2006-01-02T15:04:05.000000"),
				strings.ToUpper(string(level)), source, strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  "))
		}
	}
}
