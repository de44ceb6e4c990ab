package render

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
)

// Object writes one JSON object a field at a time, so that its lists need not fit in memory.
// The first error ends all writing, and Close returns it.
type Object struct {
	out    *bufio.Writer
	err    *error
	fields int
}

// NewObject opens the outermost object.
func NewObject(out io.Writer) *Object {
	object := &Object{out: bufio.NewWriter(out), err: new(error)}
	object.write("{")
	return object
}

func (o *Object) write(text string) {
	if *o.err == nil {
		_, *o.err = o.out.WriteString(text)
	}
}

func (o *Object) value(value any) {
	if *o.err != nil {
		return
	}
	if write, isStreamed := value.(streamed); isStreamed {
		*o.err = write(escaping{o.out})
		return
	}
	var text []byte
	if text, *o.err = encode(value); *o.err == nil {
		_, *o.err = o.out.Write(text)
	}
}

func (o *Object) key(name string) {
	if o.fields++; o.fields > 1 {
		o.write(",")
	}
	o.write(`"` + name + `":`)
}

// Set writes a field.
func (o *Object) Set(name string, value any) {
	o.key(name)
	o.value(value)
}

// Nest writes a field that is an object.
func (o *Object) Nest(name string, fill func(*Object)) {
	o.key(name)
	o.write("{")
	fill(&Object{out: o.out, err: o.err})
	o.write("}")
}

// List writes a field that is a list, with each element on a line of its own.
func (o *Object) List(name string, fill func(add func(element any)) error) {
	o.key(name)
	o.list(fill)
}

func (o *Object) list(fill func(add func(element any)) error) {
	o.write("[")
	separator := "\n"
	err := fill(func(element any) {
		o.write(separator)
		o.value(element)
		separator = ",\n"
	})
	if *o.err == nil {
		*o.err = err
	}
	o.write("]")
}

// Close ends the outermost object.
func (o *Object) Close() error { return o.end("}\n") }

// alone writes one value that need not be an object.
func alone(out io.Writer, write func(*Object)) error {
	writer := &Object{out: bufio.NewWriter(out), err: new(error)}
	write(writer)
	return writer.end("\n")
}

func (o *Object) end(last string) error {
	if o.write(last); *o.err != nil {
		return *o.err
	}
	return o.out.Flush()
}

func encode(value any) ([]byte, error) {
	text, err := data.Encode(value)
	return escapeJSON(text), err
}

// escapeJSON spells out the characters that JSON allows raw, and that could steer a terminal. They
// occur only in strings, so the value stays the same.
func escapeJSON(text []byte) []byte {
	mustEscape := func(r rune) bool { return r > '~' && (steers(r) || r == utf8.RuneError) }
	var safe []byte
	for {
		at := 0
		for at < len(text) && text[at] <= '~' { // Most text is, and there may be gigabytes of it.
			at++
		}
		found := bytes.IndexFunc(text[at:], mustEscape)
		at += found
		if found < 0 && safe == nil {
			return text
		} else if found < 0 {
			return append(safe, text...)
		}
		r, size := utf8.DecodeRune(text[at:])
		safe, text = fmt.Appendf(append(safe, text[:at]...), `\u%04x`, r), text[at+size:]
	}
}

// JSON writes one small value.
func JSON(out io.Writer, value any) error {
	text, err := encode(value)
	if err == nil {
		_, err = out.Write(append(text, '\n'))
	}
	return err
}

// Flush passes on what has been written so far.
func (o *Object) Flush() {
	if *o.err == nil {
		*o.err = o.out.Flush()
	}
}
