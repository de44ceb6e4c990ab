package transfer

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// syncFiles flushes the whole file system once, if that is likely to be sooner than each file.
func syncFiles(dir *os.File, files []string) error {
	const many = 32
	if len(files) < many {
		return syncEach(files)
	}
	if err := unix.Syncfs(int(dir.Fd())); err != nil {
		return &fs.PathError{Op: "sync", Path: dir.Name(), Err: err}
	}
	return nil
}
