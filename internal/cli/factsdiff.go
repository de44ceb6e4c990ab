package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func factsDiffCommand(a *app) *cobra.Command {
	var flags targetFlags
	var window workflows.Duration
	var scope facts.Scope
	command := &cobra.Command{
		Use: "diff --targets TARGETS [FACT...]", Short: "Show how stored facts have changed",
		Example: "  starter facts diff -t web\n  starter facts diff -t all --since 7d kernelrelease os.release",
		RunE: func(command *cobra.Command, arguments []string) error {
			ctx := command.Context()
			fleet, names, err := flags.selectFacts(ctx, a)
			if err != nil {
				return err
			}
			if command.Flags().Changed("since") {
				scope.Since = time.Now().Add(-time.Duration(window))
			}
			for _, name := range arguments {
				scope.Facts = append(scope.Facts, strings.TrimPrefix(name, "."))
			}
			unseen := slices.Clone(scope.Facts)
			err = a.showComparisons(len(names), func(visit func(facts.Comparison)) error {
				for _, name := range names {
					comparison, err := fleet.Compare(ctx, name, scope)
					if err != nil {
						return err
					}
					unseen = without(unseen, comparison.Found)
					visit(comparison)
				}
				return nil
			})
			if err == nil && len(unseen) > 0 {
				a.warn(fmt.Sprintf("None of these targets has a stored fact named %s.", render.Names(unseen)))
			}
			return err
		},
	}
	flags.addSelection(a, command)
	durationVar(command.Flags(), &window, "since", "compare with the facts of this long ago (default: those before the last change)")
	command.Flags().BoolVar(&scope.WithVolatile, "include-volatile", false, "also show uptime, load, and free memory and disk")
	return command
}

func (a *app) showComparisons(count int, each func(func(facts.Comparison)) error) error {
	if a.wantsJSON() {
		object := render.NewObject(a.out)
		object.Set("target_count", count)
		object.List("items", func(add func(any)) error { return each(func(comparison facts.Comparison) { add(comparison) }) })
		return object.Close()
	}
	changed, unknown, outdated := 0, 0, 0
	err := each(func(comparison facts.Comparison) {
		if comparison.BeforeApply != nil {
			outdated++
		}
		if comparison.To.IsZero() {
			unknown++
		} else if len(comparison.Changes) > 0 {
			changed++
			printComparison(a.out, comparison)
		}
	})
	if err == nil {
		summary := fmt.Sprintf("%d of %s changed", changed, wire.Plural(count, "target"))
		if unknown > 0 {
			summary += fmt.Sprintf("; %d had no stored facts", unknown)
		}
		if outdated > 0 {
			summary += fmt.Sprintf("; %d had facts from before an apply, which `starter facts refresh` brings up to date", outdated)
		}
		fmt.Fprintln(a.out, summary+".")
	}
	return err
}

func printComparison(out io.Writer, comparison facts.Comparison) {
	fmt.Fprintf(out, "%s, from %s to %s", render.Line(comparison.Target), render.Time(comparison.From), render.Time(comparison.To))
	if !comparison.ChangedAt.IsZero() && !comparison.ChangedAt.Equal(comparison.To) {
		fmt.Fprintf(out, " (last change seen at %s)", render.Time(comparison.ChangedAt))
	}
	fmt.Fprintln(out)
	if comparison.BeforeApply != nil {
		fmt.Fprintln(out, " ", outdatedBy(comparison.BeforeApply))
	}
	for _, change := range comparison.Changes {
		switch name := render.Line(change.Fact); change.Kind {
		case facts.Added:
			fmt.Fprintf(out, "  + %s: %s\n", name, render.Value(change.New))
		case facts.Removed:
			fmt.Fprintf(out, "  - %s: %s\n", name, render.Value(change.Old))
		case facts.Changed:
			fmt.Fprintf(out, "  ~ %s: %s\n", name, transition(change))
			for _, item := range change.Removed {
				fmt.Fprintln(out, "      -", render.Value(item))
			}
			for _, item := range change.Added {
				fmt.Fprintln(out, "      +", render.Value(item))
			}
		}
	}
}

// transition quotes strings only where the change would not show otherwise, as from "1" to 1.
func transition(change facts.Change) string {
	if change.Added != nil && len(change.Added)+len(change.Removed) == 0 {
		return "the same items in another order"
	} else if change.Added != nil {
		return fmt.Sprintf("%d added, %d removed", len(change.Added), len(change.Removed))
	}
	texts := []string{render.Value(change.Old), render.Value(change.New)}
	if unclear := strings.TrimSpace(texts[0]) == strings.TrimSpace(texts[1]) || slices.Contains(texts, ""); unclear {
		for i, value := range []any{change.Old, change.New} {
			if text, isText := value.(string); isText {
				texts[i] = strconv.Quote(text)
			}
		}
	}
	return strings.Join(texts, " -> ")
}
