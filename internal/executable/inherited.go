package executable

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// CloseInherited is for a process that outlives its parent. It drops the descriptors above last that
// the parent's own parent leaked, such as a pipe whose reader would wait for us. All that Go opened
// itself are close-on-exec.
func CloseInherited(last int) {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		if err != nil || fd <= last {
			continue
		}
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}
