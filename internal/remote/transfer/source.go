// Package transfer copies files to and from targets. Each file arrives as one whole version, or
// the transfer fails and leaves its destination alone.
package transfer

import (
	"context"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
)

// MaxEntries bounds the files and directories of one upload or download.
const MaxEntries = 100_000

// List returns a file, or a directory and all in it. Links are followed, as scp does.
func List(source string) (Source, error) {
	var entries []record.FileEntry
	var walk func(relative string, ancestors []fs.FileInfo) error
	walk = func(relative string, ancestors []fs.FileInfo) error {
		full := localPath(source, relative)
		info, err := os.Stat(full)
		switch {
		case err != nil:
			return unreadable(err)
		case len(entries) == MaxEntries:
			return fault.New(fault.Limit, "%s holds more than %d files. Upload an archive instead.", source, MaxEntries)
		case info.Mode().IsRegular():
			entries = append(entries, record.FileEntry{Path: relative, Mode: info.Mode().Perm(), Size: info.Size()})
			return nil
		case !info.IsDir():
			return fault.New(fault.File, "%s is neither a file nor a directory, so it cannot be uploaded.", full)
		case slices.ContainsFunc(ancestors, func(ancestor fs.FileInfo) bool { return os.SameFile(ancestor, info) }):
			return fault.New(fault.File, "%s links to a directory that holds it. Remove the link.", full)
		}
		entries = append(entries, record.FileEntry{Path: relative, Mode: fs.ModeDir | info.Mode().Perm()})
		children, err := os.ReadDir(full)
		if err != nil {
			return unreadable(err)
		}
		for _, child := range children {
			if err := walk(path.Join(relative, child.Name()), append(ancestors, info)); err != nil {
				return err
			}
		}
		return nil
	}
	err := walk(filepath.Base(source), nil)
	return Source{Entries: entries, Open: OnDisk(source)}, err
}

func localPath(source, entryPath string) string {
	return filepath.Join(filepath.Dir(source), entryPath)
}

// Opener gives an entry's content as it is at that moment.
type Opener func(record.FileEntry) (io.ReadCloser, error)

// OnDisk opens the entries of List(source).
func OnDisk(source string) Opener {
	return func(entry record.FileEntry) (io.ReadCloser, error) {
		file, err := os.Open(localPath(source, entry.Path))
		if err != nil {
			return nil, unreadable(err)
		}
		return file, nil
	}
}

// Source is the files of an upload.
type Source struct {
	Entries []record.FileEntry
	Open    Opener
}

// Pin records each file's digest, which fixes the version that Read accepts. It guards against
// edits, not forgery, and a cryptographic digest would double the cost of a large upload.
func (s Source) Pin(ctx context.Context) error {
	buffer := make([]byte, 256<<10)
	for i, entry := range s.Entries {
		if entry.Mode.IsDir() {
			continue
		}
		if err := s.Read(entry, func(content io.Reader) error {
			digest := xxhash.New()
			for ctx.Err() == nil {
				n, err := content.Read(buffer)
				if _, _ = digest.Write(buffer[:n]); err == io.EOF { //nolint:errorlint // A store's error may wrap it.
					s.Entries[i].Digest = hex.EncodeToString(digest.Sum(nil))
					return nil
				} else if err != nil {
					return err
				}
			}
			return context.Cause(ctx)
		}); err != nil {
			return err
		}
	}
	return nil
}

// Read passes an entry's content to use. Content of another version gives an error in place of
// its last bytes, so that it can never pass for whole.
func (s Source) Read(entry record.FileEntry, use func(io.Reader) error) error {
	content, err := s.Open(entry)
	if err != nil {
		return err
	}
	defer content.Close()
	return use(&checkedReader{content: content, entry: entry, left: entry.Size, digest: xxhash.New()})
}

func (s Source) copy(into io.Writer, entry record.FileEntry, buffer []byte) error {
	return s.Read(entry, func(content io.Reader) error {
		_, err := io.CopyBuffer(into, content, buffer)
		return err
	})
}

type checkedReader struct {
	content io.Reader
	entry   record.FileEntry
	left    int64
	digest  hash.Hash
	whole   bool
}

func (r *checkedReader) Read(buffer []byte) (int, error) {
	if r.whole {
		return 0, io.EOF
	}
	n, err := io.ReadFull(r.content, buffer[:min(int64(len(buffer)), r.left)])
	if r.left -= int64(n); r.entry.Digest != "" {
		r.digest.Write(buffer[:n])
	}
	if err == nil && r.left == 0 {
		err = r.checkEnd()
	}
	switch {
	case err == io.EOF, err == io.ErrUnexpectedEOF: //nolint:errorlint // A store's error may wrap these.
		return 0, r.changed()
	case errors.As(err, new(*fs.PathError)):
		return 0, unreadable(err)
	case err != nil:
		return 0, err
	}
	return n, nil
}

func (r *checkedReader) checkEnd() error {
	more, err := io.ReadFull(r.content, make([]byte, 1))
	switch {
	case more > 0, r.entry.Digest != "" && r.entry.Digest != hex.EncodeToString(r.digest.Sum(nil)):
		return r.changed()
	case err != io.EOF: //nolint:errorlint // A store's error may wrap it.
		return err
	}
	r.whole = true
	return nil
}

func (r *checkedReader) changed() error {
	return fault.New(fault.File, "The upload's source %q has changed since the run began, so the destination was left alone. "+
		"Start a new run to send it as it is.", r.entry.Path)
}

func unreadable(err error) error { return fault.New(fault.File, "Could not read the upload: %v", err) }
