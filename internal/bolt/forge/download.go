package forge

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rivet/rivet/internal/fault"
)

const maxArchive = 256 << 20

// Archive opens a release's .tar.gz. One in the cache costs no request.
func (c *Client) Archive(ctx context.Context, name Name, version *Version) (*os.File, error) {
	// Each mirror has its own folder, since two may give one name to different files.
	dir := filepath.Join(c.cacheDir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(c.base.String()))), name.slug()+"-"+version.String())
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, uncachable(err)
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, fault.CauseOr(ctx, uncachable(err))
	}
	defer lock.Close()

	listed, _ := c.known(name, version)
	if path := cached(dir, listed.file.SHA256); path != "" {
		return os.Open(path)
	}
	release, err := c.Release(ctx, name, version)
	if err != nil {
		return nil, err
	}
	path, err := c.download(ctx, name.String()+" "+version.String(), release.file, dir)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func uncachable(err error) error {
	return fault.New(fault.File, "Could not keep a download: %v. Make room there, or set XDG_CACHE_HOME to a directory that you can write to.", err)
}

// cached finds the file in dir that has the digest after which it is named, and the wanted one if any.
func cached(dir, wanted string) string {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if (wanted == "" || strings.EqualFold(wanted, entry.Name())) && digestOf(path) == entry.Name() {
			return path
		}
	}
	return ""
}

func digestOf(path string) string {
	digest := sha256.New()
	if archive, err := os.Open(path); err == nil {
		_, _ = io.Copy(digest, archive) // What cannot be read matches nothing.
		archive.Close()
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// download makes the checked archive all that dir holds.
func (c *Client) download(ctx context.Context, what string, wanted file, dir string) (path string, err error) {
	if wanted.Link == "" || wanted.SHA256+wanted.MD5 == "" {
		return "", fault.New(Failed, "Could not get %s: %s gives no file for it, or no digest to check one against.", what, c)
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return "", uncachable(err)
	}
	partial := filepath.Join(dir, "partial")
	defer os.Remove(partial)
	err = c.get(ctx, wanted.Link, what, func(body io.Reader) error {
		archive, err := os.Create(partial)
		if err != nil {
			return uncachable(err)
		}
		strong, weak := sha256.New(), md5.New()
		size, err := io.Copy(io.MultiWriter(archive, strong, weak), io.LimitReader(body, maxArchive+1))
		err = errors.Join(err, archive.Close())
		if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
			return uncachable(err)
		} else if err != nil {
			return err
		} else if size > maxArchive {
			return fault.New(fault.Limit, "The archive of %s is larger than the limit of %d MiB.", what, maxArchive>>20)
		}
		got, want := hex.EncodeToString(strong.Sum(nil)), wanted.SHA256
		path = filepath.Join(dir, got)
		if want == "" {
			got, want = hex.EncodeToString(weak.Sum(nil)), wanted.MD5
		}
		if !strings.EqualFold(got, want) {
			// An answer of no stated length looks whole when it was cut.
			return fault.New(Failed, "The archive of %s does not match its digest: %s lists the checksum %s, and sent a file with %s. "+
				"Check the mirror and the proxy.", what, c, want, got).Retryable()
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return path, os.Rename(partial, path)
}
