package bench

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/scope/pin"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
)

// BenchmarkPin pins and lays out a modulepath of 200 MB in 10,000 files: first, again, and after an edit.
func BenchmarkPin(b *testing.B) {
	const modules, filesEach, fileSize = 100, 100, 20_000
	r := rig.New(b, nil)
	content := make([]byte, fileSize)
	for i := range modules * filesEach {
		_, _ = rand.Read(content)
		r.Write(fmt.Sprintf("modules/m%d/files/%d/%d", i/filesEach, i%10, i), string(content))
	}
	time.Sleep(3 * time.Second) // Files that have only just changed are always read.
	keeper := pin.Keeper{Store: r.Store, Dir: r.Site.PinCache()}
	for _, round := range []string{"first", "again", "edited"} {
		if round == "edited" {
			r.Write("modules/m0/files/0/0", "edited")
		}
		before, began := storeSize(r), time.Now()
		taken, err := keeper.Take(b.Context(), store.OfRun(round), r.Site.Project)
		require.NoError(b, err)
		_, err = keeper.Open(b.Context(), taken, r.Dir)
		require.NoError(b, err)
		b.ReportMetric(time.Since(began).Seconds(), round+"-s")
		b.ReportMetric(float64(storeSize(r)-before)/1e6, round+"-MB")
	}
}

func storeSize(r *rig.Rig) (size int64) {
	_ = filepath.WalkDir(r.Site.StateDir, func(path string, entry fs.DirEntry, _ error) error {
		if path == r.Site.PinCache() {
			return fs.SkipDir
		} else if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}
