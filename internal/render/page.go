package render

import (
	"context"
	"io"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
)

// Gist is what `run show` prints of one target, with all of its changes. It is not yet safe for a terminal or a page.
func Gist(ctx context.Context, shown *report.Report, item record.Item) (string, error) {
	body, err := bodyOf(ctx, shown, item, RunOptions{folded: &fleetChanges{}})
	return body.text, err
}

// PlanValue writes what a plan returned, unless that is nothing or just its items. It is JSON, which
// is written as it is read, so that the writer can end it with an error.
func PlanValue(ctx context.Context, out io.Writer, shown *report.Report) error {
	if shown.Plan == nil || shown.Plan.Value == nil || shown.Plan.ListsResults {
		return nil
	}
	return document(ctx, shown, shown.Plan.Value)(out)
}
