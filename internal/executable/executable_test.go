package executable

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFileRunsAtOnceWhileOthersFork(t *testing.T) {
	var all sync.WaitGroup
	for range 16 {
		dir := t.TempDir()
		all.Go(func() {
			for i := range 25 {
				script := filepath.Join(dir, strconv.Itoa(i))
				assert.NoError(t, Write(func() error { return os.WriteFile(script, []byte("#!/bin/sh\n"), 0o700) }))
				assert.NoError(t, exec.CommandContext(t.Context(), script).Run())
			}
		})
	}
	all.Wait()
}
