package render

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

// Escapes can make a target's output six times as long, so long texts are escaped in pieces.

// streamed is a value that writes its own JSON.
type streamed func(io.Writer) error

// escaping applies escapeJSON to writes that split no character.
type escaping struct{ io.Writer }

func (e escaping) Write(text []byte) (int, error) {
	_, err := e.Writer.Write(escapeJSON(text))
	return len(text), err
}

// withExcerpts is an item whose value is whole.
func withExcerpts(ctx context.Context, shown *report.Report, entry jsonItem, result record.Result) any {
	if len(result.Excerpts) == 0 {
		return entry
	}
	return streamed(func(out io.Writer) error {
		entry.Value = nil
		text, err := encode(entry)
		if err != nil {
			return err
		}
		// Within a string, these quotes would have backslashes.
		before, after, _ := bytes.Cut(text, []byte(`"value":null`))
		if _, err := out.Write(slices.Concat(before, []byte(`"value":`))); err != nil {
			return err
		}
		if err := result.WriteValue(out, func(excerpt record.Excerpt) io.Reader { return shown.OpenExcerpt(ctx, excerpt) }); err != nil {
			return err
		}
		_, err = out.Write(after)
		return err
	})
}

// body is what people see of one target's result. It is not yet safe for a terminal.
type body struct {
	text string
	// long holds texts by their keys, where text is indented JSON that has "" for them.
	long map[string]string
}

// decodeValue leaves a task's large lists and objects as JSON. They are only indented, and parsed
// they would take many times their size.
func decodeValue(item record.Item, text json.RawMessage) (value data.Map, err error) {
	const large = 1 << 20
	if item.Step != wire.StepTask || len(text) <= large {
		err = data.Decode(text, &value)
		return value, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, err
	}
	value = data.Map{}
	for key, field := range fields {
		var decoded any
		if len(field) > large && field[0] != '"' {
			decoded = field
		} else if err := data.Decode(field, &decoded); err != nil {
			return nil, err
		}
		value[key] = decoded
	}
	return value, nil
}

func readExcerpt(ctx context.Context, shown *report.Report, excerpt record.Excerpt) (string, error) {
	var text strings.Builder
	text.Grow(excerpt.Size() + len(excerpt.Suffix))
	err := record.EachPiece(shown.OpenExcerpt(ctx, excerpt), func(piece []byte) error {
		if !utf8.Valid(piece) {
			piece = []byte(string(bytes.Runes(piece))) // As JSON would mend it.
		}
		text.Write(piece)
		return nil
	})
	return text.String(), err
}

// digest feeds a hash all that the body shows.
func (b body) digest(hash io.Writer) {
	_, _ = strings.NewReader(b.text).WriteTo(hash) // A hash takes anything.
	for _, key := range slices.Sorted(maps.Keys(b.long)) {
		_, _ = strings.NewReader("\x00" + key + b.long[key]).WriteTo(hash)
	}
}

// terminalSafe applies escape to writes that split no character.
type terminalSafe struct{ io.Writer }

func (t terminalSafe) Write(text []byte) (int, error) {
	_, err := io.WriteString(t.Writer, escape(string(text), "\t"))
	return len(text), err
}

// write is Indent(text, "  "). It leaves errors to out, which must keep the first.
func (b body) write(out io.Writer) {
	const shortLine = 64 << 10
	safe := terminalSafe{out}
	for line := range strings.Lines(b.text) {
		key, rest, isField := strings.Cut(strings.TrimPrefix(line, `  "`), `": ""`)
		if long, isLong := b.long[key]; isField && isLong {
			_, _ = io.WriteString(out, `    "`+key+`": "`)
			_ = record.WriteEscaped(safe, strings.NewReader(long))
			_, _ = io.WriteString(out, `"`+rest)
		} else if len(line) <= shortLine {
			_, _ = io.WriteString(out, Indent(line, "  "))
		} else {
			_, _ = io.WriteString(out, "  ")
			_ = record.EachPiece(strings.NewReader(strings.TrimRight(strings.TrimSuffix(line, "\r\n"), " \n")), func(piece []byte) error {
				_, err := safe.Write(piece)
				return err
			})
			_, _ = io.WriteString(out, "\n")
		}
	}
}
