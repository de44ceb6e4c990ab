package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// factsItem is one target of `facts show`.
type factsItem struct {
	Target string `json:"target"`
	// Status is success if there are gathered facts, failure if every attempt failed, and else skipped.
	Status      wire.Status    `json:"status"`
	Value       data.Map       `json:"value"`
	GatheredAt  *time.Time     `json:"gathered_at"`
	AgeSeconds  *int           `json:"age_seconds"`
	Stale       bool           `json:"stale"`
	BeforeApply *store.Applied `json:"before_apply,omitempty"`
	LastError   *fault.Error   `json:"last_error,omitempty"`
	LastErrorAt time.Time      `json:"last_error_at,omitzero"`
}

// factsView picks facts, and judges their age.
type factsView struct {
	names      []string
	staleAfter workflows.Duration
}

func (v factsView) item(known facts.Known) factsItem {
	item := factsItem{
		Target: known.Target, Status: wire.Skipped, Value: known.Merged, Stale: true, LastError: known.Error, LastErrorAt: known.FailedAt,
		BeforeApply: known.BeforeApply,
	}
	if age := time.Since(known.GatheredAt); known.Values != nil {
		item.Status, item.GatheredAt, item.AgeSeconds = wire.Success, &known.GatheredAt, new(int(age.Seconds()))
		item.Stale = known.Error != nil || age > time.Duration(v.staleAfter)
	} else if known.Error != nil {
		item.Status = wire.Failure
	}
	if len(v.names) > 0 {
		item.Value = data.Map{}
		for _, name := range v.names {
			item.Value[name], _ = facts.Lookup(known.Merged, strings.TrimPrefix(name, "."))
		}
	}
	return item
}

func (i factsItem) age() string {
	if i.GatheredAt == nil {
		return "never gathered"
	}
	age := render.Duration(time.Since(*i.GatheredAt).Truncate(time.Second / 10))
	if i.Stale {
		age += " (stale)"
	}
	if i.BeforeApply != nil {
		age += " (before an apply)"
	}
	return age
}

func outdatedBy(applied *store.Applied) string {
	return fmt.Sprintf("The facts are from before the run %s changed the host, or may have, at %s.", render.Line(applied.Run), render.Time(applied.At))
}

func (i factsItem) lastError() string {
	if i.LastError == nil {
		return "-"
	}
	const maxMessage = 100
	return wire.Shorten(strings.Join(strings.Fields(i.LastError.Msg), " "), maxMessage)
}

func factsShowCommand(a *app) *cobra.Command {
	var flags targetFlags
	view := factsView{staleAfter: workflows.Duration(24 * time.Hour)}
	command := &cobra.Command{
		Use: "show --targets TARGETS [FACT...]", Short: "Print stored facts, without touching a host",
		Example: "  starter facts show -t web1\n  starter facts show -t web os.release.major networking.ip",
		RunE: func(command *cobra.Command, arguments []string) error {
			ctx := command.Context()
			fleet, names, err := flags.selectFacts(ctx, a)
			if err != nil {
				return err
			}
			view.names = arguments
			return a.showFacts(ctx, fleet, names, view)
		},
	}
	flags.addSelection(a, command)
	durationVar(command.Flags(), &view.staleAfter, "stale-after", "mark facts as stale once they are this old")
	return command
}

func (f *targetFlags) selectFacts(ctx context.Context, a *app) (facts.Fleet, []string, error) {
	chosen, err := f.selectHere(ctx, a, "all")
	if err != nil {
		return facts.Fleet{}, nil, err
	}
	fleet, err := chosen.facts(ctx, a)
	return fleet, chosen.names, err
}

func (a *app) showFacts(ctx context.Context, fleet facts.Fleet, names []string, view factsView) error {
	each := func(visit func(factsItem)) error {
		for _, name := range names {
			known, err := fleet.Read(ctx, name)
			if err != nil {
				return err
			}
			visit(view.item(known))
		}
		return nil
	}
	switch {
	case a.wantsJSON():
		object := render.NewObject(a.out)
		object.Set("target_count", len(names))
		object.List("items", func(add func(any)) error { return each(func(item factsItem) { add(item) }) })
		return object.Close()
	case len(view.names) == 0 && len(names) == 1:
		return each(func(item factsItem) { printAllFacts(a.out, item) })
	case len(view.names) == 0:
		view.names = []string{"os.name", "os.release.full", "networking.ip", "clientversion"}
		defer fmt.Fprintln(a.errOut, "For other facts, name them. For all of them, select one target or add --format json.")
	}
	table := render.NewTable(a.out, slices.Concat([]string{"TARGET"}, view.names, []string{"AGE", "LAST ERROR"})...)
	err := each(func(item factsItem) {
		row := []string{item.Target}
		for _, name := range view.names {
			row = append(row, factText(item.Value[name]))
		}
		table.Row(append(row, item.age(), item.lastError())...)
	})
	if err != nil {
		return err
	}
	return table.Flush()
}

func factText(value any) string {
	if value == nil {
		return "-"
	}
	return render.Value(value)
}

func printAllFacts(out io.Writer, item factsItem) {
	fmt.Fprintf(out, "Facts of %s, age: %s\n", render.Line(item.Target), item.age())
	if item.Status == wire.Skipped {
		fmt.Fprintln(out, "Gather its facts with `starter facts refresh`.")
	}
	if item.BeforeApply != nil {
		fmt.Fprintln(out, outdatedBy(item.BeforeApply))
	}
	if item.LastError != nil {
		fmt.Fprintf(out, "The last attempt, at %s, failed:\n%s", render.Time(item.LastErrorAt), render.Indent(item.LastError.Msg, "  "))
	}
	var printBelow func(prefix string, values data.Map)
	printBelow = func(prefix string, values data.Map) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if inner, isMap := values[name].(data.Map); isMap && len(inner) > 0 {
				printBelow(prefix+name+".", inner)
			} else {
				fmt.Fprintf(out, "  %-40s %s\n", render.Line(prefix+name), factText(values[name]))
			}
		}
	}
	printBelow("", item.Value)
}
