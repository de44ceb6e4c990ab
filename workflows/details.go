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
func (r *run) describe(headline string) { r.describeWith(headline, r.tally) }

func (r *run) describeWith(headline string, tally wire.Tally) {
	if r.approvedBy != "" {
		headline += "\n\nApproved by " + plain(r.approvedBy) + "."
	}
	if r.Page != "" {
		headline = markdown.PageLink(r.Page) + "\n\n" + headline
	}
	describe(r.ctx, headline, tally)
}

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

func endingText(result Result) string {
	text := fmt.Sprintf("**%s**: %s", result.Status, countsText(result.Succeeded, result.Failed, result.Skipped))
	if result.Stopped > 0 {
		text += "\n\nStopped midway: " + plain(strings.Join(result.StoppedTargets, ", "))
	}
	if more := result.Stopped - len(result.StoppedTargets); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	if result.OutputsNote != "" {
		text += "\n\n" + plain(result.OutputsNote)
	}
	return text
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
