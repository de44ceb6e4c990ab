package pin

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
)

// scanner lists files as Puppet would find them: links are followed, unless they lead back up.
type scanner struct {
	listing
	known *digests
}

func scan(ctx context.Context, dir string, sources []string, known *digests) (listing, error) {
	s := scanner{listing: listing{Dir: dir}, known: known}
	slices.Sort(sources)
	for _, source := range slices.Compact(sources) {
		if err := s.visit(ctx, source, nil); err != nil {
			return listing{}, err
		}
	}
	return s.listing, nil
}

// visit takes a path, given the real paths of the directories that the walk is in.
func (s *scanner) visit(ctx context.Context, path string, within []string) error {
	info, err := statOf(path)
	if err != nil {
		return ctx.Err() // What is absent, dangling or closed to this user is the same in the mirror: absent.
	}
	relative, err := filepath.Rel(s.Dir, path)
	switch {
	case err != nil:
		return err
	case info.isDir():
		return s.enter(ctx, path, relative, within)
	case !info.isRegular():
		return nil
	}
	digest, err := s.known.of(path, info)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		digest, err = unreadable, nil
	}
	if err != nil {
		return fault.New(fault.File, "Could not read the project's code: %v", err)
	}
	top, _, _ := strings.Cut(relative, "/")
	s.Files = append(s.Files, file{
		Path: rawPath(relative), Digest: digest, Size: info.Size, Executable: info.Mode&0o100 != 0, Data: !slices.Contains(moduleEntries, top),
	})
	return nil
}

func (s *scanner) enter(ctx context.Context, path, relative string, within []string) error {
	actual, err := filepath.EvalSymlinks(path)
	if err != nil {
		return ctx.Err()
	}
	if slices.ContainsFunc(within, func(outer string) bool { return isWithin(actual, outer) }) {
		return nil
	}
	s.Dirs = append(s.Dirs, relative)
	entries, _ := os.ReadDir(path) // One that is closed to this user is empty.
	for _, entry := range entries {
		if entry.Name() == ".git" {
			continue
		}
		if err := s.visit(ctx, filepath.Join(path, entry.Name()), append(within, actual)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func isWithin(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
