package render

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

type color string

const (
	plainColor color = ""
	red        color = "31"
	green      color = "32"
)

// BoltText writes one run for people, with the lines that scripts look for in Bolt's output.
type BoltText struct {
	Out   io.Writer
	Color bool
	// Terse leaves out each target's result.
	Terse bool

	// open is the run as it was when its targets had been fixed, and positions finds one of them.
	open              *report.Report
	positions         map[string]int
	started, finished map[string]bool
	phase             applyPhase
	// failed counts the targets that no later phase will take.
	failed map[string]bool
}

// applyPhase is one of the two halves of an apply.
type applyPhase struct {
	title    string
	began    time.Time
	failures int
}

func (b *BoltText) line(out io.Writer, shade color, text string) {
	if b.Color && shade != plainColor {
		text = "\x1b[" + string(shade) + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(out, text)
}

// Add shows what an event of a run that is no plan says of its targets. It calls load once.
func (b *BoltText) Add(ctx context.Context, event record.Event, load func() (*report.Report, error)) (err error) {
	if event.Kind != record.EventStage && event.Kind != record.EventStarted && event.Kind != record.EventFinished {
		return nil
	}
	if b.open == nil {
		if b.open, err = load(); err != nil {
			b.open = nil
			return err
		}
		b.positions, b.started, b.finished, b.failed = map[string]int{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
		for _, item := range b.open.Items {
			b.positions[item.Target] = item.Position
		}
	}
	isLast := event.Step == b.open.Run.Command.FinalStep()
	position, known := b.positions[event.Target]
	switch {
	case event.Kind == record.EventStage && b.open.Run.Command == wire.Apply:
		b.beginPhase(event)
	case !known || b.finished[event.Target]:
	case event.Kind == record.EventStarted && isLast && !b.Terse && !b.started[event.Target]:
		b.started[event.Target] = true
		b.start(event.Target)
	case event.Kind == record.EventFinished && (event.Status == wire.Failure || isLast && event.Status == wire.Success):
		if event.Status == wire.Failure && !b.failed[event.Target] {
			b.failed[event.Target] = true
			b.phase.failures++
		}
		err = b.finish(ctx, b.open, record.Item{Position: position, Target: event.Target, Status: event.Status, Step: event.Step})
		b.finished[event.Target] = err == nil
	}
	return err
}

func (b *BoltText) beginPhase(event record.Event) {
	title := "apply catalog"
	if preparing(event.Step) {
		title = "install puppet and gather facts"
	}
	if title == b.phase.title {
		return
	}
	b.endPhase(event.At)
	b.phase = applyPhase{title: title, began: event.At}
	var names []string
	for _, item := range b.open.Items {
		if !b.failed[item.Target] {
			names = append(names, item.Target)
		}
	}
	b.line(b.Out, green, Line(sentence(record.Event{Kind: record.EventBegan, Text: title, Names: names, Count: len(names)})))
}

func (b *BoltText) endPhase(at time.Time) {
	if b.phase.title != "" {
		b.line(b.Out, green, sentence(record.Event{Kind: record.EventEnded, Text: b.phase.title, Count: b.phase.failures, Took: at.Sub(b.phase.began)}))
	}
}

func (b *BoltText) start(target string) { b.line(b.Out, green, "Started on "+Line(target)+"...") }

func (b *BoltText) finish(ctx context.Context, shown *report.Report, item record.Item) error {
	if b.Terse || b.finished[item.Target] {
		return nil
	}
	if item.Status == wire.Skipped {
		// Only one that was stopped midway has something to say.
		if result, err := shown.Result(ctx, item); err != nil || result.Error == nil {
			return err
		}
	}
	if !b.started[item.Target] {
		b.start(item.Target)
	}
	return b.result(ctx, shown, item)
}

// Results writes those that Add has not: of a plan's call, all.
func (b *BoltText) Results(ctx context.Context, shown *report.Report) error {
	for _, item := range shown.Items {
		if err := b.finish(ctx, shown, item); err != nil {
			return err
		}
	}
	return nil
}

// End writes what is left to say of a run that has ended.
func (b *BoltText) End(ctx context.Context, shown *report.Report) error {
	if shown.Run.Command == wire.RunPlan {
		return b.plan(ctx, shown)
	}
	if err := b.Results(ctx, shown); err != nil {
		return err
	}
	b.endPhase(shown.Run.FinishedAt)
	if problem := OwnError(shown); problem != nil {
		b.Error(problem)
	}
	return b.summary(shown.Items, " in "+seconds(shown.Elapsed))
}

func (b *BoltText) plan(ctx context.Context, shown *report.Report) error {
	outcome := shown.Plan
	switch {
	case outcome != nil && outcome.ListsResults && shown.Batches == nil:
		for _, item := range shown.Items {
			if err := b.result(ctx, shown, item); err != nil {
				return err
			}
		}
		return b.summary(shown.Items, "")
	case outcome != nil && len(outcome.Value) == 1 && outcome.Value[0].Target != "":
		return b.result(ctx, shown, report.PieceItem(0, outcome.Value[0]))
	}
	err := writePlanValue(ctx, b.Out, shown)
	if problem := OwnError(shown); problem != nil {
		b.Error(problem)
	}
	return err
}

// Error writes an error, with its place if it has one.
func (b *BoltText) Error(problem *fault.Error) {
	b.line(b.Out, red, strings.TrimRight(Text(problem.Msg), "\n"))
	if file, line := problem.Details["file"], problem.Details["line"]; file != nil && line != nil {
		b.line(b.Out, red, Line(fmt.Sprintf("  (file: %v, line: %v)", file, line)))
	}
}

func (b *BoltText) summary(items []record.Item, took string) error {
	out := bufio.NewWriter(b.Out)
	names := map[wire.Status][]string{}
	for _, item := range items {
		names[item.Status] = append(names[item.Status], item.Target)
	}
	for _, row := range []struct {
		status wire.Status
		verb   string
		shade  color
	}{{wire.Success, "Successful", plainColor}, {wire.Failure, "Failed", red}, {wire.Skipped, "Not finished", plainColor}} {
		if listed := names[row.status]; len(listed) > 0 {
			b.line(out, row.shade, fmt.Sprintf("%s on %s: %s", row.verb, wire.Plural(len(listed), "target"), Line(strings.Join(listed, ","))))
		}
	}
	if len(names[wire.Skipped]) == 0 { // Such a target may or may not have begun.
		fmt.Fprintf(out, "Ran on %s%s\n", wire.Plural(len(items), "target"), took)
	}
	return out.Flush()
}

func (b *BoltText) result(ctx context.Context, shown *report.Report, item record.Item) error {
	result, err := shown.Result(ctx, item)
	if err != nil {
		return err
	}
	value := data.Map{}
	if result.Value != nil {
		if value, err = decodeValue(item, result.Value); err != nil {
			return err
		}
	}
	for _, key := range []string{"_output", "merged_output"} {
		if excerpt, isLong := result.Excerpts[key]; isLong {
			if value[key], err = readExcerpt(ctx, shown, excerpt); err != nil {
				return err
			}
		}
	}
	out := bufio.NewWriter(b.Out)
	switch item.Status {
	case wire.Success:
		b.line(out, green, "Finished on "+Line(item.Target)+":")
	case wire.Skipped:
		b.line(out, red, "Stopped on "+Line(item.Target)+":")
	default:
		b.line(out, red, "Failed on "+Line(item.Target)+":")
	}
	if result.Error != nil {
		b.line(out, red, strings.TrimSuffix(Indent(result.Error.Msg, "  "), "\n"))
	}
	body{text: boltGist(cmp.Or(result.Action, "action"), value)}.write(out)
	return out.Flush()
}

func boltGist(action string, value data.Map) string {
	output, hasOutput := value["_output"].(string)
	if len(value) == 0 || (len(value) == 1 && hasOutput && strings.TrimSpace(output) == "") {
		return strings.ToUpper(action[:1]) + action[1:] + " completed successfully with no result"
	}
	var gist strings.Builder
	switch _, hasReport := value["report"]; {
	case action == "command" || action == "script":
		return text(value, "merged_output")
	case action == "apply" && hasReport:
		for _, log := range puppet.ResourceLogs(value) {
			section(&gist, log)
		}
		section(&gist, output)
	default:
		writeValue(&gist, value)
	}
	return gist.String()
}
