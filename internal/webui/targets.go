package webui

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

const (
	targetsOnAPage = 100
	// A page ends early once its targets' values come to maxRead.
	maxRead = 32 << 20
)

// fate is a target's status as the page words it. They are listed in this order.
type fate string

const (
	failed     fate = "failed"
	stopped    fate = "stopped midway"
	previewed  fate = "would change"
	running    fate = "running"
	unfinished fate = "not finished"
	skipped    fate = "skipped"
	succeeded  fate = "succeeded"
)

var fates = []fate{failed, stopped, previewed, running, unfinished, skipped, succeeded}

type targetList struct {
	Choices []choice
	// Search is the part of a name that was asked for. It is offered if Searchable.
	Search     string
	Searchable bool
	Groups     []*targetGroup
	Pager      pager
}

// targetGroup is the targets of one page that have the same thing to show.
type targetGroup struct {
	Fate fate
	// Step is set if it is not the run's last.
	Step    wire.Step
	Text    block
	Targets []fact
}

// Class is the group's in the style sheet.
func (g targetGroup) Class() string { return strings.Fields(string(g.Fate))[0] }

func (v *visit) targets(ctx context.Context, shown *report.Report) (*targetList, error) {
	if len(shown.Items) == 0 || shown.Source.Command.IsTerraform() {
		return nil, nil
	}
	all, err := v.fates(ctx, shown)
	if err != nil {
		return nil, err
	}
	list := &targetList{Search: strings.TrimSpace(v.query.Get("name")), Searchable: len(shown.Items) > record.NamedTargets}
	wanted, counts := fate(v.query.Get("status")), map[fate]int{}
	var numbers []int
	for number, item := range shown.Items {
		if !strings.Contains(item.Target, list.Search) {
			continue
		}
		if counts[all[number]]++; wanted == "" || wanted == all[number] {
			numbers = append(numbers, number)
		}
	}
	for _, f := range fates {
		if link := v.link("status", string(f), "after", ""); f == wanted {
			list.Choices = append(list.Choices, choice{Label: string(f), Count: counts[f], Chosen: true, Link: v.link("status", "", "after", "")})
		} else if counts[f] > 0 {
			list.Choices = append(list.Choices, choice{Label: string(f), Count: counts[f], Link: link})
		}
	}
	slices.SortStableFunc(numbers, func(a, b int) int { return cmp.Compare(slices.Index(fates, all[a]), slices.Index(fates, all[b])) })

	before, listed := v.skipped("after", len(numbers)), 0
	lean, results := *shown, &ends{Results: shown.Results}
	lean.Results = results
	for _, number := range numbers[before:] {
		if listed == targetsOnAPage || results.read > maxRead {
			break
		}
		results.cut = false
		text, err := render.Gist(ctx, &lean, shown.Items[number])
		if err != nil {
			return nil, err
		}
		group := targetGroup{Fate: all[number], Text: v.block(strconv.Itoa(number), strings.TrimSuffix(text, "\n"), shortEnd)}
		if results.cut {
			group.Text.Whole = v.textPath(strconv.Itoa(number))
		}
		list.add(group, shown, shown.Items[number])
		listed++
	}
	list.Pager = v.pager("after", before, listed, len(numbers))
	return list, nil
}

func (l *targetList) add(group targetGroup, shown *report.Report, item record.Item) {
	if (group.Fate == failed || group.Fate == stopped) && !shown.IsTree() && item.Step != shown.Source.Command.FinalStep() {
		group.Step = item.Step
	}
	at := slices.IndexFunc(l.Groups, func(g *targetGroup) bool { return g.Fate == group.Fate && g.Step == group.Step && g.Text == group.Text })
	if at < 0 {
		at, l.Groups = len(l.Groups), append(l.Groups, &group)
	}
	l.Groups[at].Targets = append(l.Groups[at].Targets, fact{Name: item.Target, Link: pathOf(shown.Run.ID) + "/log?target=" + url.QueryEscape(item.Target)})
}

// fates has one for each item.
func (v *visit) fates(ctx context.Context, shown *report.Report) ([]fate, error) {
	midway, err := v.Store.StoppedMidway(ctx, shown.Source)
	wasStopped := map[int]bool{}
	for _, item := range midway {
		wasStopped[item.Position] = true
	}
	all := make([]fate, len(shown.Items))
	for i, item := range shown.Items {
		switch {
		case item.Status == wire.Success:
			all[i] = succeeded
		case item.Status == wire.Failure:
			all[i] = failed
		case item.Status == report.Pending:
			all[i] = previewed
		case item.Status == report.Running:
			all[i] = running
		case wasStopped[item.Position]:
			all[i] = stopped
		case shown.Run.Status.IsOpen():
			all[i] = unfinished
		default:
			all[i] = skipped
		}
	}
	return all, err
}

// ends reads only the two ends of each long text. They are longer than a block's, so the seam
// between them is in the part that the block leaves out.
type ends struct {
	report.Results
	read int
	cut  bool
}

func (e *ends) Result(ctx context.Context, run string, item record.Item) (record.Result, error) {
	const end = 2 * shortEnd
	result, err := e.Results.Result(ctx, run, item)
	e.read += len(result.Value)
	for key, excerpt := range result.Excerpts {
		if size := excerpt.Size(); size > 2*end {
			excerpt.Spans = slices.Concat(within(excerpt.Spans, 0, end), within(excerpt.Spans, size-end, size))
			result.Excerpts[key], e.cut = excerpt, true
		}
	}
	return result, err
}

// within returns what spans have of their text from one offset up to another.
func within(spans []record.Span, from, to int) (kept []record.Span) {
	start := 0
	for _, span := range spans {
		if low, high := max(from, start), min(to, start+span.Size); low < high {
			kept = append(kept, record.Span{Stream: span.Stream, Offset: span.Offset + low - start, Size: high - low})
		}
		start += span.Size
	}
	return kept
}
