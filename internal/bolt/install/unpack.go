package install

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/rivet/rivet/internal/bolt/modules"
)

const (
	maxUnpacked = 1 << 30
	maxMembers  = 100_000
)

// unpacker writes an archive's members. Every write goes through an os.Root, and symbolic links
// are made last, so that nothing can be written outside the directory.
type unpacker struct {
	dir   string
	links []*tar.Header
	// skipped names the members that a module cannot have.
	skipped []string
}

// extract writes all but the symbolic links, and reads the stream to its end.
func (u *unpacker) extract(ctx context.Context, stream io.Reader) error {
	if err := os.Mkdir(u.dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(u.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	archive, room := tar.NewReader(stream), int64(maxUnpacked)
	for members := 0; ctx.Err() == nil; members++ {
		member, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, io.LimitReader(stream, room))
			return err
		case err != nil:
			return err
		case member.Size > room || members == maxMembers:
			return fmt.Errorf("it holds more than the limit of %d MiB or %d files", maxUnpacked>>20, maxMembers)
		case !filepath.IsLocal(member.Name):
			return fmt.Errorf("its member %q lies outside the module", member.Name)
		case member.Typeflag == tar.TypeLink && !filepath.IsLocal(member.Linkname):
			return fmt.Errorf("its member %q is a hard link to a file outside the module", member.Name)
		}
		room -= member.Size
		if err := u.write(root, member, archive); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (u *unpacker) write(root *os.Root, member *tar.Header, content io.Reader) error {
	member.Name = path.Clean(member.Name)
	if err := root.MkdirAll(path.Dir(member.Name), 0o755); err != nil {
		return err
	}
	switch member.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(member.Name, 0o755)
	case tar.TypeLink:
		return root.Link(member.Linkname, member.Name)
	case tar.TypeSymlink:
		u.links = append(u.links, member)
	case tar.TypeReg, tar.TypeGNUSparse:
		mode := fs.FileMode(0o644)
		if member.Mode&0o111 != 0 {
			mode = 0o755
		}
		file, err := root.OpenFile(member.Name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return cmp.Or(err, file.Close())
	case tar.TypeXGlobalHeader:
	default:
		u.skipped = append(u.skipped, member.Name)
	}
	return nil
}

// top finds the folder in which a Forge archive wraps its module.
func (u *unpacker) top() (string, error) {
	for _, pattern := range []string{modules.MetadataFile, "*/" + modules.MetadataFile} {
		if found, _ := fs.Glob(os.DirFS(u.dir), pattern); len(found) == 1 {
			return path.Dir(found[0]), nil
		}
	}
	return "", fmt.Errorf("it does not hold one module with a %s", modules.MetadataFile)
}

// link makes the symbolic links that lead to something within the folder top. Published modules
// have others, left by their authors' tests, so those do not spoil an archive.
func (u *unpacker) link(top string) error {
	root, err := os.OpenRoot(filepath.Join(u.dir, top))
	if err != nil {
		return err
	}
	defer root.Close()
	var made []string
	for _, link := range u.links {
		name, _ := filepath.Rel(top, link.Name)
		if !filepath.IsLocal(name) {
			continue
		}
		if err := root.Symlink(link.Linkname, name); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("its member %q is a link, and other members are written to it", link.Name)
		} else if err != nil {
			return err
		}
		made = append(made, name)
	}
	// One link may lead through another, so all are made before any is judged.
	for _, name := range made {
		if _, err := root.Stat(name); err != nil {
			u.skipped = append(u.skipped, name)
			if err := root.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *unpacker) leftOut() string {
	const shown = 5
	names := strings.Join(u.skipped[:min(len(u.skipped), shown)], ", ")
	if len(u.skipped) > shown {
		return fmt.Sprintf("%s and %d more", names, len(u.skipped)-shown)
	}
	return names
}
