//go:build linux

package chaos

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/executable"
)

// witness is a directory that Rivet knows nothing about, and that hosts see as /witness. It has a
// file for each run, to which each change appends a line, through testdata/note.
type witness struct {
	t   testing.TB
	dir string
}

func newWitness(t testing.TB) witness {
	w := witness{t: t, dir: t.TempDir()}
	require.NoError(t, os.Chmod(w.dir, 0o777))
	note, err := os.ReadFile("testdata/note")
	require.NoError(t, err)
	require.NoError(t, executable.Write(func() error { return os.WriteFile(filepath.Join(w.dir, "note"), note, 0o755) }))
	return w
}

func (w witness) write(name, content string) {
	require.NoError(w.t, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o666))
	require.NoError(w.t, os.Chmod(filepath.Join(w.dir, name), 0o666))
}

func (w witness) expect(run string) { w.write(run, "") }

func (w witness) add(run, line string) {
	w.write(run, strings.Join(append(w.changes(run), line, ""), "\n"))
}

// changes has a line for each time that a change began: its target, and "/STEP" if it is not the last step.
func (w witness) changes(run string) []string {
	content, err := os.ReadFile(filepath.Join(w.dir, run))
	require.NoError(w.t, err)
	return strings.Fields(string(content))
}

// hold makes a step wait, once it has begun.
func (w witness) hold(run, step string) (release func()) {
	name := run + "." + step + ".held"
	w.write(name, "")
	return sync.OnceFunc(func() { require.NoError(w.t, os.Remove(filepath.Join(w.dir, name))) })
}

func (w witness) hasReached(run, step string) bool {
	_, err := os.Stat(filepath.Join(w.dir, run+"."+step+".reached"))
	return err == nil
}

func count(lines []string, line string) (times int) {
	for _, each := range lines {
		if each == line {
			times++
		}
	}
	return times
}
