package step

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
)

// MaxWindow is the most targets that a run has in flight, whatever its concurrency: Temporal
// allows a workflow 2,000 pending activities.
const MaxWindow = 1000

func windowFor(wanted int) int { return transport.MaxConcurrency(min(wanted, MaxWindow)) }

// resolution chooses one run's targets.
type resolution struct {
	*scope.Part
	store *store.Store
}

// ResolveTargets checks all of a run's input and fixes its targets. It touches no host.
func (r *Runner) ResolveTargets(ctx context.Context, at Attempt, _ string) (fleet wire.Fleet, err error) {
	s := resolution{at.Part, r.Store}
	bounded, stop := s.UntilCancelled(ctx)
	defer stop()
	fleet, err = s.resolveFleet(bounded)
	fleet.HomeQueue = r.HomeQueue
	fleet.Refusal, err = s.Refuse(ctx, err)
	return fleet, err
}

func (s resolution) resolveFleet(ctx context.Context) (wire.Fleet, error) {
	var fleet wire.Fleet
	content, err := s.Root.Content()
	if err != nil {
		return fleet, err
	}
	if _, err := s.pace(content, 1); err != nil {
		return fleet, err
	}
	if !s.Run.Resolved {
		entries, err := s.chooseEntries(ctx, content)
		if err == nil {
			err = s.checkInput(content)
		}
		// Such a run stays unresolved, so that its retry chooses anew.
		if err == nil && len(entries) == 0 && s.Request.RetryOf == "" && s.Root.NeedsTargets() {
			err = scope.NoTargetsError()
		}
		if pin := kindOf(s.Spec.Command.FinalStep()).pin; err == nil && pin != nil {
			err = pin(ctx, s.Part)
		}
		if err == nil {
			err = s.store.FixTargets(ctx, s.Run.ID, entries)
		}
		if err != nil {
			return fleet, err
		}
	} else if pin := kindOf(s.Spec.Command.FinalStep()).pin; pin != nil && s.Run.Origin.Call != nil {
		if err := pin(ctx, s.Part); err != nil {
			return fleet, err
		}
	}
	// Counting from the store gives the same answer to an attempt that did not fix the targets.
	items, err := s.store.Items(ctx, s.Run)
	if err != nil {
		return fleet, err
	}
	if fleet.Targets, fleet.Failed = len(items), record.CountItems(items).Failed; fleet.Targets == 0 {
		s.Root.Warn(scope.NoTargetsWarning)
	}
	if fleet.Positions, err = s.store.Positions(ctx, s.Run.ID); err != nil {
		return fleet, err
	}
	fleet.Pace, err = s.pace(content, fleet.Targets)
	return fleet, err
}

// checkInput loads what the command needs, so that a fault in it shows before any host is touched.
func (s resolution) checkInput(content *site.Content) error {
	if _, err := content.Modules.Synced(s.Spec.RequiredModules); err != nil {
		return err
	}
	if check := kindOf(s.Spec.Command.FinalStep()).check; check != nil {
		return check(s.Part)
	}
	return nil
}

func (s resolution) pace(content *site.Content, targets int) (pace wire.Pace, err error) {
	if pace, err = Rolling(s.Spec, targets); err != nil {
		return pace, err
	}
	wanted := cmp.Or(s.Spec.Concurrency, content.Project.Concurrency)
	if pace.Window = windowFor(wanted); pace.Window < min(wanted, targets) {
		s.Root.Notice("Running %d targets at a time instead of %d, because of the limit on open files or Rivet's own.", pace.Window, wanted)
	}
	return pace, nil
}

// Rolling works out all of a pace but its window.
func Rolling(spec wire.Spec, targets int) (pace wire.Pace, err error) {
	if spec.Concurrency < 0 || spec.Canary < 0 || spec.RetriesOrDefault() < 0 {
		return pace, fault.New(fault.Usage, "concurrency, canary and retries cannot be negative.")
	}
	if pace.Canary = spec.Canary; spec.BatchSize != "" {
		if pace.Batch, err = spec.BatchSize.Of(max(targets, 1), math.Ceil); err != nil {
			return pace, fault.New(fault.Usage, "The batch size %v.", err)
		} else if pace.Batch == 0 {
			return pace, fault.New(fault.Usage, "The batch size must be more than zero.")
		}
	}
	if spec.MaxFailures != "" {
		budget, err := spec.MaxFailures.Of(targets, math.Floor)
		if err != nil {
			return pace, fault.New(fault.Usage, "The limit on failures %v.", err)
		}
		pace.Budget = &budget
	}
	return pace, nil
}

func (s resolution) chooseEntries(ctx context.Context, content *site.Content) ([]record.Entry, error) {
	if s.Spec.PreparedBy != "" {
		return s.preparedEntries(ctx)
	}
	if len(s.Spec.Targets) == 0 && s.Spec.Query == "" && s.Spec.Request == "" {
		return nil, fault.New(fault.Usage, `No targets were given. Add them to the input, as in {"targets": ["web"]}.`)
	}
	hosts, err := s.Root.Inventory(ctx)
	if err != nil {
		return nil, err
	}
	choose := s.selectEntries
	if s.Request.RetryOf != "" {
		choose = s.retryEntries
	}
	entries, err := choose(ctx, content, hosts)
	if err == nil {
		entries, err = withProxies(ctx, hosts, entries)
	}
	if err == nil && s.Spec.MaxAge > 0 {
		err = s.skipFresh(ctx, content, entries)
	}
	return entries, err
}

func (s resolution) selectEntries(ctx context.Context, content *site.Content, hosts *inventory.Inventory) ([]record.Entry, error) {
	patterns, err := content.Patterns(ctx, hosts, s.Spec.Targets, s.Spec.Query)
	if err != nil {
		return nil, err
	}
	names, err := hosts.Select(inventory.Excluding(patterns, s.Spec.Exclude))
	if err != nil {
		return nil, err
	}
	stored := facts.Fleet{Store: s.store, Inventory: hosts, Key: content.InventoryKey()}
	if names, err = stored.Narrow(ctx, names, s.Spec.Where, s.Root.Warn); err != nil {
		return nil, err
	}
	entries := make([]record.Entry, len(names))
	for i, name := range names {
		if entries[i].Target, err = hosts.Layered(ctx, name); err != nil {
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
			proxy, err := hosts.Layered(ctx, host.Options.RunOn)
			if err != nil {
				return nil, err
			}
			if _, listed := positions[proxy.Name]; !listed {
				positions[proxy.Name] = len(entries)
				entries = append(entries, record.Entry{Target: proxy, ProxyOnly: true})
			}
			entries[i].Proxy, host = positions[proxy.Name], proxy
		}
		entries[i].Member = wire.Member{Position: i, Name: entries[i].Target.Name, AtHome: host.IsAtHome()}
	}
	return entries, nil
}

func (s resolution) skipFresh(ctx context.Context, content *site.Content, entries []record.Entry) error {
	ages, err := s.store.FactAges(ctx, content.InventoryKey())
	fresh := 0
	for i, entry := range entries {
		if gathered, known := ages[entry.Name]; known && !entry.ProxyOnly && time.Since(gathered) < s.Spec.MaxAge {
			fresh++
			entries[i].Skips = wire.StepFacts
		}
	}
	if fresh > 0 {
		s.Root.Notice("Skipping %d of the targets, whose facts are less than %s old.", fresh, s.Spec.MaxAge)
	}
	return err
}

// CheckProvision finds what it can of the faults that would otherwise show only after Terraform.
func (r *Runner) CheckProvision(ctx context.Context, at Attempt, _ string) (*wire.Brief, error) {
	s := resolution{at.Part, r.Store}
	content, err := s.Root.Content()
	if err == nil && len(s.Spec.Targets) == 0 && s.Spec.Query == "" {
		err = fault.New(fault.Usage, "No targets were given. Name the group that Terraform's hosts will be in.")
	}
	if err == nil {
		_, err = s.pace(content, 1)
	}
	if err == nil && s.Spec.Object != "" {
		_, err = scope.Once(s.Part, readManifest)
	}
	return s.Refuse(ctx, err)
}
