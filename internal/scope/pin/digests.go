package pin

import (
	"bytes"
	"encoding/gob"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/rivet/rivet/internal/store"
)

const (
	// unreadable stands for a file that is left as it is, so that using it gives the true error.
	unreadable store.Digest = ""
	// A file that changed this recently could change again without its times showing it.
	settledAfter = 2 * time.Second
)

// stamp changes whenever a file does. No program can set back the time of its inode's last change.
type stamp struct {
	Size, Modified, Changed int64
	Inode                   uint64
	Mode                    uint32
}

func statOf(path string) (stamp, error) {
	var info unix.Stat_t
	err := unix.Stat(path, &info)
	//nolint:unconvert // The mode is narrower on macOS.
	return stamp{Size: info.Size, Modified: info.Mtim.Nano(), Changed: info.Ctim.Nano(), Inode: info.Ino, Mode: uint32(info.Mode)}, err
}

func (s stamp) isDir() bool     { return s.Mode&unix.S_IFMT == unix.S_IFDIR }
func (s stamp) isRegular() bool { return s.Mode&unix.S_IFMT == unix.S_IFREG }

type stamped struct {
	Stamp  stamp
	Digest store.Digest
}

// digests spares unchanged files from being read again.
type digests struct {
	path         string
	before, seen map[string]stamped
}

func (k Keeper) loadDigests(projectDir string) *digests {
	path := filepath.Join(k.Dir, digestsDir, shortDigest([]byte(projectDir)))
	d := &digests{path: path, seen: map[string]stamped{}}
	if text, err := os.ReadFile(path); err == nil && gob.NewDecoder(bytes.NewReader(text)).Decode(&d.before) != nil {
		d.before = nil
	}
	return d
}

func (d *digests) of(path string, now stamp) (store.Digest, error) {
	known := d.before[path]
	if known.Stamp != now {
		content, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer content.Close()
		settled := time.Since(time.Unix(0, now.Changed)) > settledAfter
		known.Stamp = now
		if known.Digest, err = store.DigestOf(content); err != nil || !settled {
			return known.Digest, err
		}
	}
	d.seen[path] = known
	return known.Digest, nil
}

func shortDigest(of []byte) string { return string(store.ContentOf(of).Digest[:24]) }

// save is optional: without it the next run only reads more.
func (d *digests) save() {
	var text bytes.Buffer
	if !maps.Equal(d.before, d.seen) && gob.NewEncoder(&text).Encode(d.seen) == nil && os.MkdirAll(filepath.Dir(d.path), 0o700) == nil {
		_ = renameio.WriteFile(d.path, text.Bytes(), 0o600)
	}
}
