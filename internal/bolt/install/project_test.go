package install

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/testing/forgetest"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m, labtest.Options{}) }

type needs = map[string]string

func release(name, version string, needs needs) forgetest.Module {
	return forgetest.Module{Name: name, Version: version, Needs: needs}
}

// project has a Forge and a cache of its own.
type project struct {
	t        *testing.T
	dir      string
	cache    string
	forge    *forgetest.Forge
	settings data.Map
	warnings []string
	// adjust, if set, changes each installer.
	adjust func(*Installer)
}

func newProject(t *testing.T, listed string, published ...forgetest.Module) *project {
	p := &project{t: t, dir: t.TempDir(), cache: t.TempDir(), forge: forgetest.New(t, published...)}
	p.settings = data.Map{"forge": data.Map{"baseurl": p.forge.URL}}
	p.list(listed)
	return p
}

func (p *project) list(modules string) {
	p.write(projectFileName, "name: demo\nmodules: ["+modules+"]\n")
}

func (p *project) write(name, text string) {
	require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o644))
}

func (p *project) installer() *Installer {
	installer, err := New(p.t.Context(), Config{
		ProjectDir: p.dir, CacheDir: p.cache, Settings: p.settings,
		Resolve: func(_ context.Context, value any) (any, error) { return value, nil },
		Warn:    func(message string) { p.warnings = append(p.warnings, message) },
	})
	require.NoError(p.t, err)
	p.t.Cleanup(installer.Close)
	if p.adjust != nil {
		p.adjust(installer)
	}
	return installer
}

func (p *project) try(mode Mode) error {
	_, err := p.installer().Install(p.t.Context(), mode)
	return err
}

// install returns what .modules then holds.
func (p *project) install(mode Mode) string {
	p.t.Helper()
	require.NoError(p.t, p.try(mode))
	return contents(p.t, filepath.Join(p.dir, moduleDirName))
}

func contents(t *testing.T, moduleDir string) string {
	items, err := os.ReadDir(moduleDir)
	require.NoError(t, err)
	var names []string
	for _, item := range items {
		names = append(names, installed(filepath.Join(moduleDir, item.Name())).String())
	}
	return strings.Join(names, ", ")
}

// files has the text of all that is in the project, and an empty one for each directory.
func (p *project) files() map[string]string {
	files := map[string]string{}
	require.NoError(p.t, fs.WalkDir(os.DirFS(p.dir), ".", func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(filepath.Join(p.dir, path))
		files[path] = string(text)
		return err
	}))
	return files
}
