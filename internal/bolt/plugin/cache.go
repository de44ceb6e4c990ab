package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
)

// cacheName is the file that Bolt uses, which projects already keep out of version control.
const cacheName = ".plugin_cache.json"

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
	entries := r.readCache()
	entries[key] = cacheEntry{Result: value, Saved: r.now().Unix(), TTL: ttl}
	if err := r.writeCache(entries); err != nil {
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
	path := filepath.Join(r.config.ProjectDir, cacheName)
	var entries map[string]cacheEntry
	if info, err := os.Lstat(path); err != nil || !ownedPrivately(info) {
		return map[string]cacheEntry{}
	}
	if text, err := yamlfile.ReadFile(path); err != nil || data.Parse(text, &entries) != nil || entries == nil {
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
	draft, err := os.CreateTemp(r.config.ProjectDir, cacheName+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), filepath.Join(r.config.ProjectDir, cacheName))
}
