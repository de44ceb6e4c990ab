package site

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rivet/rivet/internal/bolt/plugin"
)

const (
	maxLogSize       = 2 << 20
	maxCompilerCache = 64 << 20
	// A compiler touches the files that it uses as it starts, so a newer one may be in use.
	compilerGrace = time.Hour
)

// BackgroundLog is the stderr of the workers that serve runs in the background.
func (s *Site) BackgroundLog() string { return filepath.Join(s.StateDir, "background.log") }

// CompilerCache is the directory that speeds up the compiler's starts.
func (s *Site) CompilerCache() string { return filepath.Join(s.StateDir, "compiler") }

// PinCache is the directory in which runs' pinned code is laid out.
func (s *Site) PinCache() string { return filepath.Join(cmp.Or(s.CacheDir, s.StateDir), "pins") }

// PluginCache is the file that keeps plugins' answers between runs.
func (s *Site) PluginCache() string { return s.writable(s.Project.Path(plugin.CacheName)) }

// Tidy bounds what the state directory holds beside the store. The local server bounds its own
// log, and plugins their cache.
func (s *Site) Tidy() error {
	return errors.Join(unlessAbsent(trimLog(s.BackgroundLog())), unlessAbsent(trimCache(s.CompilerCache())))
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// trimLog moves a long log's end to a second file. It truncates in place, because the processes
// that write the log hold it open.
func trimLog(path string) error {
	log, err := os.Open(path)
	if err != nil {
		return err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil || info.Size() <= maxLogSize {
		return err
	}
	end, err := io.ReadAll(io.NewSectionReader(log, info.Size()-maxLogSize, maxLogSize))
	if err != nil {
		return err
	}
	// The log is emptied first, since a full disk has no room for the copy.
	return errors.Join(os.Truncate(path, 0), os.WriteFile(path+".1", end, 0o600))
}

// trimCache removes the files that were used longest ago, until the rest fit.
func trimCache(dir string) error {
	entries, err := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for _, file := range files {
		if size += file.Size(); size > maxCompilerCache && time.Since(file.ModTime()) > compilerGrace {
			err = errors.Join(err, unlessAbsent(os.Remove(filepath.Join(dir, file.Name()))))
		}
	}
	return err
}
