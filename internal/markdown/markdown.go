// Package markdown keeps users' text literal in the Web UI, which renders summaries as Markdown.
package markdown

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// meaningful finds what the Web UI would act on. The rest is left alone, as Temporal's CLI and
// history show the text unrendered.
var meaningful = regexp.MustCompile(strings.Join([]string{
	"[\\\\`*_\\[\\]<>#|~!&$]", // markup
	`[{}]`,                    // placeholders, such as {runId}
	`^[-+:]|^\d+[.)]`,         // lists
	`:/|(?i:mailto):`,         // bare links
	`-{2,}|\.(?: ?\.)+|\b/\d`, // dashes, ellipses and fractions
	`(?i:\((?:c|r|tm)\))`,     // signs
}, "|"))

// Escape returns text as one line that renders as itself, except that the Web UI curls quotes.
func Escape(text string) string {
	line := strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text))
	return meaningful.ReplaceAllStringFunc(line, escapePunctuation)
}

func escapePunctuation(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsLetter(r) || unicode.IsDigit(r) || r == ' ':
			escaped.WriteRune(r)
		case strings.ContainsRune(`\/`, r):
			// The Web UI takes no backslash before a slash, and misreads a doubled one before markup.
			fmt.Fprintf(&escaped, "&#%d;", r)
		default:
			escaped.WriteString(`\` + string(r))
		}
	}
	return escaped.String()
}

// PageLink links to a run's page. The address must be an escaped URL.
func PageLink(address string) string {
	return "[Open the run's page, with its output](<" + address + ">)"
}
