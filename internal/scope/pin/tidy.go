package pin

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	mirrorsDir, filesDir = "mirrors", "files"
	keepUnused           = 24 * time.Hour
)

// tidy removes the mirrors that nobody has used for a day, and the files that only they had.
// Whatever it fails to remove, the next tidy tries again.
func (k Keeper) tidy() {
	if !removeWhere(filepath.Join(k.Dir, mirrorsDir), func(info os.FileInfo) bool { return time.Since(info.ModTime()) > keepUnused }) {
		return
	}
	removeWhere(filepath.Join(k.Dir, filesDir), func(info os.FileInfo) bool {
		inode, known := info.Sys().(*syscall.Stat_t)
		return known && inode.Nlink == 1 && filepath.Ext(info.Name()) == ""
	})
}

func removeWhere(dir string, unwanted func(os.FileInfo) bool) (removed bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && unwanted(info) {
			removed = os.RemoveAll(filepath.Join(dir, entry.Name())) == nil || removed
		}
	}
	return removed
}
