package transfer

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
)

func TestDownloadKeepsNamesAndBytes(t *testing.T) {
	files := awkwardTree()
	source := files.writeIn(t, t.TempDir()+"/from")
	require.NoError(t, syscall.Mkfifo(source+"/pipe", 0o600))
	require.NoError(t, os.Symlink("nowhere", source+"/broken"))
	require.NoError(t, os.Symlink("binary", source+"/link"))
	files["link"], files["earlier"] = files["binary"], "stays"

	onEveryKindOfTarget(t, func(t *testing.T) {
		dir := tree{"from/earlier": "stays", "from/big": "goes"}.writeIn(t, t.TempDir())
		fetched, err := fetch(t, source, dir)
		require.NoError(t, err)
		files.assertIn(t, dir+"/from")
		assert.ElementsMatch(t, []string{"from/pipe", "from/broken"}, fetched.LeftOut)
		require.Len(t, fetched.Warnings("web"), 1)
		assert.Contains(t, fetched.Warnings("web")[0], `"from/pipe"`)
	})
}

func TestDownloadFromHome(t *testing.T) {
	t.Setenv("HOME", tree{"f": "x"}.writeIn(t, t.TempDir()+"/me"))
	for source, want := range map[string]string{"~": "me/f", "~/f": "f"} {
		dir := t.TempDir()
		_, err := fetch(t, source, dir)
		require.NoError(t, err)
		tree{want: "x"}.assertIn(t, dir)
	}
}

func TestDownloadOfFilesWithNoTrueSize(t *testing.T) {
	source, dir := tree{"plain": "x"}.writeIn(t, t.TempDir()+"/from"), t.TempDir()
	require.NoError(t, os.Symlink("/proc/version", source+"/version"))
	version, err := os.ReadFile("/proc/version")
	require.NoError(t, err)
	_, err = fetch(t, source, dir)
	require.NoError(t, err)
	tree{"from/plain": "x", "from/version": string(version)}.assertIn(t, dir)

	_, err = fetch(t, "/proc/uptime", dir)
	assert.NoError(t, err, "it differs at each reading")
}

func TestDownloadIsOneVersion(t *testing.T) {
	const size = downloadChunk + 1000
	old, fresh := strings.Repeat("a", size), strings.Repeat("b", size)
	for name, change := range map[string]struct{ afterFirstChunk, want string }{
		"renamed over":  {"mv new f", old},
		"removed":       {"rm f", old},
		"rewritten":     {"cat new 1<>f", fresh},
		"cut short":     {"printf b >f", "b"},
		"added to once": {"printf more >>f", old + "more"},
	} {
		t.Run(name, func(t *testing.T) {
			source, dir := tree{"f": old, "new": fresh}.writeIn(t, t.TempDir()), t.TempDir()
			newToolbox(t, installed(t)).wrap("dd", `"$real" "$@"; [ -e done ] || { : >done; `+change.afterFirstChunk+`; }`)
			fetched, err := fetch(t, source+"/f", dir)
			require.NoError(t, err)
			tree{"f": change.want}.assertIn(t, dir)
			assert.Empty(t, fetched.Warnings("web"))
		})
	}
}

func TestDownloadWaitsForAFileThatWasJustCleared(t *testing.T) {
	source, dir := tree{"f": ""}.writeIn(t, t.TempDir()), t.TempDir()
	newToolbox(t, installed(t)).wrap("dd", `[ -s f ] || [ ! -e seen ] || printf new >f; : >seen; exec "$real" "$@"`)
	_, err := fetch(t, source+"/f", dir)
	require.NoError(t, err)
	tree{"f": "new"}.assertIn(t, dir)
}

func TestDownloadOfABusyLogWarns(t *testing.T) {
	source, dir := tree{"log": ""}.writeIn(t, t.TempDir()), t.TempDir()
	newToolbox(t, installed(t)).wrap("dd", `"$real" "$@"; echo line >>log`)
	fetched, err := fetch(t, source+"/log", dir)
	require.NoError(t, err)
	tree{"log": strings.Repeat("line\n", maxPauses)}.assertIn(t, dir)
	assert.Equal(t, []string{`The download from web lacks the end of what was still being written: "log".`}, fetched.Warnings("web"))
}

func TestAFailedDownloadLeavesTheEarlierOne(t *testing.T) {
	for says, dd := range map[string]string{
		"was rewritten each time": `"$real" "$@"; printf %8s $$ 1<>z`,
		"could not read all":      `"$real" bs=1 count=2; exit 1`,
	} {
		t.Run(says, func(t *testing.T) {
			earlier := tree{"from/a": "earlier", "from/z": "earlier"}
			source, dir := tree{"a": "new", "z": random(downloadChunk)}.writeIn(t, t.TempDir()+"/from"), earlier.writeIn(t, t.TempDir())
			newToolbox(t, installed(t)).wrap("dd", dd)
			_, err := fetch(t, source, dir)
			require.ErrorContains(t, err, says)
			earlier.assertIn(t, dir)
		})
	}
}

func TestSmallFilesThatChangeAreNotCutWrongly(t *testing.T) {
	source, dir := tree{"a": "aaaa", "b": "bbbb", "c": "cccc"}.writeIn(t, t.TempDir()+"/from"), t.TempDir()
	// The sizes add up as before.
	newToolbox(t, installed(t)).wrap("cat", `[ -e ../done ] || { : >../done; printf AAAAAA >a; printf BB >b; }; exec "$real" "$@"`)
	_, err := fetch(t, source, dir)
	require.NoError(t, err)
	tree{"a": "AAAAAA", "b": "BB", "c": "cccc"}.assertIn(t, dir+"/from")
}

func TestDownloadStaysInTheDirectoryThatItListed(t *testing.T) {
	first := tree{"a": "1", "b": "1"}
	root, dir := tree{"2/a": "2", "2/b": "2"}.writeIn(t, t.TempDir()), t.TempDir()
	first.writeIn(t, root+"/current")
	newToolbox(t, installed(t)).wrap("find", `"$real" "$@"; cd `+root+`; [ -e 1 ] || { mv current 1; mv 2 current; }`)
	_, err := fetch(t, root+"/current", dir)
	require.NoError(t, err)
	first.assertIn(t, dir+"/current")
}

func TestDownloadRefusals(t *testing.T) {
	source := t.TempDir()
	require.NoError(t, syscall.Mkfifo(source+"/pipe", 0o600))
	newToolbox(t, installed(t)).wrap("find", `printf './../outside\0'`)
	for path, says := range map[string]string{
		source + "/absent": "No such file", source + "/pipe": "neither a file nor a directory", "/": "full path", source: "not inside",
	} {
		dir := t.TempDir() + "/web"
		_, err := fetch(t, path, dir)
		require.ErrorContains(t, err, says)
		assert.Equal(t, fault.CodeDownload, fault.From(err).Code)
		assert.NoDirExists(t, dir)
	}
}

func TestSaveRemovesWhatAKilledProcessLeftButNotWhatIsInUse(t *testing.T) {
	dir := tree{partialPrefix + "123/f": "half"}.writeIn(t, t.TempDir())
	require.NoError(t, Save(dir, func(outer Sink) error {
		return errors.Join(outer(record.FileEntry{Path: "a"}, strings.NewReader("a")), Save(dir, func(inner Sink) error {
			return inner(record.FileEntry{Path: "b"}, strings.NewReader("b"))
		}))
	}))
	tree{"a": "a", "b": "b"}.assertIn(t, dir)
}
