package puppet

import (
	"hash/crc32"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/remote/job"
)

// archiveBytes is the usual size of an archive before compression. Smaller ones would make an edit
// cheaper to send, and cost a new target more round trips.
const archiveBytes = 2 << 20

var (
	pluginFolders = []string{"facts.d", "lib"}
	fileFolders   = []string{"files", "scripts", "types"}
)

// Bundle is the part of some modules that targets need. It is cut into archives, and a target is
// sent those that it lacks. Equal content gives an equal bundle, whatever the files' times and owners.
type Bundle []Archive

// Archive is a gzipped tar of <module>/<path> entries. Its JSON is a storage format.
type Archive struct {
	Digest string                        `json:"digest"`
	Size   int64                         `json:"size"`
	Open   func() (io.ReadCloser, error) `json:"-"`
}

// FactsBundle packs the modules' lib and facts.d.
func FactsBundle(mods []modules.Module, keep Keep) (Bundle, error) {
	return pack(mods, keep, pluginFolders)
}

// ApplyBundle packs what applying a catalog needs, beginning with the archives of a FactsBundle.
// Manifests, templates and Hiera data stay behind.
func ApplyBundle(mods []modules.Module, keep Keep) (Bundle, error) {
	return pack(mods, keep, pluginFolders, fileFolders)
}

func pack(mods []modules.Module, keep Keep, kinds ...[]string) (Bundle, error) {
	var list listing
	var groups [][]entry
	for _, folders := range kinds {
		start := len(list.entries)
		if err := list.addModules(mods, folders); err != nil {
			return nil, err
		}
		groups = append(groups, cut(list.entries[start:])...)
	}
	return keepAll(groups, keep)
}

// cut groups entries into archives. Whether one ends at an entry depends on that entry alone, by a
// lot that its name draws and its size weights, so an edit leaves the other archives as they were.
func cut(entries []entry) (groups [][]entry) {
	start := 0
	for i, item := range entries {
		nextIsLarge := i+1 < len(entries) && entries[i+1].weight() >= archiveBytes
		if i+1 == len(entries) || nextIsLarge || int64(crc32.ChecksumIEEE([]byte(item.name))%archiveBytes) < item.weight() {
			groups, start = append(groups, entries[start:i+1]), i+1
		}
	}
	return groups
}

func keepAll(groups [][]entry, keep Keep) (Bundle, error) {
	bundle := make(Bundle, len(groups))
	var packing errgroup.Group
	packing.SetLimit(min(runtime.NumCPU(), 4))
	for i, entries := range groups {
		packing.Go(func() (err error) {
			bundle[i], err = keep(func(out io.Writer) error { return writeArchive(out, entries) })
			return err
		})
	}
	return bundle, packing.Wait()
}

// Digest identifies the bundle's content.
func (b Bundle) Digest() string {
	var all []byte
	for _, archive := range b {
		all = append(all, archive.Digest...)
	}
	return digest(all)
}

// cachedBundle is what ruby/bundle.rb reads.
type cachedBundle struct {
	Digest   string   `json:"digest"`
	Archives []string `json:"archives"`
}

func (b Bundle) cached() cachedBundle {
	cached := cachedBundle{Digest: b.Digest(), Archives: make([]string, len(b))}
	for i, archive := range b {
		cached.Archives[i] = archive.Digest
	}
	return cached
}

func (b Bundle) files() []job.File {
	files := make([]job.File, len(b))
	for i, archive := range b {
		files[i] = job.File{Path: archive.Digest + ".tar.gz", Open: archive.Open, Size: archive.Size}
	}
	return files
}
