//go:build !linux

package transfer

import "os"

func syncFiles(_ *os.File, files []string) error { return syncEach(files) }
