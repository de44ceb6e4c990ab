package render

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

// group is targets with the same thing to show. It keeps the first item, not the text, so that
// 10,000 different outputs need not fit in memory.
type group struct {
	first record.Item
	names []string
}

// RunHuman writes a run for people: identical results folded together, failures last, then a summary.
func RunHuman(ctx context.Context, to io.Writer, shown *report.Report, options RunOptions) error {
	out := bufio.NewWriter(to)
	if err := Results(ctx, out, shown, options); err != nil {
		return err
	}
	if err := writeParts(ctx, out, shown, options); err != nil {
		return err
	}
	if shown.Outputs != nil {
		fmt.Fprintln(out, "Outputs:")
		Outputs(out, options.outputs(shown))
	}
	if err := writePlanValue(ctx, out, shown); err != nil {
		return err
	}
	var summary strings.Builder
	writeSummary(&summary, shown, options)
	fmt.Fprint(out, Hint(summary.String(), options.Program))
	return out.Flush()
}

// Results writes only the results.
func Results(ctx context.Context, to io.Writer, shown *report.Report, options RunOptions) (err error) {
	out := bufio.NewWriter(to)
	if !options.Verbose {
		if options.folded, err = foldChanges(ctx, shown); err == nil {
			err = options.folded.write(ctx, out, shown)
		}
		if err != nil {
			return err
		}
	}
	groups, err := fold(ctx, shown, options)
	if err != nil {
		return err
	}
	for _, g := range groups {
		body, err := bodyOf(ctx, shown, g.first, options)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, heading(shown, g))
		body.write(out)
	}
	return out.Flush()
}

func fold(ctx context.Context, shown *report.Report, options RunOptions) (groups []*group, err error) {
	byContent := map[[sha256.Size]byte]*group{}
	for _, item := range shown.Items {
		body, err := bodyOf(ctx, shown, item, options)
		if err != nil {
			return nil, err
		}
		if item.Status == wire.Failure && !strings.Contains(strings.TrimSpace(body.text), "\n") {
			body.text = withoutAddresses(body.text, item.Target)
		}
		hash := sha256.New()
		fmt.Fprintf(hash, "%s %s ", item.Status, item.Step)
		body.digest(hash)
		key := [sha256.Size]byte(hash.Sum(nil))
		if byContent[key] == nil {
			byContent[key] = &group{first: item}
			groups = append(groups, byContent[key])
		}
		byContent[key].names = append(byContent[key].names, item.Target)
	}
	order := []wire.Status{wire.Success, report.Running, wire.Skipped, wire.Failure}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Compare(slices.Index(order, a.first.Status), slices.Index(order, b.first.Status))
	})
	return groups, nil
}

var address = regexp.MustCompile(`\b\d+\.\d+\.\d+\.\d+(:\d+)?|\[[0-9a-f:]+\]:\d+|[\w.-]+:\d+\b|SHA256:\S+`)

// withoutAddresses lets messages that differ only in naming their own host fold together.
func withoutAddresses(message, name string) string {
	words := strings.Fields(address.ReplaceAllString(message, "HOST"))
	for i, word := range words {
		if strings.Trim(word, `.,:;()'"`) == name {
			words[i] = "HOST"
		}
	}
	return strings.Join(words, " ")
}

func heading(shown *report.Report, g *group) string {
	verb := map[wire.Status]string{wire.Success: "Succeeded", wire.Failure: "Failed", wire.Skipped: "Skipped", report.Running: "Running"}[g.first.Status]
	switch {
	case g.first.Status == wire.Skipped && shown.Run.Status.IsOpen():
		verb = "Not finished"
	case g.first.Status == report.Pending:
		verb = "Previewed"
	case g.first.Status == wire.Success && g.first.Step == wire.StepPreview:
		verb = "Nothing to change"
	case g.first.Status == wire.Success && g.first.Step == wire.StepFacts:
		verb = "Gathered facts"
	case g.first.Status == wire.Failure && !shown.IsTree() && g.first.Step != shown.Source.Command.FinalStep():
		verb += " at " + string(g.first.Step)
	}
	return verb + " on " + onTargets(g.names)
}

func onTargets(names []string) string {
	if len(names) == 1 {
		return Names(names)
	}
	return fmt.Sprintf("%d targets: %s", len(names), Names(names))
}

// Outputs writes Terraform's, one to a line.
func Outputs(out io.Writer, outputs terraform.Outputs) {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		// Encoding the value anew undoes Terraform's escapes for <, > and &.
		var value any
		_ = data.Decode(outputs[name].Value, &value) // It has been parsed once already.
		fmt.Fprintf(out, "  %s = %s\n", Line(name), compact(value))
	}
}

func writeSummary(out io.Writer, shown *report.Report, options RunOptions) {
	run, counts := shown.Run, record.CountItems(shown.Items)
	if len(shown.Items) > 0 {
		fmt.Fprintln(out)
	}
	if problem := run.Ending.Error; problem != nil && run.Status == wire.Failed && run.Command == wire.RunPlan {
		fmt.Fprint(out, Indent(WithPlace(problem).Msg, ""))
	} else if problem != nil && !run.Status.IsOpen() && problem.Kind != fault.RunFailure {
		fmt.Fprint(out, Indent(problem.Msg, ""))
	}
	unfinished := fmt.Sprintf("%d skipped", counts.Skipped)
	if run.Status.IsOpen() {
		running := len(shown.Items) - counts.Succeeded - counts.Failed - counts.Skipped
		unfinished = fmt.Sprintf("%d running, %d to go", running, counts.Skipped)
	}
	fmt.Fprintf(out, "Run %s: %s after %s.", Line(run.ID), run.Status, Duration(shown.Elapsed))
	if !shown.IsTree() || (shown.Plan != nil && shown.Plan.ListsResults) {
		fmt.Fprintf(out, " %d succeeded, %d failed, %s.", counts.Succeeded, counts.Failed, unfinished)
	}
	fmt.Fprintln(out)
	switch {
	case run.Status == wire.Waiting && run.Review == nil:
		fmt.Fprintf(out, "Answer with: starter run answer %s ANSWER\n", Line(run.ID))
	case run.Status == wire.Waiting:
		fmt.Fprintf(out, "Answer with `starter run approve %s` or `starter run reject %[1]s`.\n", Line(run.ID))
	case options.Resume != "":
		fmt.Fprintf(out, "It has no worker. Resume it with: %s\n", Line(options.Resume))
	case run.Status.IsOpen():
		fmt.Fprintf(out, "Follow it with: starter run attach %s\n", Line(run.ID))
	case run.Command == wire.RunPlan && run.Status != wire.Completed && len(shown.Calls) > 0:
		fmt.Fprintf(out, "Go on from where it stopped with: starter run retry %s\n", Line(run.ID))
	case counts.Failed+counts.Skipped > 0 && run.Status != wire.Completed && !shown.Source.Command.IsTerraform():
		fmt.Fprintf(out, "Try the unfinished targets again with: starter run retry %s\n", Line(run.ID))
	}
}
