// Package inventory turns a project's Bolt inventory (version 2) into resolved targets.
//
// Load reads the groups and the names of their targets. A target's data, with the plugins that
// it refers to, is resolved only when that target is asked for.
package inventory

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

const (
	kindInvalid          fault.Kind = "bolt.inventory/validation-error"
	kindWildcard         fault.Kind = "bolt.inventory/wildcard-error"
	kindUnknownTransport fault.Kind = "bolt/unknown-transport"

	maxTargets = 100_000
	textSource = "BOLT_INVENTORY"
)

// Resolver supplies the values of _plugin references.
type Resolver interface {
	// Resolve replaces every reference in value, at any depth.
	Resolve(ctx context.Context, value any) (any, error)
	// ResolveTop replaces value if it is a reference, or the references directly in a list,
	// splicing in the lists that they return. Deeper references stay.
	ResolveTop(ctx context.Context, value any) (any, error)
}

// Source says where an inventory comes from.
type Source struct {
	Project *project.Project
	Plugins Resolver
	// File is an absolute path. Empty means the project's inventory.yaml, which is optional.
	File string
	// Text is the value of BOLT_INVENTORY.
	Text string
	// Read, if set, supplies the content of the file.
	Read func(path string) ([]byte, error)
	// Overrides is the command line's settings, in the shape of an inventory's config.
	// They beat the defaults files and lose to the inventory.
	Overrides data.Map
	Warn      yamlfile.Warn
}

// Inventory is safe for concurrent use. It grows as ad hoc targets are selected, and changes
// as a plan's changes are applied.
type Inventory struct {
	source  Source
	path    string
	shapes  shapes
	checker schema.Checker

	mutex   sync.Mutex
	root    *group
	groups  map[string]*group
	hosts   map[string]*host
	aliases map[string]*host
	// The slices keep the order of the file.
	groupOrder []*group
	hostOrder  []*host
	aliasOrder []string

	// These fill on first need.
	inherited     map[string]*layer
	inheritedKeys int
	baseConfig    data.Map
	projectHooks  data.Map
}

// Load reads and checks an inventory, resolving the plugins that supply groups, targets and names.
func Load(ctx context.Context, source Source) (*Inventory, error) {
	source.Warn = source.Warn.Limited()
	inventory := &Inventory{
		source:     source,
		shapes:     newShapes(),
		checker:    schema.Checker{Unknown: source.Project.Unless("unknown_option", source.Warn)},
		groups:     map[string]*group{},
		hosts:      map[string]*host{},
		aliases:    map[string]*host{},
		inherited:  map[string]*layer{},
		baseConfig: data.Map{},
	}
	if err := (schema.Checker{}).Check(source.Overrides, inventory.shapes.config, yamlfile.Elsewhere("command line")); err != nil {
		return nil, err
	}
	content, at, err := inventory.read()
	if err != nil && source.Text != "" && fault.Is(err, fault.File) {
		return nil, fault.New(fault.Parse, "%v", err)
	} else if err != nil {
		return nil, err
	}
	if err := inventory.build(ctx, content, at); err != nil {
		return nil, err
	}
	return inventory, nil
}

func (i *Inventory) read() (data.Map, *yamlfile.Place, error) {
	document, err := i.document()
	if err != nil {
		return nil, nil, err
	}
	content, err := document.Map()
	return content, document.Root(), err
}

func (i *Inventory) document() (*yamlfile.Document, error) {
	switch source := i.source; {
	case source.Text != "" && source.File != "":
		return nil, fault.New(fault.Usage, "Both --inventoryfile and %s give an inventory. Use only one.", textSource)
	case source.Text != "":
		i.path = textSource
		return yamlfile.Parse(textSource, []byte(source.Text), source.Warn)
	case source.File != "":
		i.path = source.File
		return i.load()
	}
	i.path = i.source.Project.Path("inventory.yaml")
	if _, err := os.Lstat(i.path); !errors.Is(err, fs.ErrNotExist) {
		return i.load()
	}
	misnamed := strings.TrimSuffix(i.path, "yaml") + "yml"
	if _, err := os.Stat(misnamed); err == nil {
		i.source.Warn.Printf("%s is not read. Rename it to inventory.yaml, or name it with --inventoryfile.", misnamed)
	}
	return yamlfile.Parse(i.path, nil, nil)
}

func (i *Inventory) load() (*yamlfile.Document, error) {
	if i.source.Read == nil {
		return yamlfile.Load(i.path, i.source.Warn)
	}
	text, err := i.source.Read(i.path)
	if err != nil {
		return nil, err
	}
	return yamlfile.Parse(i.path, text, i.source.Warn)
}

// Path is the inventory's file, which need not exist, or "BOLT_INVENTORY".
func (i *Inventory) Path() string { return i.path }

// Groups returns the sorted names of the groups, "all" among them.
func (i *Inventory) Groups() []string { return slices.Sorted(maps.Keys(i.groups)) }

// Names returns, sorted, every group, alias and target that the inventory declares.
func (i *Inventory) Names() []string {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	names := slices.AppendSeq(slices.Clone(i.aliasOrder), maps.Keys(i.groups))
	for _, host := range i.hostOrder {
		if !host.adHoc {
			names = append(names, host.name)
		}
	}
	slices.Sort(names)
	return names
}

// IsAdHoc reports whether a selected target is absent from the inventory.
func (i *Inventory) IsAdHoc(name string) bool {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	host := i.hosts[name]
	return host != nil && host.adHoc
}
