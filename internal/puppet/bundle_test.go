package puppet

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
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
	unzipped, err := gzip.NewReader(bytes.NewReader(bundle.Content))
	require.NoError(t, err)
	archive, modes := tar.NewReader(unzipped), map[string]int64{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return modes
		}
		require.NoError(t, err)
		if header.Typeflag != tar.TypeDir {
			modes[header.Name] = header.Mode
		}
	}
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
	assert.Equal(t, first.bundle(t, FactsBundle), second.bundle(t, FactsBundle))

	require.NoError(t, os.WriteFile(file, []byte("A"), 0o600))
	assert.NotEqual(t, first.bundle(t, FactsBundle).Digest, second.bundle(t, FactsBundle).Digest)
}

func TestBundleLimit(t *testing.T) {
	site := newProject(t, map[string]string{"files/image.iso": ""})
	require.NoError(t, os.Truncate(filepath.Join(site.dir, "files/image.iso"), MaxBundleBytes+1))
	_, err := ApplyBundle([]modules.Module{{Name: "site", Dir: site.dir}})
	require.ErrorContains(t, err, "image.iso")
	assert.True(t, fault.Is(err, fault.Limit))
}
