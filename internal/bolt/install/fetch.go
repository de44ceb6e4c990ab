package install

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/fault"
)

// commitFile, in a git module, says which commit it is.
const commitFile = ".rivet-commit"

// installed is what a module's directory holds, as far as it tells.
func installed(dir string) (e entry) {
	e.name.Module = filepath.Base(dir)
	if commit, err := os.ReadFile(filepath.Join(dir, commitFile)); err == nil {
		e.ref = strings.TrimSpace(string(commit))
		return e
	}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return e
	}
	metadata, _ := modules.ReadMetadata(dir) // What cannot be read is replaced.
	if name, _ := forge.ParseName(metadata.Name); name.Module == e.name.Module {
		e.name = name
		e.version, _ = forge.ParseVersion(metadata.Version)
	}
	return e
}

// exact turns a branch or a tag into a commit, and "any" or "latest" into a version.
func (i *Installer) exact(ctx context.Context, e, present entry) (_ entry, err error) {
	switch {
	case e.local || e.version != nil || e.git != "" && fullCommit.MatchString(e.ref):
	case e.git != "":
		source := i.repository(e.git)
		if e.ref, err = source.commit(ctx, e.ref); fault.Is(err, kindUnknownRef) && e.fallback != "" {
			e.ref, err = source.commit(ctx, e.fallback)
		}
	case !e.latest && present.version != nil && present.name.Is(e.name):
		e.version = present.version
	default:
		e.version, err = i.newest(ctx, e.name, forge.Range{})
	}
	return e, err
}

// is compares an exact entry with what is installed.
func (e entry) is(present entry) bool {
	if e.git != "" {
		return e.ref == present.ref
	}
	return present.version != nil && present.name.Is(e.name) && present.at() == e.at()
}

// fetch makes dir, which is in a workspace, the module of an exact entry.
func (i *Installer) fetch(ctx context.Context, e entry, dir string) error {
	files := &unpacker{dir: dir + ".unpacked"}
	top, err := i.extract(ctx, e, files)
	if err == nil {
		err = files.link(top)
	}
	if _, explained := errors.AsType[*fault.Error](err); err != nil && !explained {
		return fault.CauseOr(ctx, fault.New(fault.File, "Could not unpack %s: %v.", e, err))
	} else if err != nil {
		return err
	}
	if files.skipped != nil {
		i.Warn.Printf("%s is installed without %s. Only files, folders and links to them within the module are unpacked.", e, files.leftOut())
	}
	if err := os.Rename(filepath.Join(files.dir, top), dir); err != nil {
		return err
	}
	mark := filepath.Join(dir, commitFile)
	if err := os.RemoveAll(mark); err != nil || e.git == "" {
		return err
	}
	return os.WriteFile(mark, []byte(e.ref+"\n"), 0o644)
}

func (i *Installer) extract(ctx context.Context, e entry, files *unpacker) (top string, err error) {
	if e.git != "" {
		source := i.repository(e.git)
		if _, err := source.commit(ctx, e.ref); err != nil {
			return "", err
		}
		return ".", source.export(ctx, e.ref, func(stream io.Reader) error { return files.extract(ctx, stream) })
	}
	archive, err := i.forge.Archive(ctx, e.name, e.version)
	if err != nil {
		return "", err
	}
	defer archive.Close()
	stream, err := gzip.NewReader(archive)
	if err == nil {
		err = files.extract(ctx, stream)
	}
	if err != nil {
		return "", err
	}
	return files.top()
}

// duplicate copies a file, a link or a tree. It shares the files where it can, which costs no room.
func duplicate(from, to string) error {
	return filepath.WalkDir(from, func(path string, item fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := item.Info()
		if err != nil {
			return err
		}
		switch copied := to + strings.TrimPrefix(path, from); {
		case item.IsDir():
			return os.MkdirAll(copied, info.Mode().Perm()|0o700)
		case item.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			return cmp.Or(err, os.Symlink(target, copied))
		case item.Type().IsRegular() && os.Link(path, copied) != nil:
			content, err := os.ReadFile(path)
			return cmp.Or(err, os.WriteFile(copied, content, info.Mode().Perm()))
		}
		return nil
	})
}

// flush puts a tree on the disk, so that a power cut cannot leave empty files under a name that says they are installed.
func flush(dir string) error {
	return filepath.WalkDir(dir, func(path string, item fs.DirEntry, err error) error {
		if err != nil || !item.Type().IsRegular() && !item.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return cmp.Or(file.Sync(), file.Close())
	})
}
