// Package plugin replaces `_plugin` references with their values, and finds plugins' hooks.
package plugin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/terraform"
)

// The kinds of error that only this package raises.
const (
	InvalidData   fault.Kind = "bolt/invalid-plugin-data"
	ReferenceLoop fault.Kind = "bolt/recursive-reference-loop"
)

// maxChain is how many times a reference may return another.
const maxChain = 32

// Config is what plugins need from a project.
type Config struct {
	ProjectDir string
	Modules    *modules.Set
	// Settings is the project's `plugins`, unresolved.
	Settings data.Map
	PuppetDB PuppetDBConfig
	// CacheTTL is `plugin-cache.ttl`, in seconds; 0 caches only references that ask for it.
	CacheTTL int
	// CacheFile stands in for the project's CacheName, if set.
	CacheFile string
	// Fresh ignores what earlier runs cached, as is needed after Terraform has changed the fleet.
	Fresh bool
	// Prompt reads a secret from the user. Nil means that nobody can be asked.
	Prompt func(ctx context.Context, message string) (string, error)
	// Answers is consulted before any plugin is, even with Fresh. Nil shares nothing.
	Answers Answers
	// Warn may be nil.
	Warn func(string)
}

// Resolver resolves each distinct reference once, so make one for each run. It is safe for
// concurrent use. Its results share parts with its input and each other, and must not be changed.
type Resolver struct {
	config Config
	now    func() time.Time

	// turn lets one plugin run at a time, which keeps prompts apart. It guards what follows.
	turn     chan struct{}
	answers  map[string]answer
	unshared map[string]answer
	states   map[string][]resource
	// applied is the state that the run has applied, if any. redirected says that a reference has
	// read it in place of another.
	applied    *terraform.Pinned
	redirected bool

	secrets secrets
	// clients holds a *puppetdb.Client for each instance that has been used.
	clients sync.Map
}

type answer struct {
	value any
	err   error
}

// NewResolver returns a Resolver that has resolved nothing yet.
func NewResolver(config Config) *Resolver {
	if config.Warn == nil {
		config.Warn = func(string) {}
	}
	if config.Modules == nil {
		config.Modules = &modules.Set{}
	}
	config.CacheFile = cmp.Or(config.CacheFile, filepath.Join(config.ProjectDir, CacheName))
	return &Resolver{
		config:   config,
		now:      time.Now,
		turn:     make(chan struct{}, 1),
		answers:  map[string]answer{},
		unshared: map[string]answer{},
		states:   map[string][]resource{},
	}
}

// Resolve replaces every reference in a value, at any depth.
func (r *Resolver) Resolve(ctx context.Context, value any) (any, error) {
	return r.resolve(ctx, value, trail{})
}

// ResolveTop replaces a value that is itself a reference, and references directly in a list,
// splicing in the lists that they return. References inside maps are left for later.
func (r *Resolver) ResolveTop(ctx context.Context, value any) (any, error) {
	return r.resolveTop(ctx, value, trail{})
}

// Settings returns the project's `plugins.<name>`, resolved. It is never nil.
func (r *Resolver) Settings(ctx context.Context, pluginName string) (data.Map, error) {
	return r.settings(ctx, pluginName, trail{})
}

// trail is how a value was reached, kept to catch loops.
type trail struct {
	// references holds the digests of the references whose results are being resolved.
	references []string
	// configuring names the plugins whose settings are being resolved.
	configuring []string
}

func asReference(value any) (data.Map, bool) {
	fields, _ := value.(data.Map)
	_, ok := fields["_plugin"]
	return fields, ok
}

func holdsReference(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsReference)
	case data.Map:
		for key, item := range value {
			if key == "_plugin" || holdsReference(item) {
				return true
			}
		}
	}
	return false
}

func (r *Resolver) resolve(ctx context.Context, value any, via trail) (any, error) {
	if !holdsReference(value) {
		return value, nil
	}
	if reference, ok := asReference(value); ok {
		result, via, err := r.follow(ctx, reference, via)
		if err != nil {
			return nil, err
		}
		return r.resolve(ctx, result, via)
	}
	if fields, ok := value.(data.Map); ok {
		return r.resolveFields(ctx, fields, via)
	}
	items, _ := value.([]any)
	resolved := make([]any, len(items))
	for i, item := range items {
		var err error
		if resolved[i], err = r.resolve(ctx, item, via); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

// resolveFields goes in key order, so that prompts and errors come in the same order each time.
func (r *Resolver) resolveFields(ctx context.Context, fields data.Map, via trail) (data.Map, error) {
	resolved := make(data.Map, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		var err error
		if resolved[key], err = r.resolve(ctx, fields[key], via); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

func (r *Resolver) resolveTop(ctx context.Context, value any, via trail) (any, error) {
	if reference, ok := asReference(value); ok {
		result, via, err := r.follow(ctx, reference, via)
		if err != nil {
			return nil, err
		}
		return r.resolveTop(ctx, result, via)
	}
	items, ok := value.([]any)
	if !ok {
		return value, nil
	}
	flat := make([]any, 0, len(items))
	for _, item := range items {
		resolved, err := r.resolveTop(ctx, item, via)
		if err != nil {
			return nil, err
		}
		if list, ok := resolved.([]any); ok {
			flat = append(flat, list...)
		} else {
			flat = append(flat, resolved)
		}
	}
	return flat, nil
}

// follow resolves a reference's arguments and asks its plugin. It returns the trail on which
// the result's own references are to be resolved.
func (r *Resolver) follow(ctx context.Context, reference data.Map, via trail) (any, trail, error) {
	reference, err := r.resolveFields(ctx, reference, via)
	if err != nil {
		return nil, via, err
	}
	name, ok := reference["_plugin"].(string)
	if !ok {
		return nil, via, fault.New(fault.Validation, "The value of _plugin must be the name of a plugin, such as env_var.")
	}
	encoded, err := data.Encode(reference)
	if err != nil {
		return nil, via, invalid(name, "its arguments are not plain data")
	}
	key := digest(encoded)
	if slices.Contains(via.references, key) || len(via.references) == maxChain {
		return nil, via, fault.New(ReferenceLoop, "A reference to the %s plugin leads back to itself, or through more than %d others. "+
			"Remove the _plugin reference from what it returns.", name, maxChain)
	}
	// Settings hold references too, so they are resolved before taking a turn.
	var settings data.Map
	if instance, _ := reference["instance"].(string); name == "puppetdb" {
		settings, err = r.puppetDBSettings(ctx, instance, via)
	} else {
		settings, err = r.settings(ctx, name, via)
	}
	if err != nil {
		return nil, via, err
	}
	value, err := r.once(ctx, key, request{plugin: name, reference: reference, settings: settings})
	via.references = append(slices.Clip(via.references), key)
	return value, via, err
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func (r *Resolver) once(ctx context.Context, key string, asked request) (any, error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	known, ok := r.answers[key]
	if !ok {
		var err error
		if known, err = r.answer(ctx, key, asked); err != nil {
			return nil, err
		}
		if known.err != nil && ctx.Err() != nil {
			return nil, ctx.Err() // this caller's doing, so not remembered for others
		}
		r.answers[key] = known
		if r.givesSecrets(asked.plugin) {
			r.secrets.add(known.value)
		}
	}
	if known.err != nil {
		// Callers add their own details to an error, so each gets a copy.
		failure := *fault.From(known.err)
		failure.Details = maps.Clone(failure.Details)
		return nil, &failure
	}
	return known.value, nil
}

func (r *Resolver) settings(ctx context.Context, name string, via trail) (data.Map, error) {
	return r.resolveSettings(ctx, name, "plugins."+name, r.config.Settings[name], via)
}

// resolveSettings resolves what the project has at key, for the plugin name.
func (r *Resolver) resolveSettings(ctx context.Context, name, key string, given any, via trail) (data.Map, error) {
	if slices.Contains(via.configuring, name) {
		return nil, fault.New(fault.Plugin, "The settings under %s depend on the %s plugin itself. Give them another source.", key, name)
	}
	via = trail{configuring: append(slices.Clip(via.configuring), name)}
	resolved, err := r.resolve(ctx, given, via)
	if err != nil {
		return nil, err
	}
	if resolved == nil {
		return data.Map{}, nil
	}
	settings, ok := resolved.(data.Map)
	if !ok {
		return nil, fault.New(fault.Validation, "The settings under %s must be a map.", key)
	}
	return settings, nil
}
