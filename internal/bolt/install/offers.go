package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/fault"
)

// sideBySide does the work for each item, several at once. The first error ends the rest.
func sideBySide[Item, Result any](ctx context.Context, items []Item, work func(context.Context, Item) (Result, error)) ([]Result, error) {
	results := make([]Result, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(forge.SideBySide)
	for i, item := range items {
		group.Go(func() (err error) {
			if err = context.Cause(ctx); err == nil {
				results[i], err = work(ctx, item)
			}
			return err
		})
	}
	return results, group.Wait()
}

// resolve chooses the versions of the specs and of all that they need, keeping those of the lock where it can.
func (i *Installer) resolve(ctx context.Context, specs []spec, lock []entry) ([]entry, error) {
	fixed, err := sideBySide(ctx, specs, func(ctx context.Context, s spec) (*candidate, error) { return i.fix(ctx, s, lock) })
	if err != nil {
		return nil, err
	}
	offers := &catalogue{forge: i.forge, lock: lock, known: map[forge.Name][]*candidate{}}
	search := &solver{offer: offers.offer, source: i.forge.String()}
	specs = slices.Clone(specs)
	var alone []entry
	for n, s := range specs {
		switch module := fixed[n]; {
		case module == nil:
			search.listed = append(search.listed, want{name: s.name, versions: s.versions})
		case s.alone:
			alone = append(alone, module.entry)
		default:
			specs[n].name, offers.known[module.name] = module.name, []*candidate{module}
			own := want{name: module.name}
			if module.number != nil {
				own.versions = forge.Exactly(module.number) // It may be a pre-release.
			}
			search.listed = append(search.listed, own)
		}
	}
	if err := distinct(specs); err != nil {
		return nil, err
	}
	offers.alone = alone
	chosen, err := search.solve(ctx)
	return append(chosen, alone...), err
}

// fix settles a module about which there is nothing to choose: one from git, or with `resolve: false`.
func (i *Installer) fix(ctx context.Context, s spec, lock []entry) (*candidate, error) {
	locked, isLocked := s.lockedIn(lock)
	switch {
	case s.alone && isLocked:
		return &candidate{entry: locked}, nil
	case s.alone && s.git != "":
		return &candidate{entry: entry{name: s.name, git: s.git, ref: s.ref}}, nil
	case s.alone:
		version, err := i.newest(ctx, s.name, s.versions)
		return &candidate{entry: entry{name: s.name, version: version}}, err
	case s.git == "":
		return nil, nil
	case isLocked:
		s.name.Module, s.ref = locked.name.Module, locked.ref
	}
	source := i.repository(s.git)
	commit, err := source.commit(ctx, s.ref)
	if err != nil {
		return nil, err
	}
	metadata, err := source.metadata(ctx, commit)
	if err != nil {
		return nil, err
	}
	own, _ := forge.ParseName(metadata.Name)
	module := &candidate{entry: entry{name: forge.Name{Module: cmp.Or(s.name.Module, own.Module)}, git: s.git, ref: commit}}
	if module.name.Module == "" {
		return nil, fault.New("bolt/missing-module-metadata-error", "%s has no %s that gives a module's name. Give it a `name` in %s.",
			s, modules.MetadataFile, projectFileName)
	}
	module.number, _ = forge.ParseVersion(metadata.Version)
	module.readNeeds(metadata)
	return module, nil
}

// newest is the latest release in a range.
func (i *Installer) newest(ctx context.Context, name forge.Name, versions forge.Range) (*forge.Version, error) {
	if only, err := forge.ParseVersion(versions.String()); err == nil {
		return only, nil
	}
	releases, err := i.forge.Releases(ctx, name)
	for _, release := range releases {
		if versions.Holds(release.Version) {
			return release.Version, nil
		}
	}
	return nil, cmp.Or[error](err, fault.New(forge.NotFound, "There is no %s %s on %s. Check the name and the version.", name, versions, i.forge))
}

func (c *candidate) readNeeds(metadata modules.Metadata) {
	for _, dependency := range metadata.Dependencies {
		name, ok := forge.ParseName(strings.TrimSpace(dependency.Name))
		versions, err := forge.ParseRange(dependency.Versions())
		if !ok {
			err = fmt.Errorf("%q is not a module's name", dependency.Name)
		}
		c.flaw = cmp.Or(c.flaw, err)
		c.needs = append(c.needs, want{name: name, versions: versions, by: c})
	}
}

// catalogue is the versions that one resolution can choose from.
type catalogue struct {
	forge *forge.Client
	lock  []entry
	// alone are the modules that are kept out of it.
	alone []entry
	known map[forge.Name][]*candidate
}

func (c *catalogue) offer(ctx context.Context, names []forge.Name) ([][]*candidate, error) {
	unknown := slices.DeleteFunc(slices.Clone(names), func(name forge.Name) bool { _, known := c.known[name]; return known })
	found, err := sideBySide(ctx, unknown, c.ask)
	if err != nil {
		return nil, err
	}
	for n, name := range unknown {
		c.known[name] = found[n]
	}
	offers := make([][]*candidate, len(names))
	for n, name := range names {
		offers[n] = c.known[name]
	}
	return offers, nil
}

// ask lists a module's releases, the locked one first and then the newest.
func (c *catalogue) ask(ctx context.Context, name forge.Name) (offers []*candidate, err error) {
	if slices.ContainsFunc(c.alone, func(e entry) bool { return e.name.Module == name.Module }) {
		return nil, fault.New(kindNameConflict, "The module %s has `resolve: false`, and is also a dependency of another. "+
			"Remove that setting, or give it to the module that needs %s too.", name.Module, name)
	}
	if name.Owner == "" {
		return nil, nil
	}
	releases, err := c.forge.Releases(ctx, name)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(c.lock, func(e entry) bool { return e.version != nil && e.name.Is(name) }); at >= 0 {
		if locked, err := c.forge.Release(ctx, name, c.lock[at].version); err == nil {
			others := slices.DeleteFunc(slices.Clone(releases), func(r forge.Release) bool { return r.Version.Equal(locked.Version) })
			releases = slices.Insert(others, 0, locked)
		} else if !fault.Is(err, forge.NotFound) {
			return nil, err
		}
	}
	for _, release := range releases {
		offer := &candidate{entry: entry{name: name, version: release.Version}, number: release.Version}
		metadata, err := modules.ParseMetadata("its "+modules.MetadataFile, release.Metadata)
		offer.flaw = err
		offer.readNeeds(metadata)
		offers = append(offers, offer)
	}
	return offers, nil
}
