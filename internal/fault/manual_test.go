package fault_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const kindPattern = `((?:rivet|terraform|canary|(?:bolt|puppetlabs)(?:\.[a-z]+)?)/[a-z_-]+)`

// declared finds a kind in each language that raises one. Go has paths of the same shape.
var declared = map[string]*regexp.Regexp{
	".go": regexp.MustCompile(`(?:Kind += |fault\.New\()"` + kindPattern + `"`),
	".rb": regexp.MustCompile(`['"]` + kindPattern + `['"]`),
	".pp": regexp.MustCompile(`['"]` + kindPattern + `['"]`),
}

func TestTheManualListsEachKindOnce(t *testing.T) {
	repository := os.DirFS("../..")
	raised := map[string]bool{}
	for _, top := range []string{"activities", "internal", "inventory", "workflows"} {
		require.NoError(t, fs.WalkDir(repository, top, func(name string, _ fs.DirEntry, err error) error {
			pattern := declared[path.Ext(name)]
			if err != nil || pattern == nil || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/test") {
				return err
			}
			source, err := fs.ReadFile(repository, name)
			for _, found := range pattern.FindAllSubmatch(source, -1) {
				raised[string(found[1])] = true
			}
			return err
		}))
	}

	manual, err := fs.ReadFile(repository, "docs/errors.md")
	require.NoError(t, err)
	var listed []string
	for _, found := range regexp.MustCompile("`"+kindPattern+"`").FindAllSubmatch(manual, -1) {
		listed = append(listed, string(found[1]))
	}
	require.Contains(t, raised, "rivet/outcome-unknown")
	assert.ElementsMatch(t, slices.Collect(maps.Keys(raised)), listed, "A is raised in the code, and B is in docs/errors.md")
}
