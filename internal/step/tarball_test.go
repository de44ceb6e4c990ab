package step

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules/modulestest"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
)

func bundleStore(t *testing.T) *store.Store {
	t.Helper()
	kept, err := store.Open(t.Context(), store.Config{Project: "demo", Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = kept.Close() })
	return kept
}

func archivesOf(t *testing.T, bundle puppet.Bundle) (contents []string) {
	t.Helper()
	for _, archive := range bundle {
		reader, err := archive.Open()
		require.NoError(t, err)
		content, err := io.ReadAll(reader)
		require.NoError(t, err)
		require.Len(t, content, int(archive.Size))
		contents = append(contents, string(content))
	}
	return contents
}

func TestALaterRunStoresOnlyTheArchivesThatChanged(t *testing.T) {
	kept := bundleStore(t)
	set, dir := modulestest.New(t, modulestest.Files{"m/lib/a.rb": "steady", "m/files/b": "first"})
	packed := func() puppet.Bundle {
		synced, err := set.Synced(nil)
		require.NoError(t, err)
		bundle, err := puppet.ApplyBundle(synced, puppet.Repacked)
		require.NoError(t, err)
		require.Len(t, bundle, 2)
		return bundle
	}
	require.NoError(t, saveBundle(t.Context(), kept, "first", packed()))

	modulestest.Write(t, dir, modulestest.Files{"m/files/b": "second"})
	second := packed()
	want := archivesOf(t, second)
	second[0].Open = func() (io.ReadCloser, error) { return nil, assert.AnError }
	require.NoError(t, saveBundle(t.Context(), kept, "second", second))

	modulestest.Write(t, dir, modulestest.Files{"m/files/b": "the third"})
	loaded, err := loadBundle(t.Context(), kept, record.Run{ID: "second/part", Root: "second"}, second.Digest())
	require.NoError(t, err)
	assert.Equal(t, want, archivesOf(t, readingFrom(t.Context(), &scope.Root{Store: kept}, loaded)))

	stale := packed()
	modulestest.Write(t, dir, modulestest.Files{"m/files/b": "edited meanwhile"})
	err = saveBundle(t.Context(), kept, "third", stale)
	require.ErrorContains(t, err, "changed while")
	assert.True(t, fault.Is(err, fault.File))
}

func TestARunOfTheFirstReleaseFindsItsTarball(t *testing.T) {
	kept := bundleStore(t)
	require.NoError(t, kept.PutBlob(t.Context(), store.Scratch("root/part"), "tarball/d", []byte("whole")))
	loaded, err := loadBundle(t.Context(), kept, record.Run{ID: "root/part", Root: "root"}, "d")
	require.NoError(t, err)
	assert.Equal(t, []string{"whole"}, archivesOf(t, readingFrom(t.Context(), &scope.Root{Store: kept}, loaded)))
}
