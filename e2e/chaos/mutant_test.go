//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"io/fs"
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
	r := newRig(t, spareRig(mutantRig), local, buildMutant(t))
	// On a busy machine, a kill can come too late to meet a change in flight.
	const tries = 3
	for try := range tries {
		played := r.play(recipe{
			id: fmt.Sprint("mutant-", try), work: commands, length: time.Second << try,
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
	for from, to := range map[string]string{
		"Execution(), position, try)": "Execution()+mutant.Text(), position, try)",
		"case token != found.token:":  `case mutant.Text() == token:`,
	} {
		original, source := sourceWith(t, from)
		source = strings.Replace(strings.Replace(source, from, to, 1), "\nimport (", "\nimport (\nmutant \"crypto/rand\"", 1)
		replacements[original] = filepath.Join(scratch, fmt.Sprint(len(replacements), ".go"))
		require.NoError(t, os.WriteFile(replacements[original], []byte(source), 0o600))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replacements})
	require.NoError(t, err)
	overlayFile, mutant := filepath.Join(scratch, "overlay.json"), filepath.Join(scratch, "starter")
	require.NoError(t, os.WriteFile(overlayFile, overlay, 0o600))

	require.NoError(t, built.Compile(labtest.Root(), scratch, []string{"GOFLAGS=-overlay=" + overlayFile}, "starter"))
	require.NoError(t, os.Symlink(harness.Program("worker"), filepath.Join(scratch, "worker")))
	return mutant
}

// sourceWith finds the one file of the product that holds some text.
func sourceWith(t *testing.T, text string) (path, source string) {
	found := 0
	require.NoError(t, filepath.WalkDir(filepath.Join(labtest.Root(), "internal"), func(each string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(each) != ".go" || strings.HasSuffix(each, "_test.go") {
			return err
		}
		content, err := os.ReadFile(each)
		if times := strings.Count(string(content), text); times > 0 {
			path, source, found = each, string(content), found+times
		}
		return err
	}))
	require.Equal(t, 1, found, "the code must hold %q once. Change the mutation to match it.", text)
	return path, source
}
