package render

import (
	"context"
	"fmt"
	"io"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/report"
)

// Origin writes who started a run, why, and from which code.
func Origin(out io.Writer, shown *report.Report) {
	run, what := shown.Run, string(shown.Run.Command)
	if len(run.Origin.Arguments) > 0 {
		what = shellquote.Join(run.Origin.Arguments...)
	}
	fmt.Fprintf(out, "%s\nStarted %s by %s\n", Line(what), Time(run.CreatedAt), Line(run.Origin.By))
	if run.Origin.Reason != "" {
		fmt.Fprintln(out, "Reason:", Line(run.Origin.Reason))
	}
	own, workers := run.Origin.Checkouts()
	if own != nil {
		fmt.Fprintln(out, "Commit:", Line(own.String()))
	}
	if workers != nil {
		fmt.Fprintln(out, "The worker's commit:", Line(workers.String()))
	}
	if shown.Only != nil {
		fmt.Fprintf(out, "Only the part of %s is shown.\n", Names(shown.Only))
	}
	fmt.Fprintln(out)
}

func originJSON(object *Object, shown *report.Report) {
	origin := shown.Run.Origin
	if earlier := origin.RetryOf(); earlier != "" {
		object.Set("retry_of", earlier)
	}
	if origin.Reason != "" {
		object.Set("reason", origin.Reason)
	}
	own, workers := origin.Checkouts()
	if own != nil {
		object.Set("git", own)
	}
	if workers != nil {
		object.Set("worker_git", workers)
	}
	if approvals := record.Approvals(shown.Questions); approvals != nil {
		object.Set("approvals", approvals)
	}
}

// writeParts shows the results of a narrowed tree, call by call.
func writeParts(ctx context.Context, out io.Writer, shown *report.Report, options RunOptions) error {
	for _, part := range shown.Parts {
		fmt.Fprintln(out, Line(titleOf(part.Run.Call().Title)))
		if err := Results(ctx, out, part, options); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	return nil
}

// allItems are the report's own, or those of a narrowed tree's calls.
func allItems(ctx context.Context, shown *report.Report) func(add func(any)) error {
	return func(add func(any)) error {
		for _, part := range append([]*report.Report{shown}, shown.Parts...) {
			if err := itemsOf(ctx, part, func(record.Item) bool { return true })(add); err != nil {
				return err
			}
		}
		return nil
	}
}
