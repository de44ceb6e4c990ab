// Package filecache parses each file once, and again whenever it is edited.
package filecache

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/rivet/rivet/internal/textfile"
)

const (
	maxFileBytes = 128 << 20
	// clockGrain is how long after one edit a second may still get the same timestamp.
	clockGrain = time.Second
)

var errTooLarge = errors.New("the file is larger than 128 MB")

// Version is a file's text and its parsed value at one time.
type Version[T any] struct {
	Text  []byte
	Value T
}

// Cache holds the latest version of each file. It is safe for concurrent use.
type Cache[T any] struct {
	parse func(text []byte, previous Version[T]) T

	mu    sync.Mutex
	files map[string]*file[T]
}

type file[T any] struct {
	Version[T]
	info   fs.FileInfo
	readAt time.Time
}

// New returns an empty cache. parse also receives the version being replaced, zero at first.
func New[T any](parse func(text []byte, previous Version[T]) T) *Cache[T] {
	return &Cache[T]{parse: parse, files: map[string]*file[T]{}}
}

// Get returns the value of the file as it is now. A path that leads nowhere is fs.ErrNotExist.
func (c *Cache[T]) Get(path string) (value T, err error) {
	info, err := os.Stat(path)
	if errors.Is(err, syscall.ENOTDIR) {
		return value, fs.ErrNotExist
	} else if err != nil {
		return value, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	cached, seen := c.files[path]
	if seen && cached.isCurrent(info) {
		return cached.Value, nil
	}
	fresh := &file[T]{info: info, readAt: time.Now()}
	if seen {
		fresh.Version = cached.Version
	}
	text, err := readText(path, info)
	if err != nil {
		return value, err
	}
	if !seen || !bytes.Equal(text, fresh.Text) {
		fresh.Version = Version[T]{Text: text, Value: c.parse(text, fresh.Version)}
	}
	c.files[path] = fresh
	return fresh.Value, nil
}

func (f *file[T]) isCurrent(now fs.FileInfo) bool {
	return os.SameFile(f.info, now) && f.info.Size() == now.Size() && f.info.ModTime().Equal(now.ModTime()) &&
		f.readAt.Sub(now.ModTime()).Abs() > clockGrain
}

func readText(path string, info fs.FileInfo) ([]byte, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	text := bytes.NewBuffer(make([]byte, 0, min(info.Size(), maxFileBytes)+bytes.MinRead))
	size, err := text.ReadFrom(io.LimitReader(source, maxFileBytes+1))
	if size > maxFileBytes {
		return nil, errTooLarge
	}
	return textfile.WithLF(textfile.Decode(text.Bytes())), err
}
