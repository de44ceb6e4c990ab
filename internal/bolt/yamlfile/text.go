package yamlfile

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

// MaxFileSize is the most bytes that a project file may hold.
const MaxFileSize = 64 << 20

// ReadFile returns a project file's bytes, refusing one over MaxFileSize.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > MaxFileSize {
		return nil, tooLarge(path)
	}
	return ReadAll(path, file)
}

// ReadAll is ReadFile for a stream, which errors call name.
func ReadAll(name string, stream io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(stream, MaxFileSize+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(raw) > MaxFileSize {
		return nil, tooLarge(name)
	}
	return raw, nil
}

// Text decodes UTF-8, or UTF-16 with a byte-order mark, and drops the mark. Its error names
// the line, and leaves the file to the caller.
func Text(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), raw)
	if err != nil {
		return nil, fault.New(fault.File, "line %d is not UTF-8 text. Save the file as UTF-8.", lineAt(text, len(text)))
	}
	return text, nil
}

// ReadText is ReadFile followed by Text.
func ReadText(path string) ([]byte, error) {
	raw, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := Text(raw)
	if err != nil {
		return nil, fileError(path, "%s: %v", path, err)
	}
	return text, nil
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func unreadable(name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fileError(name, "Could not read %s: %v. Check the path and its permissions.", name, err)
}

func tooLarge(name string) error {
	return fileError(name, "%s is larger than the limit of %d MiB. Split it into smaller files.", name, MaxFileSize>>20)
}

func fileError(name, format string, args ...any) *fault.Error {
	return fault.New(fault.File, format, args...).With("path", name)
}
