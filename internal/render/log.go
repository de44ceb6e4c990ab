package render

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/wire"
)

// LogLine is one line of a run's log.
type LogLine struct {
	Time   time.Time        `json:"time"`
	Kind   record.EventKind `json:"kind"`
	Target string           `json:"target,omitempty"`
	Step   wire.Step        `json:"step,omitempty"`
	Stream journal.Stream   `json:"stream,omitempty"`
	Text   string           `json:"text"`
}

// Log turns a run's events into lines.
type Log struct {
	// Target, if set, keeps only that target's lines.
	Target string
	Emit   func(LogLine)
	lines  lineJoiner
}

// Add takes the next event.
func (l *Log) Add(event record.Event) {
	switch {
	case l.Target != "" && event.Target != l.Target:
	case event.Kind == record.EventOutput:
		l.lines.add(event, l.line)
	case event.Kind == record.EventFinished:
		l.lines.finish(event, l.line)
		fallthrough
	default:
		l.line(event, sentence(event))
	}
}

func (l *Log) line(event record.Event, text string) {
	l.Emit(LogLine{Time: event.At, Kind: event.Kind, Target: event.Target, Step: event.Step, Stream: event.Stream, Text: text})
}

// Print writes the line for people.
func (l LogLine) Print(out io.Writer) {
	fmt.Fprintln(out, l.Time.Local().Format(time.DateTime), labelled(l.Target, l.Stream, l.Text))
}

func labelled(target string, stream journal.Stream, text string) string {
	switch {
	case target == "":
		return Text(text)
	case stream == "":
		return fmt.Sprintf("[%s] %s", Line(target), Text(text))
	}
	return fmt.Sprintf("[%s] %s: %s", Line(target), stream, Text(text))
}

// sentence describes any event but output.
func sentence(event record.Event) string {
	step := string(event.Step)
	if event.Terraform {
		step = "terraform " + step
	}
	switch event.Kind {
	case record.EventStage:
		return fmt.Sprintf("Starting %s on %s", step, wire.Plural(event.Count, "target"))
	case record.EventStarted:
		return step + " started"
	case record.EventFinished:
		verb := map[wire.Status]string{wire.Success: " done", wire.Failure: " failed: ", wire.Skipped: " skipped"}[event.Status]
		if event.Status != wire.Failure {
			return step + verb
		}
		// The text is the error's headline or, if it has none, its message.
		firstLine, _, _ := strings.Cut(strings.TrimSpace(event.Text), "\n")
		return step + verb + firstLine
	case record.EventBegan:
		if event.Group || event.Terraform {
			return "Starting: " + titleOf(event.Text)
		}
		return fmt.Sprintf("Starting: %s on %s", titleOf(event.Text), targetsText(event.Names, event.Count))
	case record.EventEnded:
		if event.Group {
			return fmt.Sprintf("Finished: %s in %s", titleOf(event.Text), seconds(event.Took))
		}
		return fmt.Sprintf("Finished: %s with %s in %s", titleOf(event.Text), wire.Plural(event.Count, "failure"), seconds(event.Took))
	case record.EventWarning:
		return "Warning: " + event.Text
	case record.EventMessage:
		return map[record.Level]string{"warn": "Warning: ", "error": "Error: ", "fatal": "Fatal: "}[event.Level] + event.Text
	case record.EventQuestion:
		return "Asked: " + event.Text
	}
	return event.Text
}

// seconds is the time of a call, in the form that readers of Bolt's output know.
func seconds(took time.Duration) string {
	if took < time.Minute {
		return fmt.Sprintf("%.2f sec", took.Seconds())
	}
	return fmt.Sprintf("%d min, %d sec", took/time.Minute, took%time.Minute/time.Second)
}
