package harness

import (
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
)

// Terminal is a shell on a pseudo-terminal, which ends with the test.
type Terminal struct {
	t      testing.TB
	master *os.File

	mutex  sync.Mutex
	screen strings.Builder
	// read is how much of the screen Await has passed.
	read int
}

// Terminal opens one in the project.
func (p *Project) Terminal() *Terminal {
	p.t.Helper()
	shell := p.Command("sh", "-i")
	master, err := pty.Start(shell)
	require.NoError(p.t, err)
	terminal := &Terminal{t: p.t, master: master}
	go func() { _, _ = io.Copy(terminal, master) }() // It ends with an error when the shell has gone.
	p.t.Cleanup(func() {
		_, _ = master.Close(), shell.Process.Kill()
		_ = shell.Wait()
		if p.t.Failed() {
			p.t.Logf("the screen:\n%s", terminal.Screen())
		}
	})
	return terminal
}

func (t *Terminal) Write(text []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.screen.Write(text)
}

// Screen is all that has been shown.
func (t *Terminal) Screen() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.screen.String()
}

// Type presses keys.
func (t *Terminal) Type(keys string) *Terminal {
	t.t.Helper()
	_, err := t.master.WriteString(keys)
	require.NoError(t.t, err)
	return t
}

// Await waits for text to be shown after the last that was awaited.
func (t *Terminal) Await(text string) *Terminal {
	t.t.Helper()
	Eventually(t.t, "the terminal shows "+text, func() bool {
		at := strings.Index(t.Screen()[t.read:], text)
		if at >= 0 {
			t.read += at + len(text)
		}
		return at >= 0
	})
	return t
}
