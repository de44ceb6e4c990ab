package notify

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
)

// text is the event for people, in what Slack's markup and Markdown have in common.
func (e Event) text() string {
	subject := literal(strings.TrimSpace(string(e.Command) + " " + e.Object))
	if e.Schedule != "" {
		subject = fmt.Sprintf("The schedule %s (%s)", literal(e.Schedule), subject)
	}
	lines := []string{fmt.Sprintf("%s in the project %s %s.", subject, literal(e.Project), e.verb())}
	if e.DriftedCount > 0 {
		lines = append(lines, hostsLine("Drifted", e.DriftedHosts, e.DriftedCount))
	}
	if e.FailedCount > 0 {
		lines = append(lines, hostsLine("Failed", e.FailedHosts, e.FailedCount))
	}
	if e.Error != nil && len(lines) == 1 {
		lines = append(lines, literal(string(e.Error.Kind)+": "+e.Error.Reason))
	}
	next := cmp.Or(map[string]string{forApproval: "approve", forAnswer: "answer"}[e.WaitingFor], "show")
	return strings.TrimSpace(strings.Join(append(lines, literal("starter run "+next+" "+e.Run), e.Link), "\n"))
}

func (e Event) verb() string {
	switch {
	case e.WaitingFor != "":
		return "waits for an " + e.WaitingFor
	case e.Event == site.Recovered:
		return "has recovered"
	case e.Error != nil && e.Error.Kind.IsDrift():
		return "found drift"
	case e.Status == wire.Partial:
		return "partly failed"
	case e.Status == wire.Cancelled:
		return "was cancelled"
	}
	return string(e.Status)
}

func hostsLine(heading string, names []string, count int) string {
	const named = 10
	var shown []string
	for _, name := range names[:min(len(names), named)] {
		shown = append(shown, literal(name))
	}
	line := fmt.Sprintf("%s on %s: %s", heading, wire.Plural(count, "host"), strings.Join(shown, ", "))
	if count > named {
		line += fmt.Sprintf(" and %d more", count-named)
	}
	return line
}

// Slack reads its links and mentions, which are in angle brackets, even inside code.
var inCode = strings.NewReplacer("`", "'", "&", "&amp;", "<", "&lt;", ">", "&gt;")

// literal sets users' text as code that it cannot end, where it is neither markup nor a mention.
func literal(text string) string { return "`" + inCode.Replace(render.Line(text)) + "`" }
