// Package textfile reads the files that users write, within a limit and however their editor saved them.
package textfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rivet/rivet/internal/fault"
)

// MaxSize is the most bytes that a project file may hold.
const MaxSize = 64 << 20

// ReadBytes returns a project file's bytes, refusing one over MaxSize.
func ReadBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > MaxSize {
		return nil, tooLarge(path)
	}
	return readAll(path, file)
}

func readAll(name string, stream io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(stream, MaxSize+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(raw) > MaxSize {
		return nil, tooLarge(name)
	}
	return raw, nil
}

// Decode drops a byte-order mark, and turns the UTF-16 that one may announce into UTF-8. Text
// without a mark is left as it is, since scripts and SSH's files may be in any encoding.
func Decode(raw []byte) []byte {
	text, _ := decode(raw, transform.Nop) // Only the fallback refuses anything.
	return text
}

// UTF8 is Decode for text that must be Unicode. Its error names the line, and leaves the file to
// the caller.
func UTF8(raw []byte) ([]byte, error) {
	text, err := decode(raw, encoding.UTF8Validator)
	if err != nil {
		return nil, fault.New(fault.File, "line %d is not UTF-8 text. Save the file as UTF-8.", 1+bytes.Count(text, []byte("\n")))
	}
	return text, nil
}

func decode(raw []byte, unmarked transform.Transformer) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarked), raw)
	return text, err
}

// WithLF ends every line as Unix does.
func WithLF(text []byte) []byte {
	if !bytes.Contains(text, []byte("\r")) {
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

// Read is ReadBytes followed by UTF8.
func Read(path string) ([]byte, error) {
	raw, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return Named(path, raw)
}

// ReadStream is Read for a stream, which errors call name.
func ReadStream(name string, stream io.Reader) ([]byte, error) {
	raw, err := readAll(name, stream)
	if err != nil {
		return nil, err
	}
	return Named(name, raw)
}

// Named is Read for bytes that are at hand, which errors call name.
func Named(name string, raw []byte) ([]byte, error) {
	if len(raw) > MaxSize {
		return nil, tooLarge(name)
	}
	text, err := UTF8(raw)
	if err != nil {
		return nil, fileError(name, "%s: %v", name, err)
	}
	return text, nil
}

func unreadable(name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fileError(name, "Could not read %s: %v. Check the path and its permissions.", name, err)
}

func tooLarge(name string) error {
	return fileError(name, "%s is larger than the limit of %d MiB. Split it into smaller files.", name, MaxSize>>20)
}

func fileError(name, format string, args ...any) *fault.Error {
	return fault.New(fault.File, format, args...).With("path", name)
}
