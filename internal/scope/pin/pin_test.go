package pin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope/pin"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

func take(t testing.TB, r *rig.Rig, dir, run string) pin.Pin {
	t.Helper()
	current, err := project.Open(dir, nil)
	require.NoError(t, err)
	taken, err := pin.Keeper{Store: r.Store, Dir: r.Site.PinCache()}.Take(t.Context(), store.OfRun(run), current)
	require.NoError(t, err)
	text, err := data.Encode(taken)
	require.NoError(t, err)
	var stored pin.Pin
	require.NoError(t, data.Decode(text, &stored))
	return stored
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestAnotherWorkerSeesTheCodeThatTheRunBeganWith(t *testing.T) {
	t.Parallel()
	files := rig.Files{
		"p/bolt-project.yaml":           "name: demo\nconcurrency: 7",
		"p/hiera.yaml":                  "version: 5\nhierarchy: [{name: a, datadir: ../shared, path: a.yaml}, {name: b, datadir: ., path: 'nodes/%{x}.yaml'}]",
		"shared/a.yaml":                 "first",
		"p/nodes/n.yaml":                "first",
		"p/data/common.yaml":            "first",
		"p/tasks/t.sh":                  "#!first",
		"p/modules/m/files/caf\xe9":     "first",
		"p/modules/m/hiera.yaml":        "version: 5\ndefaults: {datadir: values}",
		"p/modules/m/values/os.yaml":    "first",
		"p/.modules/n/manifests/one.pp": "first",
	}
	r := rig.New(t, files)
	r.Write("outside", "first")
	require.NoError(t, os.Symlink(r.Path("outside"), r.Path("p/modules/m/files/linked")))
	require.NoError(t, os.Symlink("..", r.Path("p/modules/m/files/loop")))
	taken := take(t, r, r.Path("p"), "run")

	// This worker has the project elsewhere, and none of its code.
	elsewhere := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(elsewhere, "key.pem"), []byte("live"), 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(elsewhere, "plans"), 0o700))
	mirror, err := pin.Keeper{Store: r.Store, Dir: t.TempDir()}.Open(t.Context(), taken, elsewhere)
	require.NoError(t, err)

	own, _ := mirror.Modules.Get("demo")
	for path, content := range files {
		if inProject := filepath.Join(own.Dir, "..", path); path != "p/bolt-project.yaml" {
			assert.Equal(t, content, read(t, inProject), path)
		}
	}
	assert.Equal(t, "first", read(t, own.Dir+"/modules/m/files/linked"))
	assert.Equal(t, "live", read(t, own.Dir+"/key.pem"), "what is not code stays within reach")
	assert.NoDirExists(t, own.Dir+"/plans", "code that came later")
	task, err := os.Stat(mirror.Pinned(elsewhere + "/tasks/t.sh"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o755), task.Mode())
	assert.Equal(t, 7, mirror.Project.Concurrency)
	assert.Equal(t, "in "+elsewhere+"/hiera.yaml", mirror.Unpin("in "+mirror.Project.HieraConfig))
}

func TestWritingToAMirrorSpoilsNoLaterRun(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"files/motd": "first"})
	for range 2 {
		mirror, err := pin.Keeper{Store: r.Store, Dir: r.Site.PinCache()}.Open(t.Context(), take(t, r, r.Dir, "run"), r.Dir)
		require.NoError(t, err)
		pinned := mirror.Pinned(r.Path("files/motd"))
		assert.Equal(t, "first", read(t, pinned))
		require.NoError(t, os.WriteFile(pinned, []byte("worse"), 0o600))
	}
}

func TestDataIsLaidOutOnlyWhileARunHasItOpen(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"hiera.yaml": "version: 5", "data/common.yaml": "password: hunter2", "key.pem": "hunter2"})
	keeper, taken := pin.Keeper{Store: r.Store, Dir: t.TempDir()}, take(t, r, r.Dir, "run")
	copies := func() (count int) {
		require.NoError(t, filepath.WalkDir(keeper.Dir, func(path string, _ os.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			count += strings.Count(string(content), "hunter2")
			return err
		}))
		return count
	}
	first, err := keeper.Open(t.Context(), taken, r.Dir)
	require.NoError(t, err)
	second, err := keeper.Open(t.Context(), taken, r.Dir)
	require.NoError(t, err)

	first.Close()
	assert.Equal(t, 2, copies())
	second.Close()
	assert.Zero(t, copies())
}

func TestAMirrorGoesAfterADayUnlessItIsOpen(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	keeper := pin.Keeper{Store: r.Store, Dir: t.TempDir()}
	var pinned []string
	for _, version := range []string{"open", "closed", "new"} {
		mirrors, _ := filepath.Glob(filepath.Join(keeper.Dir, "mirrors", "*"))
		for _, old := range mirrors {
			require.NoError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-25*time.Hour)))
		}
		r.Write("files/motd", version)
		mirror, err := keeper.Open(t.Context(), take(t, r, r.Dir, version), r.Dir)
		require.NoError(t, err)
		t.Cleanup(mirror.Close)
		if pinned = append(pinned, mirror.Pinned(r.Path("files/motd"))); version == "closed" {
			mirror.Close()
		}
	}
	assert.FileExists(t, pinned[0])
	assert.NoFileExists(t, pinned[1])
	shared, err := os.ReadDir(filepath.Join(keeper.Dir, "files"))
	require.NoError(t, err)
	assert.Len(t, shared, 2)
}

func TestAFileTooBigToKeepIsChecked(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"files/disk.img": ""})
	require.NoError(t, os.Truncate(r.Path("files/disk.img"), 64<<20+1))
	keeper, taken := pin.Keeper{Store: r.Store, Dir: r.Site.PinCache()}, take(t, r, r.Dir, "run")
	_, err := keeper.Open(t.Context(), taken, r.Dir)
	require.NoError(t, err)

	r.Write("files/disk.img", "another")
	_, err = keeper.Open(t.Context(), taken, r.Dir)
	assert.ErrorContains(t, err, "disk.img is not what it was when the run began")
}

func TestPinnedFilesGoWithTheLastRunThatUsesThem(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"files/kept": strings.Repeat("k", 3<<20), "files/edited": "first"})
	ctx := t.Context()
	pins := map[string]pin.Pin{}
	for _, id := range []string{"old", "open"} {
		_, err := r.Store.CreateRun(ctx, record.Run{ID: id, Root: id})
		require.NoError(t, err)
		pins[id] = take(t, r, r.Dir, id)
		r.Write("files/edited", "later")
	}
	require.NoError(t, r.Store.FinishRun(ctx, "old", wire.Completed, 0, record.Ending{}))
	_, err := r.Store.Prune(ctx, store.Retention{Age: time.Nanosecond})
	require.NoError(t, err)

	keeper := pin.Keeper{Store: r.Store, Dir: t.TempDir()}
	mirror, err := keeper.Open(ctx, pins["open"], r.Dir)
	require.NoError(t, err)
	assert.Len(t, read(t, mirror.Pinned(r.Path("files/kept"))), 3<<20)
	_, err = r.Store.OpenContent(ctx, store.ContentOf([]byte("first")).Digest).Read(make([]byte, 1))
	assert.ErrorIs(t, err, store.ErrDamaged)
}
