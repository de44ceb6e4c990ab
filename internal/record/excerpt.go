package record

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/remote/journal"
)

// Excerpt is a text made of an operation's stored output.
type Excerpt struct {
	// Run is the root run.
	Run       string `json:"run"`
	Operation string `json:"operation"`
	Spans     []Span `json:"spans,omitempty"`
	// Suffix follows the spans, as the mark of a cut does.
	Suffix string `json:"suffix,omitempty"`
}

// Size is the length of the text, less its Suffix.
func (e Excerpt) Size() (size int) {
	for _, span := range e.Spans {
		size += span.Size
	}
	return size
}

// Span is a stretch of one stream.
type Span struct {
	Stream journal.Stream `json:"stream"`
	Offset int            `json:"offset"`
	Size   int            `json:"size"`
}

// WriteValue writes the whole value as JSON, without holding its excerpts in memory. No write ends
// within a character.
func (r Result) WriteValue(out io.Writer, open func(Excerpt) io.Reader) error {
	var fields map[string]json.RawMessage
	if err := data.Decode(r.Value, &fields); err != nil {
		return err
	}
	pending := []byte("{")
	for i, key := range slices.Sorted(maps.Keys(fields)) {
		if i > 0 {
			pending = append(pending, ',')
		}
		name, _ := data.Encode(key) // Any string can be encoded.
		pending = append(append(pending, name...), ':')
		excerpt, isApart := r.Excerpts[key]
		if !isApart {
			pending = append(pending, fields[key]...)
			continue
		}
		if _, err := out.Write(append(pending, '"')); err != nil {
			return err
		}
		if err := WriteEscaped(out, open(excerpt)); err != nil {
			return err
		}
		pending = []byte(`"`)
	}
	_, err := out.Write(append(pending, '}'))
	return err
}

// WriteEscaped writes text as it stands between the quotes of a JSON string.
func WriteEscaped(out io.Writer, text io.Reader) error {
	return EachPiece(text, func(piece []byte) error {
		quoted, _ := data.Encode(string(piece)) // Any string can be encoded.
		_, err := out.Write(quoted[1 : len(quoted)-1])
		return err
	})
}

// EachPiece visits a text of any length in pieces that split no character.
func EachPiece(text io.Reader, visit func([]byte) error) error {
	const pieceSize = 32 << 10
	source := bufio.NewReaderSize(text, pieceSize)
	for {
		piece, err := source.Peek(pieceSize)
		if errors.Is(err, io.EOF) {
			return visit(piece)
		} else if err != nil {
			return err
		}
		piece = piece[:WholeCharacters(piece)]
		if err := visit(piece); err != nil {
			return err
		}
		_, _ = source.Discard(len(piece)) // They are in the buffer.
	}
}

// WholeCharacters is the length of text, less a last character that has only begun.
func WholeCharacters(text []byte) int {
	for start := len(text) - 1; start >= max(len(text)-utf8.UTFMax, 0); start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRune(text[start:]) {
			return start
		}
	}
	return len(text)
}
