package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/textfile"
)

// CacheName is the file that Bolt uses, which projects already keep out of version control.
const CacheName = ".plugin_cache.json"

const maxCacheSize = 32 << 20

// cacheEntry has the fields that Bolt expects when it expires entries of the same file.
type cacheEntry struct {
	Result any   `json:"result"`
	Saved  int64 `json:"mtime"`
	TTL    int64 `json:"ttl"`
}

// askCached asks a plugin, unless an earlier run's answer is still fresh.
func (r *Resolver) askCached(ctx context.Context, asked request) (any, error) {
	ask, err := r.handler(asked.plugin)
	if err != nil {
		return nil, err
	}
	ttl, err := r.ttl(asked)
	if err != nil {
		return nil, err
	}
	if ttl == 0 {
		return ask(ctx, asked)
	}
	identity, err := data.Encode([]data.Map{asked.reference, asked.settings})
	if err != nil {
		return nil, invalid(asked.plugin, "its settings are not plain data")
	}
	key := digest(identity)
	if entry, ok := r.readCache()[key]; ok && !r.config.Fresh && r.now().Unix()-entry.Saved < ttl {
		return entry.Result, nil
	}
	value, err := ask(ctx, asked)
	if list, isList := value.([]any); err != nil || value == nil || isList && len(list) == 0 {
		return value, err // an empty answer is asked for again, so that its warning is repeated
	}
	if asked.plugin == "terraform" && r.redirected {
		return value, nil // Other runs mean another state by the same reference.
	}
	entries := r.readCache()
	entries[key] = cacheEntry{Result: value, Saved: r.now().Unix(), TTL: ttl}
	if err = makeRoom(entries, key); err == nil {
		err = r.writeCache(entries)
	}
	if err != nil {
		r.config.Warn(fmt.Sprintf("The answer of the %s plugin was not cached: %v.", asked.plugin, err))
	}
	return value, nil
}

// ttl is in seconds. The project's setting leaves out the plugins that are instant and usually
// return secrets, since the cache is not encrypted.
func (r *Resolver) ttl(asked request) (int64, error) {
	own, ok := asked.reference["_cache"]
	if !ok {
		if asked.plugin == "env_var" || asked.plugin == "pkcs7" || asked.plugin == "prompt" {
			return 0, nil
		}
		return int64(max(r.config.CacheTTL, 0)), nil
	}
	fields, _ := own.(data.Map)
	number, _ := fields["ttl"].(json.Number)
	seconds, err := number.Int64()
	if err != nil || seconds < 0 {
		return 0, invalid(asked.plugin, "_cache must be {ttl: SECONDS}, with a whole number that is not negative")
	}
	return seconds, nil
}

// readCache returns the entries that have not expired. A damaged cache is an empty one, and so
// is one that another user could have written.
func (r *Resolver) readCache() map[string]cacheEntry {
	path := r.config.CacheFile
	var entries map[string]cacheEntry
	if info, err := os.Lstat(path); err != nil || !ownedPrivately(info) {
		return map[string]cacheEntry{}
	}
	if text, err := textfile.ReadBytes(path); err != nil || data.Parse(text, &entries) != nil || entries == nil {
		return map[string]cacheEntry{}
	}
	maps.DeleteFunc(entries, func(_ string, entry cacheEntry) bool { return r.now().Unix()-entry.Saved >= entry.TTL })
	return entries
}

func ownedPrivately(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && info.Mode().IsRegular() && info.Mode().Perm()&0o022 == 0
}

// writeCache replaces the file whole, readable by its owner alone. Of two runs that write at
// once, one loses its entry and asks again next time.
func (r *Resolver) writeCache(entries map[string]cacheEntry) error {
	text, err := data.Encode(entries)
	if err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(r.config.CacheFile, renameio.WithTempDir(filepath.Dir(r.config.CacheFile)))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }()
	if _, err := draft.Write(text); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

// makeRoom drops the oldest entries, other than the newest, until the rest fit in maxCacheSize.
func makeRoom(entries map[string]cacheEntry, newest string) error {
	older := slices.SortedFunc(maps.Keys(entries), func(a, b string) int { return cmp.Compare(entries[b].Saved, entries[a].Saved) })
	size := 0
	for _, key := range append([]string{newest}, slices.DeleteFunc(older, func(key string) bool { return key == newest })...) {
		text, err := data.Encode(entries[key])
		if size += len(key) + len(text); err == nil && size <= maxCacheSize {
			continue
		}
		if key == newest {
			return cmp.Or(err, fmt.Errorf("it is larger than the cache's limit of %d MiB", maxCacheSize>>20))
		}
		delete(entries, key)
	}
	return nil
}
