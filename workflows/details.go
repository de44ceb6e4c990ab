package workflows

import (
	"fmt"
	"strings"
	"unicode"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/markdown"
	"github.com/rivet/rivet/internal/wire"
)

// describe sets the run's live details in the Web UI. The headline is Markdown.
func (r *run) describe(headline string) { describe(r.ctx, headline, r.tally) }

func describe(ctx workflow.Context, headline string, tally wire.Tally) {
	var details strings.Builder
	details.WriteString(headline + "\n")
	for _, failure := range tally.First {
		fmt.Fprintf(&details, "\n- **%s** failed: %s", plain(failure.Target), plain(failure.Reason))
	}
	if more := tally.Failed - len(tally.First); more > 0 {
		fmt.Fprintf(&details, "\n- and %d more", more)
	}
	workflow.SetCurrentDetails(ctx, details.String())
}

// plain keeps users' text from being read as Markdown.
func plain(text string) string { return markdown.Escape(text) }

func countsText(succeeded, failed, skipped int) string {
	return fmt.Sprintf("%d succeeded, %d failed, %d skipped", succeeded, failed, skipped)
}

// failureText is the message of a failed workflow, which the Web UI shows without a worker.
func failureText(result Result) string {
	lines := []string{result.Error.Reason}
	for _, failure := range result.Failures {
		lines = append(lines, failure.Target+": "+failure.Reason)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, strings.Join(lines, "\n"))
}
