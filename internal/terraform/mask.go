package terraform

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	masked = "[value redacted]"
	// minMasked spares short values, which are no secrets and would match all over a message.
	minMasked  = 6
	maxOneLine = 200
)

var (
	quoted    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	placeLine = regexp.MustCompile(`(?m)^  (?:with .*|on .+ line \d+.*)$`)
)

// mask hides the values that were passed privately, except in the lines that place an error.
func (p Pinned) mask(text string) string {
	patterns := mapped(p.privateValues(), func(value string) string {
		// Terraform wraps long lines.
		return strings.Join(mapped(strings.Fields(value), regexp.QuoteMeta), `\s+`)
	})
	if len(patterns) == 0 {
		return text
	}
	values, err := regexp.Compile(strings.Join(patterns, "|"))
	if err != nil {
		return masked
	}
	places := append(placeLine.FindAllString(text, -1), "")
	var result strings.Builder
	for i, between := range placeLine.Split(text, -1) {
		result.WriteString(values.ReplaceAllLiteralString(between, masked) + places[i])
	}
	return result.String()
}

// privateValues lists each value in the forms that Terraform may print, longest first.
func (p Pinned) privateValues() []string {
	var values []string
	for _, variable := range p.Vars {
		values = append(values, variable.Value)
		for _, member := range quoted.FindAllString(variable.Value, -1) {
			if text, err := strconv.Unquote(member); err == nil {
				values = append(values, text)
			}
		}
	}
	for name, value := range p.Overrides {
		if !locates(name) || name == "conn_str" {
			values = append(values, value)
		}
	}
	values = slices.DeleteFunc(values, func(value string) bool { return len(strings.TrimSpace(value)) < minMasked })
	values = append(values, mapped(values, func(value string) string {
		escaped := strconv.Quote(value)
		return escaped[1 : len(escaped)-1]
	})...)
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(values)
}

// oneLine makes text from elsewhere short and harmless to a terminal.
func oneLine(text string) string {
	printable := slices.DeleteFunc([]rune(text), func(r rune) bool { return !unicode.IsPrint(r) })
	return string(printable[:min(len(printable), maxOneLine)])
}
