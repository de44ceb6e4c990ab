package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/rivet/rivet/internal/chunked"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

const downloadChunk = 4 << 20

// Sink receives a download's entries, each directory before what it holds. Content is nil for a
// directory.
type Sink func(entry record.FileEntry, content io.Reader) error

// Download reads a file or a directory from a target.
func Download(ctx context.Context, remote *shell.Shell, source string, sink Sink) error {
	source = path.Clean(source)
	parent, base := path.Dir(source), path.Base(source)
	if !filepath.IsLocal(base) || base == "." {
		return downloadError("%q names no file or directory of its own. Give its full path.", source)
	}
	if !path.IsAbs(parent) {
		parent = "./" + parent // Keeps cd from taking it for an option, or searching CDPATH.
	}
	quoted := shellquote.Word("./" + base)
	reply, err := remote.Do(ctx, fmt.Sprintf(
		"must %[1]s ls -dL -- %[2]s && must %[1]s cd %[3]s && say directories && find -L %[4]s -type d -exec printf '%%s\\0' {} + &&"+
			" say files && find -L %[4]s -type f -exec printf '%%s\\0' {} + && say listed",
		fault.CodeDownload, shellquote.Word(source), shellquote.Word(parent), quoted))
	if err != nil {
		return err
	}
	entries, err := parseListing(reply, source, base)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		var content io.Reader
		if !entry.Mode.IsDir() {
			content = chunked.NewReader(downloadChunk, chunksOf(ctx, remote, entry.Path))
		}
		if err := sink(entry, content); err != nil {
			return err
		}
	}
	return nil
}

func parseListing(reply shell.Reply, source, base string) (entries []record.FileEntry, err error) {
	if _, whole := reply.Find("listed"); !whole {
		return nil, downloadError("Could not list all of %s. Check its permissions and links, or use --run-as.", source)
	}
	for _, kind := range []struct {
		tag  string
		mode fs.FileMode
	}{{"directories", fs.ModeDir | 0o700}, {"files", 0o600}} {
		part, _ := reply.Find(kind.tag)
		for name := range bytes.FieldsFuncSeq(part.Body, func(r rune) bool { return r == 0 }) {
			// The target chooses these names, and must not reach outside its own directory.
			clean := path.Clean(string(name))
			if clean != base && !strings.HasPrefix(clean, base+"/") {
				return nil, downloadError("The target listed %q, which is not inside %s.", name, source)
			}
			entries = append(entries, record.FileEntry{Path: clean, Mode: kind.mode})
		}
	}
	switch {
	case len(entries) == 0:
		return nil, downloadError("%s is neither a file nor a directory.", source)
	case len(entries) > MaxEntries:
		return nil, fault.New(fault.Limit, "%s holds more than %d files. Download an archive instead.", source, MaxEntries)
	}
	return entries, nil
}

func chunksOf(ctx context.Context, remote *shell.Shell, name string) func(index int) ([]byte, error) {
	quoted := shellquote.Word("./" + name)
	return func(index int) ([]byte, error) {
		reply, err := remote.Do(ctx, fmt.Sprintf("must %s head -c 1 %s && say content && tail -c +%d %[2]s | head -c %[4]d",
			fault.CodeDownload, quoted, index*downloadChunk+1, downloadChunk))
		part, _ := reply.Find("content")
		return part.Body, err
	}
}

// TargetDir is the directory under destination that gets a target's download.
func TargetDir(destination, targetName string) string {
	name := strings.ReplaceAll(url.QueryEscape(targetName), "+", "%20")
	if strings.Trim(name, ".") == "" {
		name = strings.ReplaceAll(name, ".", "%2E")
	}
	return filepath.Join(destination, name)
}

// IntoDir returns a Sink that writes below dir, privately. A file appears only once it is whole.
func IntoDir(dir string) Sink {
	return func(entry record.FileEntry, content io.Reader) error {
		err := writeEntry(filepath.Join(dir, entry.Path), content)
		if _, known := errors.AsType[*fault.Error](err); err != nil && !known {
			return downloadError("Could not save the download: %v", err)
		}
		return err
	}
}

func writeEntry(full string, content io.Reader) error {
	if content == nil {
		return os.MkdirAll(full, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(full), 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(full), ".rivet-download")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, content)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), full)
}

func downloadError(format string, args ...any) error {
	return fault.New(fault.TaskFile, format, args...).WithCode(fault.CodeDownload)
}

// StoredName names a downloaded file that waits in the store for a caller on another machine.
func StoredName(position int, entry record.FileEntry) string {
	return fmt.Sprintf("download/%d/%s", position, url.PathEscape(entry.Path))
}
