package install

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/fault"
)

// Bundle fetches into dir those of the modules that it lacks, and returns how many. One that cannot be had is
// only a warning, since a project may have no use for it. It is asked for again next time.
func (i *Installer) Bundle(ctx context.Context, dir string, wanted []modules.Release) (fetched int, err error) {
	if len(lacking(dir, wanted)) == 0 {
		return 0, nil
	}
	attempts, err := i.fillBundle(ctx, dir, wanted)
	if ctx.Err() != nil {
		return 0, explained(ctx, ctx.Err())
	}
	var absent, failed []string
	for _, tried := range attempts {
		switch {
		case tried.err == nil:
			fetched++
		case fault.Is(tried.err, forge.NotFound):
			absent = append(absent, tried.name)
		default:
			failed, err = append(failed, tried.name), cmp.Or(err, tried.err)
		}
	}
	const meaning = "Only what uses one of them will fail. The next `starter module install` tries again."
	if absent != nil {
		i.Warn.Printf("These modules that Bolt bundles are not on %s: %s.\n%s", i.forge, strings.Join(absent, ", "), meaning)
	}
	if err != nil {
		which := cmp.Or(strings.Join(failed, ", "), "all that are missing")
		i.Warn.Printf("These modules that Bolt bundles could not be fetched: %s.\n%v\n%s", which, explained(ctx, err), meaning)
	}
	return fetched, nil
}

func lacking(dir string, wanted []modules.Release) []modules.Release {
	return slices.DeleteFunc(slices.Clone(wanted), func(r modules.Release) bool { return dir != "" && exists(filepath.Join(dir, r.Name)) })
}

type attempt struct {
	name string
	err  error
}

func (i *Installer) fillBundle(ctx context.Context, dir string, wanted []modules.Release) ([]attempt, error) {
	if dir == "" {
		return nil, fault.New(fault.File, "There is no home directory to keep them in. Set HOME or XDG_DATA_HOME.")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	w, err := i.openWorkspace(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer w.close()
	if err := w.begin(); err != nil {
		return nil, err
	}
	i.say("Fetching the modules that Bolt bundles")
	attempts, err := sideBySide(ctx, lacking(dir, wanted), func(ctx context.Context, r modules.Release) (attempt, error) {
		err := i.placeBundled(ctx, w, r)
		if fault.Is(err, forge.Unreachable) { // The rest would each wait as long.
			return attempt{}, err
		}
		return attempt{r.Owner + "/" + r.Name, err}, nil
	})
	if err != nil {
		return nil, err
	}
	return attempts, nil
}

// placeBundled takes another release of the same major version from a mirror that lacks Bolt's.
func (i *Installer) placeBundled(ctx context.Context, w *workspace, r modules.Release) (err error) {
	e := entry{name: forge.Name{Owner: r.Owner, Module: r.Name}}
	if e.version, err = forge.ParseVersion(r.Version); err != nil {
		return err
	}
	if err := i.place(ctx, w, e, w.moduleDir); !fault.Is(err, forge.NotFound) {
		return err
	}
	compatible, _ := forge.ParseRange(fmt.Sprint(e.version.Major(), ".x"))
	if e.version, err = i.newest(ctx, e.name, compatible); err != nil {
		return err
	}
	return i.place(ctx, w, e, w.moduleDir)
}
