package pin

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	mirrorsDir, filesDir, digestsDir = "mirrors", "files", "digests"
	keepUnused                       = 24 * time.Hour
)

// tidy removes the mirrors that nobody has opened for a day, and the files that only they had.
// Whatever it fails to remove, the next tidy tries again.
func (k Keeper) tidy() {
	removed := false
	k.eachOld(mirrorsDir, keepUnused, func(mirror string, _ os.FileInfo) {
		inUse := lockOf(mirror)
		defer inUse.Close()
		if idle, _ := inUse.TryLock(); idle {
			removed = os.RemoveAll(mirror) == nil || removed
		}
	})
	if !removed {
		return
	}
	k.eachOld(filesDir, keepUnused, func(file string, info os.FileInfo) {
		if inode, known := info.Sys().(*syscall.Stat_t); known && inode.Nlink == 1 && filepath.Ext(file) == "" {
			_ = os.Remove(file)
		}
	})
	k.eachOld(digestsDir, 30*keepUnused, func(file string, _ os.FileInfo) { _ = os.Remove(file) })
}

func (k Keeper) eachOld(dir string, age time.Duration, visit func(string, os.FileInfo)) {
	entries, _ := os.ReadDir(filepath.Join(k.Dir, dir))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age {
			visit(filepath.Join(k.Dir, dir, entry.Name()), info)
		}
	}
}
