//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/built"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestChaosCatchesABuildWithoutTheJournal(t *testing.T) {
	t.Parallel()
	r := newRig(t, spareRig(), local, buildMutant(t))
	// On a busy machine, a kill can come too late to meet a change in flight.
	const tries = 3
	for try := range tries {
		played := r.play(plan{
			id: fmt.Sprint("mutant-", try), work: fleet, length: time.Second << try,
			strikes: []strike{{kind: killStarter, afterChanges: 1}},
		})
		if at := slices.IndexFunc(played.violations, func(v violation) bool { return v.rule == atMostOnce }); at >= 0 {
			t.Log("caught:", played.violations[at].detail)
			return
		}
	}
	t.Fatal("the harness saw no change run twice")
}

// buildMutant builds a starter whose attempts cannot find each other's claims, and ignore the
// ledger that would tell them so. The source tree is left as it is.
func buildMutant(t *testing.T) string {
	scratch, replacements := t.TempDir(), map[string]string{}
	for _, mutation := range []struct{ file, from, to string }{
		{"activities/session.go", "s.run.Execution, position, try)", "time.Now().String(), position, try)"},
		{"internal/remote/journal/attempt.go", "case token != found.token:", "case false:"},
	} {
		original := filepath.Join(labtest.Root(), mutation.file)
		source, err := os.ReadFile(original)
		require.NoError(t, err)
		require.Equal(t, 1, strings.Count(string(source), mutation.from),
			"%s must hold %q once. Change the mutation to match the code.", mutation.file, mutation.from)
		replacements[original] = filepath.Join(scratch, filepath.Base(original))
		require.NoError(t, os.WriteFile(replacements[original], []byte(strings.Replace(string(source), mutation.from, mutation.to, 1)), 0o600))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replacements})
	require.NoError(t, err)
	overlayFile, mutant := filepath.Join(scratch, "overlay.json"), filepath.Join(scratch, "starter")
	require.NoError(t, os.WriteFile(overlayFile, overlay, 0o600))

	require.NoError(t, built.Compile(labtest.Root(), scratch, []string{"GOFLAGS=-overlay=" + overlayFile}, "starter"))
	require.NoError(t, os.Symlink(harness.Program("worker"), filepath.Join(scratch, "worker")))
	return mutant
}
