// Package markdown keeps users' text literal in the Web UI, which renders summaries as Markdown.
package markdown

import (
	"strings"
	"unicode"
)

// Escape returns text as one line that renders as itself.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsControl(r):
			r = ' '
		case strings.ContainsRune("\\`*_[]<>#|~!&", r):
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
