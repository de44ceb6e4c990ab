package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

type jsonCall struct {
	ID          string         `json:"run_id"`
	Command     wire.Command   `json:"command"`
	Title       string         `json:"title"`
	File        string         `json:"file,omitempty"`
	Line        int            `json:"line,omitempty"`
	Status      wire.RunStatus `json:"status"`
	StartedAt   time.Time      `json:"started_at"`
	ElapsedTime float64        `json:"elapsed_time"`
	Targets     []string       `json:"targets"`
	wire.Counts
	Reused int        `json:"reused,omitempty"`
	Calls  []jsonCall `json:"calls,omitempty"`
}

func jsonCalls(calls []report.Call) []jsonCall {
	listed := make([]jsonCall, len(calls))
	for i, call := range calls {
		said := call.Run.Call()
		listed[i] = jsonCall{
			ID: call.Run.ID, Command: call.Run.Command, Title: said.Title, File: said.File, Line: said.Line, Status: call.Run.Status,
			StartedAt: call.Run.CreatedAt, ElapsedTime: call.Elapsed.Round(time.Millisecond).Seconds(),
			Targets: append([]string{}, call.Targets...), Counts: call.Counts, Reused: said.Reused, Calls: jsonCalls(call.Calls),
		}
	}
	return listed
}

// Calls writes the tree of a run's calls. Those of a loop that all went well take one line.
func Calls(out io.Writer, shown *report.Report) {
	if len(shown.Calls) > 0 {
		writeCalls(out, shown.Calls, "")
		fmt.Fprintln(out)
	}
}

func writeCalls(out io.Writer, calls []report.Call, indent string) {
	for len(calls) > 0 {
		alike := 1
		for alike < len(calls) && repeats(calls[0], calls[alike]) {
			alike++
		}
		stem, below := "├─ ", "│  "
		if alike == len(calls) {
			stem, below = "└─ ", "   "
		}
		fmt.Fprintln(out, indent+stem+Line(callLine(calls[:alike])))
		writeCalls(out, calls[0].Calls, indent+below)
		calls = calls[alike:]
	}
}

func repeats(first, next report.Call) bool {
	plain := func(call report.Call) bool { return call.Run.Status == wire.Completed && len(call.Calls) == 0 }
	return plain(first) && plain(next) && first.Run.Call() == next.Run.Call()
}

func callLine(calls []report.Call) string {
	first, said := calls[0], calls[0].Run.Call()
	var targets []string
	var took time.Duration
	seen := map[string]bool{}
	for _, call := range calls {
		took += call.Elapsed
		for _, name := range call.Targets {
			if !seen[name] {
				targets, seen[name] = append(targets, name), true
			}
		}
	}
	line := titleOf(said.Title)
	if len(calls) > 1 {
		line += fmt.Sprintf(", %d times", len(calls))
	}
	if len(targets) > 0 && !first.Run.Command.IsTerraform() {
		line += " on " + targetsText(targets, len(targets))
	}
	facts := []string{outcomeOf(first), Duration(took), said.Place()}
	if said.Reused > 0 {
		facts = slices.Insert(facts, 1, "reused on "+wire.Plural(said.Reused, "target"))
	}
	if first.Run.Status != wire.Completed && first.Run.Command != wire.Group {
		facts = append(facts, first.Run.ID) // `run show` takes it.
	}
	return line + ": " + strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), " · ")
}

func outcomeOf(call report.Call) string {
	if call.Counts.Failed > 0 && !call.Run.Status.IsOpen() {
		return fmt.Sprintf("failed on %d of %d", call.Counts.Failed, len(call.Targets))
	}
	return string(call.Run.Status)
}

// titleOf keeps a long command from swamping its line.
func titleOf(title string) string {
	const maxTitle = 100
	return wire.Shorten(strings.Join(strings.Fields(title), " "), maxTitle)
}

// targetsText names a few targets, and counts many.
func targetsText(first []string, count int) string {
	if count > record.NamedTargets || count == 0 {
		return wire.Plural(count, "target")
	}
	return strings.Join(first, ", ")
}
