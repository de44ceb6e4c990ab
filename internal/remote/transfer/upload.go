// Package transfer copies files to and from targets.
package transfer

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
)

// MaxEntries bounds the files and directories of one upload or download.
const MaxEntries = 100_000

// List returns a file, or a directory and all in it. Links are followed, as scp does.
func List(source string) ([]record.FileEntry, error) {
	var entries []record.FileEntry
	var walk func(relative string, ancestors []fs.FileInfo) error
	walk = func(relative string, ancestors []fs.FileInfo) error {
		full := LocalPath(source, relative)
		info, err := os.Stat(full)
		switch {
		case err != nil:
			return fault.New(fault.File, "Could not read the upload: %v", err)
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
			return fault.New(fault.File, "Could not read the upload: %v", err)
		}
		for _, child := range children {
			if err := walk(path.Join(relative, child.Name()), append(ancestors, info)); err != nil {
				return err
			}
		}
		return nil
	}
	err := walk(filepath.Base(source), nil)
	return entries, err
}

// LocalPath is where an entry of List(source) is.
func LocalPath(source, entryPath string) string {
	return filepath.Join(filepath.Dir(source), entryPath)
}

// UploadJob stages the entries in the target's tmpdir and then moves them into place, so that a
// cut connection leaves no partial file at the destination.
func UploadJob(host *target.Target, entries []record.FileEntry, open func(record.FileEntry) (io.ReadCloser, error), destination string) job.Job {
	upload := job.Job{WorkDir: job.NewWorkDir(host.Options)}
	for _, entry := range entries {
		const notOthersToWrite = 0o022
		upload.Files = append(upload.Files, job.File{
			Path: entry.Path, Mode: entry.Mode &^ notOthersToWrite, Size: entry.Size,
			Open: func() (io.ReadCloser, error) { return open(entry) },
		})
	}
	upload.Argv = []string{"mv", "-f", "--", path.Join(upload.WorkDir, entries[0].Path), destination}
	return upload
}
