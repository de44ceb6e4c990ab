//go:build linux

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// disk is a small file system of its own. Only the lab sees the mount, and it ends with the lab.
type disk struct {
	t   testing.TB
	dir string
}

func mountDisk(t testing.TB, dir string, megabytes int) disk {
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm,mode=700", megabytes)))
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return disk{t: t, dir: dir}
}

// fill takes every free block.
func (d disk) fill() (heal func()) {
	filler, err := os.Create(filepath.Join(d.dir, "filler"))
	require.NoError(d.t, err)
	defer filler.Close()
	const page = 4 << 10
	for size, piece := int64(0), int64(16<<20); piece >= page; {
		switch err := unix.Fallocate(int(filler.Fd()), 0, size, piece); err {
		case nil:
			size += piece
		case unix.ENOSPC:
			piece /= 2
		default:
			require.ErrorIs(d.t, err, unix.EINTR)
		}
	}
	return func() { require.NoError(d.t, os.Remove(filler.Name())) }
}
