package puppet

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/fault"
)

// fileModes lists the regular files of a bundle.
func fileModes(t *testing.T, bundle Bundle) map[string]int64 {
	t.Helper()
	modes := map[string]int64{}
	for _, archive := range bundle {
		unzipped, err := gzip.NewReader(bytes.NewReader(readAll(t, archive.Open)))
		require.NoError(t, err)
		entries := tar.NewReader(unzipped)
		for header, err := entries.Next(); !errors.Is(err, io.EOF); header, err = entries.Next() {
			require.NoError(t, err)
			if header.Typeflag != tar.TypeDir {
				modes[header.Name] = header.Mode
			}
		}
	}
	return modes
}

func TestBundleContents(t *testing.T) {
	site := newProject(t, map[string]string{
		"lib/facter/a.rb": "a", "facts.d/b.sh": "#!/bin/sh", "files/c": "c", "scripts/d": "d", "types/e.pp": "e",
		"data/common.yaml": "", "inventory.yaml": "", ".rivet/key": "", "files/.rivet/key": "", "templates/t.epp": "",
	})
	outside := newProject(t, map[string]string{"lib/f.rb": "f"})
	for link, to := range map[string]string{
		"lib/shared": filepath.Join(outside.dir, "lib"), "lib/dangling": "nowhere", "lib/self": "self",
		"lib/facter/loop": "..", "files/project": "..", "files/above": "../..",
	} {
		require.NoError(t, os.Symlink(to, filepath.Join(site.dir, link)))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(site.dir, "lib/pipe"), 0o600))

	want := map[string]int64{"site/lib/facter/a.rb": 0o644, "site/lib/shared/f.rb": 0o644, "site/facts.d/b.sh": 0o755}
	assert.Equal(t, want, fileModes(t, site.bundle(t, FactsBundle)))
	want["site/files/c"], want["site/scripts/d"], want["site/types/e.pp"] = 0o644, 0o644, 0o644
	assert.Equal(t, want, fileModes(t, site.bundle(t, ApplyBundle)))
}

func TestBundleDependsOnContentAlone(t *testing.T) {
	files := map[string]string{"lib/a.rb": "a", "modules/m/lib/b.rb": "b"}
	first, second := newProject(t, files), newProject(t, files)
	file := filepath.Join(second.dir, "lib/a.rb")
	require.NoError(t, os.Chtimes(file, time.Time{}, time.Unix(1, 0)))
	require.NoError(t, os.Chmod(file, 0o600))
	assert.Equal(t, first.bundle(t, FactsBundle).Digest(), second.bundle(t, FactsBundle).Digest())

	require.NoError(t, os.WriteFile(file, []byte("A"), 0o600))
	assert.NotEqual(t, first.bundle(t, FactsBundle).Digest(), second.bundle(t, FactsBundle).Digest())
}

func TestAChangeTouchesFewArchives(t *testing.T) {
	files := map[string]string{"lib/a.rb": "a", "modules/m/files/image": strings.Repeat("x", archiveBytes)}
	for i := range 200 {
		files[fmt.Sprint("files/", i)] = strings.Repeat("x", archiveBytes/20)
	}
	site := newProject(t, files)
	known := map[string]bool{}
	// news lists the files of the archives that a target would lack.
	news := func(pack func([]modules.Module, Keep) (Bundle, error)) map[string]int64 {
		lacking := slices.DeleteFunc(site.bundle(t, pack), func(a Archive) bool { return known[a.Digest] })
		for _, archive := range lacking {
			known[archive.Digest] = true
		}
		return fileModes(t, lacking)
	}
	require.Len(t, news(ApplyBundle), len(files))
	assert.Empty(t, news(FactsBundle), "facts and applies share the plugins")

	for _, name := range []string{"files/100", "files/100-new"} {
		require.NoError(t, os.WriteFile(filepath.Join(site.dir, name), []byte("edited"), 0o600))
		sent := news(ApplyBundle)
		assert.Contains(t, sent, "site/"+name)
		assert.Less(t, len(sent), len(files)/3)
	}
	require.NoError(t, os.WriteFile(filepath.Join(site.dir, "modules/m/files/a"), nil, 0o600))
	assert.Equal(t, map[string]int64{"m/files/a": 0o644}, news(ApplyBundle), "a large file is not sent with its neighbours")
}

func TestBundleLimit(t *testing.T) {
	site := newProject(t, map[string]string{"files/image.iso": ""})
	require.NoError(t, os.Truncate(filepath.Join(site.dir, "files/image.iso"), MaxBundleBytes+1))
	_, err := ApplyBundle([]modules.Module{{Name: "site", Dir: site.dir}}, InMemory)
	require.ErrorContains(t, err, "image.iso")
	assert.True(t, fault.Is(err, fault.Limit))
}
