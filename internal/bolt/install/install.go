// Package install puts a project's Forge and git modules in .modules, with the Puppetfile as their lock.
package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
)

const (
	projectFileName = "bolt-project.yaml"
	moduleDirName   = ".modules"
)

// Installer serves one command. Whenever it fails, the project is as it was.
type Installer struct {
	Config
	forge    *forge.Client
	gitProxy *url.URL
	exchange func(a, b string) error
}

// Puppetfile is the lock's path.
func (i *Installer) Puppetfile() string { return filepath.Join(i.ProjectDir, "Puppetfile") }

// ModuleDir is where the modules go.
func (i *Installer) ModuleDir() string { return filepath.Join(i.ProjectDir, moduleDirName) }

func (i *Installer) projectFile() string { return filepath.Join(i.ProjectDir, projectFileName) }

func (i *Installer) say(format string, args ...any) {
	yamlfile.Warn(i.Progress).Printf(format, args...)
}

// Mode says what becomes of a Puppetfile that exists.
type Mode int

const (
	// Locked installs it, if it satisfies the project.
	Locked Mode = iota
	// Force chooses the newest versions, overwrites it, and unpacks every module again.
	Force
	// NoResolve installs it, whatever the project lists.
	NoResolve
)

// Result is what an install did.
type Result struct {
	Changes []Change
	// Skipped, if set, says why there was nothing to install.
	Skipped string
}

// order is the state that a project is to be brought to.
type order struct {
	lock     []entry
	rewrites []rewrite
	afresh   bool
	skipped  string
	// from is the project file that it was worked out from, if any.
	from projectFile
}

// Install installs the modules that the project lists.
func (i *Installer) Install(ctx context.Context, mode Mode) (Result, error) {
	return i.carryOut(ctx, func() (o order, err error) {
		if o.from, err = readProjectFile(i.projectFile()); err != nil {
			return o, err
		}
		specs, locked := o.from.specs, exists(i.Puppetfile())
		switch {
		case mode == NoResolve && !locked:
			return o, fault.New(fault.File, "There is no %s to install. Leave out --no-resolve to have one made from the project's modules.", i.Puppetfile())
		case mode == NoResolve:
			o.lock, err = readPuppetfile(i.Puppetfile(), i.Warn)
		case len(specs) == 0 && locked:
			o.skipped = fmt.Sprintf("%s lists no modules. To install those of the Puppetfile, add --no-resolve.", o.from.path)
		case len(specs) == 0:
			o.skipped = o.from.path + " lists no modules."
		case mode == Locked && locked:
			if o.lock, err = i.readLock(specs); err == nil {
				i.warnOfMovedRefs(ctx, specs, o.lock)
			}
		default:
			i.say("Choosing versions")
			o.lock, err = i.resolve(ctx, specs, nil)
			o.rewrites, o.afresh = i.locking(o.lock), mode == Force
		}
		return o, err
	})
}

// InstallNamed installs Forge modules and writes their Puppetfile, for a project whose file is yet to be written.
func (i *Installer) InstallNamed(ctx context.Context, names []string) (Result, error) {
	specs := make([]spec, len(names))
	return i.carryOut(ctx, func() (o order, err error) {
		for n, name := range names {
			if specs[n], err = named(name); err != nil {
				return o, err
			}
		}
		i.say("Choosing versions")
		o.lock, err = i.resolve(ctx, specs, nil)
		o.rewrites = i.locking(o.lock)
		return o, err
	})
}

// Add lists a Forge module in the project file, and installs it.
func (i *Installer) Add(ctx context.Context, name string) (Result, error) {
	added, err := named(name)
	if err != nil {
		return Result{}, err
	}
	return i.carryOut(ctx, func() (o order, err error) {
		if o.from, err = readProjectFile(i.projectFile()); err != nil {
			return o, err
		}
		if at := slices.IndexFunc(o.from.specs, func(s spec) bool { return s.name.Module == added.name.Module }); at >= 0 {
			o.skipped = fmt.Sprintf("%s already lists a module named %s: %s. `starter module install` installs it.", o.from.path, added.name.Module, o.from.specs[at])
			return o, nil
		}
		edited, err := o.from.withModule(added.name.String())
		if err != nil {
			return o, err
		}
		var lock []entry
		if exists(i.Puppetfile()) {
			if lock, err = i.readLock(o.from.specs); err != nil {
				return o, err
			}
		}
		i.say("Choosing versions")
		o.lock, err = i.resolveBeside(ctx, o.from.specs, added, lock)
		o.rewrites = append(i.locking(o.lock), rewrite{o.from.path, edited})
		return o, err
	})
}

// resolveBeside takes an older release of the new module sooner than move one that is locked. If
// that fails, the locked ones are only preferred.
func (i *Installer) resolveBeside(ctx context.Context, specs []spec, added spec, lock []entry) ([]entry, error) {
	held := make([]spec, len(lock))
	for n, e := range lock {
		held[n] = spec{name: e.name, git: e.git, ref: e.ref}
		if e.version != nil {
			held[n].versions = forge.Exactly(e.version)
		}
		held[n].alone = slices.ContainsFunc(specs, func(s spec) bool { return s.alone && s.name.Module == e.name.Module })
	}
	if !slices.ContainsFunc(lock, func(e entry) bool { return e.git == "" && e.name.Is(added.name) }) {
		held = append(held, added)
	}
	if len(lock) > 0 && distinct(held) == nil {
		if chosen, err := i.resolve(ctx, held, lock); !fault.Is(err, kindConflict) {
			return chosen, err
		}
	}
	return i.resolve(ctx, append(slices.Clone(specs), added), lock)
}

func (i *Installer) readLock(specs []spec) ([]entry, error) {
	lock, err := readPuppetfile(i.Puppetfile(), i.Warn)
	if err != nil {
		return nil, err
	}
	return lock, satisfies(i.Puppetfile(), lock, specs)
}

func (i *Installer) locking(lock []entry) []rewrite {
	return []rewrite{{i.Puppetfile(), formatPuppetfile(lock)}}
}

// warnOfMovedRefs notices a ref that was edited after the Puppetfile was written. It looks only in the cache.
func (i *Installer) warnOfMovedRefs(ctx context.Context, specs []spec, lock []entry) {
	for _, s := range specs {
		locked, _ := s.lockedIn(lock)
		if s.git == "" || strings.HasPrefix(locked.ref, s.ref) || s.ref == "HEAD" || strings.HasPrefix(s.ref, "refs/") {
			continue
		}
		source := i.repository(s.git)
		if commit := source.lookUp(ctx, locked.ref); commit != "" && commit != source.lookUp(ctx, strings.TrimPrefix(s.ref, "origin/")) {
			i.Warn.Printf("The Puppetfile holds %s at %s, which is not the project's ref, %s. `starter module install --force` moves it.", locked.name, locked.at(), s.ref)
		}
	}
}

// carryOut decides and acts while no other install can.
func (i *Installer) carryOut(ctx context.Context, decide func() (order, error)) (result Result, err error) {
	defer func() { err = explained(ctx, err) }()
	if !exists(i.ProjectDir) {
		_, err := readProjectFile(i.projectFile())
		return result, err
	}
	w, err := i.openWorkspace(ctx, i.ModuleDir())
	if err != nil {
		return result, err
	}
	defer w.close()
	o, err := decide()
	if err != nil || o.skipped != "" {
		return Result{Skipped: o.skipped}, err
	}
	a, err := i.arrange(ctx, w.moduleDir, o.lock, o.afresh)
	if err != nil || len(a.changes)+len(o.rewrites) == 0 {
		return result, err
	}
	if len(a.fetch) > 0 {
		i.say("Fetching %d of %d modules", len(a.fetch), len(o.lock))
	}
	if err := cmp.Or(i.stage(ctx, w, a), context.Cause(ctx)); err != nil {
		return result, err
	}
	if now, _ := os.ReadFile(o.from.path); !bytes.Equal(now, o.from.raw) {
		return result, fault.New(fault.File, "%s was changed while the modules were fetched, so none was installed. Run the command again.", o.from.path)
	}
	if err := w.commit(o.rewrites); err != nil {
		return result, err
	}
	return Result{Changes: a.changes}, nil
}

// explained gives a kind to what the system reports.
func explained(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return fault.New(fault.Cancelled, "The install was interrupted.")
	}
	if _, known := errors.AsType[*fault.Error](err); err == nil || known {
		return err
	}
	return fault.New(fault.File, "Could not install the modules: %v. Check the permissions and the free space.", err)
}
