package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
)

type queryResult struct {
	Targets      []string `json:"targets"`
	Count        int      `json:"count"`
	WithoutFacts int      `json:"without_facts"`
	// BeforeApply names the targets, matched or not, that were judged by facts from before an apply.
	BeforeApply []string `json:"before_apply,omitempty"`
	// Counts is by the value of CountBy, as text.
	CountBy string         `json:"count_by,omitempty"`
	Counts  map[string]int `json:"counts,omitzero"`
}

func factsQueryCommand(a *app) *cobra.Command {
	var flags targetFlags
	var countBy string
	command := &cobra.Command{
		Use: "query [JQ]", Short: "List the targets whose stored facts satisfy a jq filter",
		Example: "  starter facts query '.os.family == \"Debian\" and .processors.count > 4'\n  starter facts query --count-by os.release.major",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			if len(arguments) == 0 && countBy == "" {
				return fault.New(fault.Usage, `Give a jq filter, such as '.os.family == "Debian"', or --count-by FACT.`)
			}
			filter, err := facts.ParseFilter(append(arguments, "true")[0])
			if err != nil {
				return err
			}
			result, err := a.query(command.Context(), &flags, filter, strings.TrimPrefix(countBy, "."))
			if err != nil {
				return err
			}
			return a.printQuery(result)
		},
	}
	flags.addSelection(a, command)
	command.Flags().StringVar(&countBy, "count-by", "", "count the targets by the value of this `fact`")
	return command
}

func (a *app) query(ctx context.Context, flags *targetFlags, filter *facts.Filter, countBy string) (queryResult, error) {
	result := queryResult{Targets: []string{}, CountBy: countBy}
	choose := flags.selectFacts
	if !flags.chooses() {
		choose = flags.selectAllStored
	}
	fleet, names, err := choose(ctx, a)
	if err != nil {
		return result, err
	}
	if countBy != "" {
		result.Counts = map[string]int{}
		filter.Keep(countBy)
	}
	sieve, err := fleet.Select(ctx, names, filter, func(known facts.Known) error {
		result.Targets = append(result.Targets, known.Target)
		if countBy != "" {
			value, _ := facts.Lookup(known.Merged, countBy)
			result.Counts[render.Value(value)]++
		}
		return nil
	})
	for _, warning := range sieve.Warnings() {
		a.warn(warning)
	}
	result.Count, result.WithoutFacts, result.BeforeApply = len(result.Targets), sieve.WithoutFacts, sieve.BeforeApply
	return result, err
}

// selectAllStored adds the ad hoc targets, which have facts though the inventory does not list them.
func (f *targetFlags) selectAllStored(ctx context.Context, a *app) (facts.Fleet, []string, error) {
	whole := *f
	whole.exclude = nil
	chosen, err := whole.selectHere(ctx, a, "all")
	if err != nil {
		return facts.Fleet{}, nil, err
	}
	fleet, err := chosen.facts(ctx, a)
	if err != nil {
		return fleet, nil, err
	}
	names := chosen.names
	stored, err := fleet.Store.FactTargets(ctx, fleet.Key, false)
	unlisted := without(stored, names)
	if err != nil || len(f.exclude) == 0 {
		return fleet, append(names, unlisted...), err
	}
	patterns, err := f.excluding(a, append([]string{"all"}, unlisted...))
	if err == nil {
		names, err = chosen.hosts.Select(patterns)
	}
	return fleet, names, err
}

func (a *app) printQuery(result queryResult) error {
	if a.wantsJSON() {
		return render.JSON(a.out, result)
	}
	if result.CountBy == "" {
		// One name a line, so that the list can be piped to --targets -.
		for _, name := range result.Targets {
			fmt.Fprintln(a.out, render.Line(name))
		}
		fmt.Fprintln(a.errOut, wire.Plural(result.Count, "target"), "matched.")
		return nil
	}
	values := slices.SortedFunc(maps.Keys(result.Counts), func(x, y string) int {
		return cmp.Or(cmp.Compare(result.Counts[y], result.Counts[x]), cmp.Compare(x, y))
	})
	table := render.NewTable(a.out, result.CountBy, "TARGETS", "SHARE")
	for _, value := range values {
		const barWidth = 30
		table.Row(value, strconv.Itoa(result.Counts[value]), render.Bar(result.Counts[value], result.Count, barWidth))
	}
	return table.Flush()
}
