// Package render shows runs and their progress, to people and as JSON. All text that came from a
// user or a target passes through Text or Line, so it cannot steer a terminal.
package render

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Text makes control characters visible, keeping line breaks and tabs.
func Text(text string) string { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

// Line is Text for what must stay on one line.
func Line(text string) string { return escape(text, "") }

func steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func escape(text, kept string) string {
	plain := 0
	for plain < len(text) && text[plain] >= ' ' && text[plain] <= '~' {
		plain++
	}
	if plain == len(text) {
		return text
	}
	var safe strings.Builder
	safe.WriteString(text[:plain])
	for _, r := range strings.ToValidUTF8(text[plain:], "\uFFFD") {
		if steers(r) && !strings.ContainsRune(kept, r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Indent returns Text(text) with each line indented, and ended.
func Indent(text, by string) string {
	var indented strings.Builder
	for line := range strings.Lines(Text(text)) {
		indented.WriteString(strings.TrimRight(by+line, " \n") + "\n")
	}
	return indented.String()
}

// Names lists the first few names, and counts the rest.
func Names(names []string) string {
	const shown = 10
	if len(names) <= shown {
		return Line(strings.Join(names, ", "))
	}
	return fmt.Sprintf("%s and %d more", Line(strings.Join(names[:shown], ", ")), len(names)-shown)
}

// Duration rounds to what a person cares about.
func Duration(length time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case length < 10*time.Second:
		return fmt.Sprintf("%.1fs", length.Seconds())
	case length < time.Hour:
		return length.Round(time.Second).String()
	case length < 2*day:
		return strings.TrimSuffix(length.Round(time.Minute).String(), "0s")
	}
	return fmt.Sprintf("%dd", length/day)
}

// Time is a moment in the local zone.
func Time(moment time.Time) string { return moment.Local().Format("2006-01-02 15:04:05 MST") }

// Bar draws part out of whole.
func Bar(part, whole, width int) string {
	filled := min(width, (part*width+whole-1)/max(whole, 1))
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

// Table aligns rows of cells.
type Table struct {
	out     io.Writer
	aligned *strings.Builder
	writer  *tabwriter.Writer
}

// NewTable starts a table, with a heading if one is given.
func NewTable(out io.Writer, heading ...string) Table {
	table := Table{out: out, aligned: &strings.Builder{}}
	table.writer = tabwriter.NewWriter(table.aligned, 0, 0, 2, ' ', 0)
	if len(heading) > 0 {
		table.Row(heading...)
	}
	return table
}

// Row adds a row.
func (t Table) Row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = Line(cell)
	}
	fmt.Fprintln(t.writer, strings.Join(safe, "\t"))
}

// Flush prints the table.
func (t Table) Flush() error {
	if err := t.writer.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(t.out, Indent(t.aligned.String(), "")) // It trims the padding of empty last cells.
	return err
}
