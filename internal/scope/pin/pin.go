// Package pin fixes the code and data that a run uses. Take puts a project's files in the store, by
// digest, and Open lays them out again on any worker, in a private mirror of their own paths.
package pin

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/store"
)

// maxStored is the size above which a file is checked against its digest instead of being stored.
const maxStored = 64 << 20

// Pin is one version of a project. Its JSON form is a storage format.
type Pin struct {
	Project *project.Project `json:"project"`
	// Trees are the digests of listings: one for each module, so that an edit adds little.
	Trees []store.Digest `json:"trees"`
}

// listing is the pinned part of a directory. Its paths are relative to Dir.
type listing struct {
	Dir   string `json:"dir"`
	Files []file `json:"files"`
	// Dirs are pinned whole. Other entries of the directories above them are the live ones.
	Dirs []string `json:"dirs"`
}

type file struct {
	Path       rawPath      `json:"path"`
	Digest     store.Digest `json:"digest"`
	Size       int64        `json:"size"`
	Executable bool         `json:"executable,omitempty"`
	// Data may hold secrets, so it is laid out only while a run needs it.
	Data bool `json:"data,omitempty"`
}

// rawPath is bytes, since JSON's strings would spoil a name that is not UTF-8.
type rawPath = []byte

// Keeper takes and opens pins on one machine.
type Keeper struct {
	Store *store.Store
	// Dir is private, and holds only what can be made again.
	Dir string
}

// Take pins a project's modules, its Hiera data and any further files, for as long as holder is kept.
func (k Keeper) Take(ctx context.Context, holder store.Owner, current *project.Project, further ...string) (Pin, error) {
	set, err := modules.Find(current.Search())
	if err != nil {
		return Pin{}, err
	}
	sources := map[string][]string{current.Dir: slices.Concat(hieraSources(current.HieraConfig), further)}
	dirs := []string{current.Dir}
	for _, module := range set.All() {
		if module.Bundled {
			continue
		}
		if module.Dir != current.Dir {
			dirs = append(dirs, module.Dir)
		}
		sources[module.Dir] = append(sources[module.Dir], moduleSources(module.Dir)...)
	}
	known := k.loadDigests(current.Dir)
	defer known.save()

	pin := Pin{Project: current}
	var listings []store.Content
	var files [][]store.Content
	for _, dir := range dirs {
		found, err := scan(ctx, dir, sources[dir], known)
		if err != nil {
			return Pin{}, err
		}
		text, err := data.Encode(found)
		if err != nil {
			return Pin{}, err
		}
		listings, files = append(listings, store.ContentOf(text)), append(files, found.contents())
		pin.Trees = append(pin.Trees, listings[len(listings)-1].Digest)
	}
	err = k.Store.Hold(ctx, holder, listings...)
	for i := 0; i < len(dirs) && err == nil; i++ {
		if err = k.Store.Hold(ctx, k.Store.OfContent(pin.Trees[i]), files[i]...); errors.Is(err, store.ErrChanged) || errors.Is(err, os.ErrNotExist) {
			err = fault.New(fault.File, "A file in %s changed just as the run began. Start the run again.", dirs[i])
		}
	}
	return pin, err
}

func (l listing) contents() (contents []store.Content) {
	for _, f := range l.Files {
		if f.isStored() {
			contents = append(contents, store.Content{Digest: f.Digest, Open: func() (io.ReadCloser, error) {
				return os.Open(filepath.Join(l.Dir, string(f.Path)))
			}})
		}
	}
	return contents
}
