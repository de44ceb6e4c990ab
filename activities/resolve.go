package activities

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
)

// MaxWindow is the most targets that a run has in flight, whatever its concurrency: Temporal
// allows a workflow 2,000 pending activities.
const MaxWindow = 1000

// resolveTargets checks all of a run's input and fixes its targets. It touches no host.
func resolveTargets(ctx context.Context, s *session, _ string) (fleet wire.Fleet, err error) {
	bounded, stop := s.untilCancelled(ctx)
	defer stop()
	fleet, err = s.resolveFleet(bounded)
	fleet.Refusal, err = s.refuse(ctx, err)
	return fleet, err
}

func (s *session) resolveFleet(ctx context.Context) (wire.Fleet, error) {
	fleet := wire.Fleet{HomeQueue: s.config.HomeQueue}
	content, err := s.content()
	if err != nil {
		return fleet, err
	}
	if _, err := s.pace(content, 1); err != nil {
		return fleet, err
	}
	if !s.run.Resolved {
		entries, err := s.chooseEntries(ctx, content)
		if err == nil {
			err = s.checkInput(content)
		}
		if err == nil {
			err = s.store.FixTargets(ctx, s.run.ID, entries)
		}
		if err != nil {
			return fleet, err
		}
	}
	// Counting from the store gives the same answer to an attempt that did not fix the targets.
	items, err := s.store.Items(ctx, s.run)
	if err != nil {
		return fleet, err
	}
	if fleet.Targets, fleet.Failed = len(items), record.CountItems(items).Failed; fleet.Targets == 0 {
		s.warn("No targets matched, so there is nothing to do.")
	}
	if fleet.Positions, err = s.store.Positions(ctx, s.run.ID); err != nil {
		return fleet, err
	}
	fleet.Pace, err = s.pace(content, fleet.Targets)
	return fleet, err
}

// checkInput loads what the command needs, so that a fault in it shows before any host is touched.
func (s *session) checkInput(content *site.Content) error {
	_, err := content.Modules.Synced(s.spec.RequiredModules)
	if err != nil {
		return err
	}
	switch s.spec.Command {
	case wire.Apply:
		_, err = s.startCompiler()
	case wire.RunTask:
		_, err = s.task()
	case wire.RunScript:
		_, err = s.script()
	case wire.Upload:
		_, err = s.upload()
	case wire.Download:
		if s.spec.Object == "" || s.spec.Destination == "" {
			err = fault.New(fault.Usage, "A download needs a source and a destination.")
		}
	case wire.RunCommand:
		if s.spec.Code == "" {
			err = fault.New(fault.Usage, "The command is empty. Give one to run.")
		}
	}
	return err
}

func (s *session) pace(content *site.Content, targets int) (pace wire.Pace, err error) {
	if s.spec.Concurrency < 0 || s.spec.Canary < 0 || s.spec.RetriesOrDefault() < 0 {
		return pace, fault.New(fault.Usage, "concurrency, canary and retries cannot be negative.")
	}
	wanted := cmp.Or(s.spec.Concurrency, content.Project.Concurrency)
	pace = wire.Pace{Window: transport.MaxConcurrency(min(wanted, MaxWindow)), Canary: s.spec.Canary}
	if pace.Window < min(wanted, targets) {
		s.notice("Running %d targets at a time instead of %d, because of the limit on open files or Rivet's own.", pace.Window, wanted)
	}
	if s.spec.BatchSize != "" {
		if pace.Batch, err = s.spec.BatchSize.Of(max(targets, 1), math.Ceil); err != nil {
			return pace, fault.New(fault.Usage, "The batch size %v.", err)
		} else if pace.Batch == 0 {
			return pace, fault.New(fault.Usage, "The batch size must be more than zero.")
		}
	}
	if s.spec.MaxFailures != "" {
		budget, err := s.spec.MaxFailures.Of(targets, math.Floor)
		if err != nil {
			return pace, fault.New(fault.Usage, "The limit on failures %v.", err)
		}
		pace.Budget = &budget
	}
	return pace, nil
}

func (s *session) chooseEntries(ctx context.Context, content *site.Content) ([]record.Entry, error) {
	if s.spec.PreparedBy != "" {
		return s.preparedEntries(ctx)
	}
	if len(s.spec.Targets) == 0 && s.spec.Request == "" {
		return nil, fault.New(fault.Usage, `No targets were given. Add them to the input, as in {"targets": ["web"]}.`)
	}
	hosts, err := content.Inventory(ctx)
	if err != nil {
		return nil, err
	}
	choose := s.selectEntries
	if s.request.RetryOf != "" {
		choose = s.retryEntries
	}
	entries, err := choose(ctx, content, hosts)
	if err == nil {
		entries, err = withProxies(ctx, hosts, entries)
	}
	if err == nil && s.spec.MaxAge > 0 {
		err = s.skipFresh(ctx, content, entries)
	}
	return entries, err
}

func (s *session) selectEntries(ctx context.Context, content *site.Content, hosts *inventory.Inventory) ([]record.Entry, error) {
	names, err := hosts.Select(s.spec.Targets)
	if err != nil {
		return nil, err
	}
	stored := facts.Fleet{Store: s.store, Inventory: hosts, Key: content.InventoryKey()}
	if names, err = stored.Narrow(ctx, names, s.spec.Where, s.warn); err != nil {
		return nil, err
	}
	entries := make([]record.Entry, len(names))
	for i, name := range names {
		if entries[i].Target, err = hosts.Target(ctx, name); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// withProxies numbers the entries, and adds the proxies that their devices need.
func withProxies(ctx context.Context, hosts *inventory.Inventory, entries []record.Entry) ([]record.Entry, error) {
	positions := make(map[string]int, len(entries))
	for i, entry := range entries {
		positions[entry.Target.Name] = i
	}
	for i := 0; i < len(entries); i++ {
		host := entries[i].Target
		entries[i].Proxy = record.NoProxy
		if host.IsDevice() && !entries[i].ProxyOnly {
			proxy, err := hosts.Target(ctx, host.Options.RunOn)
			if err != nil {
				return nil, err
			}
			if _, listed := positions[proxy.Name]; !listed {
				positions[proxy.Name] = len(entries)
				entries = append(entries, record.Entry{Target: proxy, ProxyOnly: true})
			}
			entries[i].Proxy, host = positions[proxy.Name], proxy
		}
		entries[i].Member = wire.Member{Position: i, Name: entries[i].Target.Name, AtHome: host.Transport == target.Local}
	}
	return entries, nil
}

func (s *session) skipFresh(ctx context.Context, content *site.Content, entries []record.Entry) error {
	ages, err := s.store.FactAges(ctx, content.InventoryKey())
	fresh := 0
	for i, entry := range entries {
		if gathered, known := ages[entry.Name]; known && !entry.ProxyOnly && time.Since(gathered) < s.spec.MaxAge {
			fresh++
			entries[i].Skips = wire.StepFacts
		}
	}
	if fresh > 0 {
		s.notice("Skipping %d of the targets, whose facts are less than %s old.", fresh, s.spec.MaxAge)
	}
	return err
}

// earlierRun returns the targets of a run that this one goes on from.
func (s *session) earlierRun(ctx context.Context, id string) (record.Run, []record.Entry, error) {
	run, err := s.store.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) || (err == nil && (run.Status.IsOpen() || run.Project != s.run.Project)) {
		return run, nil, fault.New(fault.Usage, "This project has no finished run %q to go on from.", id)
	} else if err != nil {
		return run, nil, err
	}
	entries, err := s.store.Entries(ctx, id)
	return run, entries, err
}

func (s *session) preparedEntries(ctx context.Context) ([]record.Entry, error) {
	run, entries, err := s.earlierRun(ctx, s.spec.PreparedBy)
	for i := range entries {
		entries[i].Inherits = &record.Inheritance{Run: run.ID, Position: i, Failures: true}
	}
	return entries, err
}

// retryEntries takes an earlier run's unfinished targets. They are resolved anew where the
// inventory still has them, since mending it is often what comes before a retry.
func (s *session) retryEntries(ctx context.Context, _ *site.Content, hosts *inventory.Inventory) ([]record.Entry, error) {
	run, before, err := s.earlierRun(ctx, s.request.RetryOf)
	if err != nil {
		return nil, err
	}
	unfinished, _, err := s.store.Unfinished(ctx, run, s.request.RetryUnknown)
	if err != nil {
		return nil, err
	}
	// A pattern that no longer matches leaves its targets as they were.
	selected, _ := hosts.Select(s.spec.Targets)
	current := slices.Concat(selected, hosts.Names())
	slices.Sort(current)

	entries := make([]record.Entry, len(unfinished))
	for i, item := range unfinished {
		entries[i] = record.Entry{Target: before[item.Position].Target, Inherits: &record.Inheritance{Run: run.ID, Position: item.Position}}
		if _, listed := slices.BinarySearch(current, item.Target); listed {
			if entries[i].Target, err = hosts.Target(ctx, item.Target); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

// checkProvision finds what it can of the faults that would otherwise show only after Terraform.
func checkProvision(ctx context.Context, s *session, _ string) (*wire.Brief, error) {
	content, err := s.content()
	if err == nil && len(s.spec.Targets) == 0 {
		err = fault.New(fault.Usage, "No targets were given. Name the group that Terraform's hosts will be in.")
	}
	if err == nil {
		_, err = s.pace(content, 1)
	}
	if err == nil && s.spec.Object != "" {
		_, err = s.startCompiler()
	}
	return s.refuse(ctx, err)
}
