package conformance

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"
	"gopkg.in/yaml.v3"
)

// files maps paths to their content.
type files map[string][]byte

// testCase is a small project, a command, and the right answer.
type testCase struct {
	// Differs says where Rivet departs from Bolt on purpose.
	Differs string `yaml:"differs"`
	// Without names common files that this project lacks.
	Without []string `yaml:"without"`
	// Alone is for a case that changes, or looks at, what others use.
	Alone bool `yaml:"alone"`
	// OwnState leaves the state directory to Rivet, at the cost of another server.
	OwnState bool `yaml:"own_state"`

	Setup       string `yaml:"setup"`
	Run         string `yaml:"run"`
	Exit        int    `yaml:"exit"`
	Output      any    `yaml:"output"`
	After       string `yaml:"after"`
	AfterOutput any    `yaml:"after_output"`

	name  string
	files files
}

const commonFolder, caseFile = "all", "case.yaml"

func readArchive(t *testing.T, path string) files {
	archive, err := txtar.ParseFile(path)
	require.NoError(t, err)
	content := files{}
	for _, file := range archive.Files {
		require.NotContains(t, content, file.Name, "%s has it twice", path)
		content[file.Name] = file.Data
	}
	return content
}

// readCases reads every archive in a folder of testdata.
func readCases(t *testing.T, folder string) (cases []testCase) {
	paths, err := filepath.Glob(filepath.Join("testdata", folder, "*.txtar"))
	require.NoError(t, err)
	for _, path := range paths {
		projects := map[string]files{}
		for name, content := range readArchive(t, path) {
			project, inside, _ := strings.Cut(name, "/")
			if projects[project] == nil {
				projects[project] = files{}
			}
			projects[project][inside] = content
		}
		for _, name := range slices.Sorted(maps.Keys(projects)) {
			if name != commonFolder {
				cases = append(cases, newCase(t, name, projects[commonFolder], projects[name]))
			}
		}
	}
	require.NotEmpty(t, cases)
	return cases
}

func newCase(t *testing.T, name string, common, own files) testCase {
	c := testCase{name: name, files: files{}}
	decoder := yaml.NewDecoder(bytes.NewReader(own[caseFile]))
	decoder.KnownFields(true)
	require.NoError(t, decoder.Decode(&c), "%s/%s", name, caseFile)
	require.NotNil(t, c.Output, "%s expects nothing", name)
	for _, pattern := range []*any{&c.Output, &c.AfterOutput} { // Their numbers must be JSON's.
		text, err := json.Marshal(pattern)
		require.NoError(t, err, name)
		require.NoError(t, json.Unmarshal(text, pattern))
	}
	maps.Copy(c.files, common)
	maps.Copy(c.files, own)
	for _, path := range append(c.Without, caseFile) {
		delete(c.files, path)
	}
	return c
}

// writeTo makes those that start with #! executable.
func (f files) writeTo(t *testing.T, dir string) {
	require.NoError(t, os.Mkdir(dir, 0o755))
	for path, content := range f {
		mode := os.FileMode(0o644)
		if bytes.HasPrefix(content, []byte("#!")) {
			mode = 0o755
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, path), content, mode))
	}
}
