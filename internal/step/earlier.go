package step

import (
	"context"
	"errors"
	"slices"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/inventory"
)

// earlierRun returns the targets of a run that this one goes on from.
func (s resolution) earlierRun(ctx context.Context, id string) (record.Run, []record.Entry, error) {
	run, err := s.store.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) || (err == nil && (run.Status.IsOpen() || run.Project != s.Run.Project)) {
		return run, nil, fault.New(fault.Usage, "This project has no finished run %q to go on from.", id)
	} else if err != nil {
		return run, nil, err
	}
	entries, err := s.store.Entries(ctx, id)
	return run, entries, err
}

func (s resolution) preparedEntries(ctx context.Context) ([]record.Entry, error) {
	run, entries, err := s.earlierRun(ctx, s.Spec.PreparedBy)
	for i := range entries {
		entries[i].Inherits = &record.Inheritance{Run: run.ID, Position: i, Everything: true}
	}
	return entries, err
}

// retryEntries takes an earlier run's unfinished targets. They are resolved anew where the
// inventory still has them, since mending it is often what comes before a retry.
func (s resolution) retryEntries(ctx context.Context, _ *site.Content, hosts *inventory.Inventory) ([]record.Entry, error) {
	run, before, err := s.earlierRun(ctx, s.Request.RetryOf)
	if err != nil {
		return nil, err
	}
	unfinished, _, err := s.store.Unfinished(ctx, run, s.Request.Retrying())
	if err != nil {
		return nil, err
	}
	// Terraform may have put a new machine at the same address.
	rebuilt, err := s.store.LastTerraformChange(ctx)
	if err != nil {
		return nil, err
	}
	patterns := inventory.Excluding(s.Spec.Targets, s.Spec.Exclude)
	if s.Spec.Query != "" { // PuppetDB is not asked again.
		for _, item := range unfinished {
			patterns = append(patterns, item.Target)
		}
	}
	// A pattern that no longer matches leaves its targets as they were.
	selected, _ := hosts.Select(patterns)
	current := slices.Concat(selected, hosts.Names())
	slices.Sort(current)

	entries := make([]record.Entry, len(unfinished))
	for i, item := range unfinished {
		was := before[item.Position].Target
		entries[i].Target = was
		if _, listed := slices.BinarySearch(current, item.Target); listed {
			if entries[i].Target, err = hosts.Layered(ctx, item.Target); err != nil {
				return nil, err
			}
		}
		if loginOf(entries[i].Target) == loginOf(was) {
			entries[i].Inherits = &record.Inheritance{Run: run.ID, Position: item.Position, Since: rebuilt}
		}
	}
	return entries, nil
}

// login is what decides which machine a target is, and whose files it sees there.
type login struct {
	transport               target.Transport
	host, jump, user, runAs string
	port                    int
}

func loginOf(t *target.Target) login {
	o := t.Options
	return login{transport: t.Transport, host: o.Host, jump: o.ProxyJump, user: o.User, runAs: o.RunAs, port: o.Port}
}
