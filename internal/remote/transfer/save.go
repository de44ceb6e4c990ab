package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rivet/rivet/internal/record"
)

const partialPrefix = ".rivet-download"

// TargetDir is the directory under destination that gets a target's download.
func TargetDir(destination, targetName string) string {
	name := strings.ReplaceAll(url.QueryEscape(targetName), "+", "%20")
	if strings.Trim(name, ".") == "" {
		name = strings.ReplaceAll(name, ".", "%2E")
	}
	return filepath.Join(destination, name)
}

// StoredName names a downloaded file that waits in the store for a caller on another machine.
func StoredName(position int, entry record.FileEntry) string {
	return cmp.Or(entry.Blob, fmt.Sprintf("download/%d/%s", position, url.PathEscape(entry.Path)))
}

// Save writes what fill gives its Sink below dir, privately. Nothing appears until all is on disk.
func Save(dir string, fill func(Sink) error) error {
	partial := &partialDir{parent: dir, buffer: make([]byte, 256<<10)}
	defer partial.remove()
	err := fill(func(entry record.FileEntry, content io.Reader) error { return saveError(partial.write(entry, content)) })
	if err != nil || partial.held == nil {
		return err
	}
	if err := syncFiles(partial.held, partial.files); err != nil {
		return saveError(err)
	}
	return saveError(merge(partial.held.Name(), dir))
}

// saveError leaves alone the errors of the content's own source.
func saveError(err error) error {
	if errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError)) {
		return downloadError("Could not save the download: %v", err)
	}
	return err
}

// partialDir holds a download until it is whole. It is made for the first entry, and is locked
// while in use, so that what a killed process left can be told apart and removed.
type partialDir struct {
	parent string
	held   *os.File
	files  []string
	buffer []byte
}

func (p *partialDir) make() error {
	if err := os.MkdirAll(p.parent, 0o700); err != nil {
		return err
	}
	// The parent's lock covers the moment between making a directory and locking it.
	parent, err := os.Open(p.parent)
	if err != nil {
		return err
	}
	defer parent.Close()
	if syscall.Flock(int(parent.Fd()), syscall.LOCK_EX) == nil {
		removeAbandoned(parent)
	}
	name, err := os.MkdirTemp(p.parent, partialPrefix)
	if err == nil {
		p.held, err = os.Open(name)
	}
	if err == nil {
		tryLock(p.held)
	}
	return err
}

func removeAbandoned(parent *os.File) {
	names, _ := parent.Readdirnames(0) // Tidying is optional.
	for _, name := range names {
		if !strings.HasPrefix(name, partialPrefix) {
			continue
		}
		if other, err := os.Open(filepath.Join(parent.Name(), name)); err == nil {
			if tryLock(other) {
				_ = os.RemoveAll(other.Name())
			}
			_ = other.Close()
		}
	}
}

func tryLock(file *os.File) bool {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

func (p *partialDir) write(entry record.FileEntry, content io.Reader) error {
	if p.held == nil {
		if err := p.make(); err != nil {
			return err
		}
	}
	full := filepath.Join(p.held.Name(), entry.Path)
	if content == nil {
		return os.MkdirAll(full, 0o700)
	}
	file, err := os.OpenFile(full, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	p.files = append(p.files, full)
	// Without its ReadFrom, the file uses our buffer instead of making one for each entry.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, p.buffer)
	return cmp.Or(err, file.Close())
}

func (p *partialDir) remove() {
	if p.held != nil {
		_ = os.RemoveAll(p.held.Name()) // The next download tries again.
		_ = p.held.Close()
	}
}

// merge moves what is in one directory to another, and keeps what else that has.
func merge(from, into string) error {
	children, err := os.ReadDir(from)
	for _, child := range children {
		source, destination := filepath.Join(from, child.Name()), filepath.Join(into, child.Name())
		move := os.Rename
		if present, err := os.Stat(destination); err == nil && present.IsDir() && child.IsDir() {
			move = merge
		}
		if err := move(source, destination); err != nil {
			return err
		}
	}
	return err
}

func syncEach(files []string) error {
	for _, name := range files {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		if err := cmp.Or(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
