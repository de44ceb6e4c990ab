package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

const (
	barWidth = 16
	// maxLiveCalls bounds the lines that are drawn anew each time.
	maxLiveCalls = 6
	// A host is named as slow once it has been at its step this long.
	slowAfter = 3 * time.Second
)

// stage is the step that a run, or one call of a tree, is taking.
type stage struct {
	// title is empty for a run that is not a call. It names the groups that the call is in.
	title string
	began time.Time

	step                string
	total, done, failed int
	// running says when each target began the step.
	running map[string]time.Time
}

func (s *stage) line() string {
	counts := fmt.Sprintf("%s %d/%d done, %d failed, %d running", Bar(s.done+s.failed, s.total, barWidth), s.done, s.total, s.failed, len(s.running))
	return cmp.Or(s.title, s.step) + " " + counts + s.slowest()
}

func (s *stage) slowest() string {
	const named = 2
	names := slices.SortedFunc(maps.Keys(s.running), func(a, b string) int {
		return cmp.Or(s.running[a].Compare(s.running[b]), strings.Compare(a, b))
	})
	if s.title == "" || len(names) == 0 || time.Since(s.running[names[0]]) < slowAfter {
		return ""
	}
	return " · slowest: " + strings.Join(names[:min(len(names), named)], ", ")
}

// stageOf returns the stage that an event belongs to. The parts of a provision share the run's own.
func (p *Progress) stageOf(event record.Event) *stage {
	if call := p.calls[event.Part]; call != nil {
		return call
	}
	if p.own == nil {
		p.own = &stage{running: map[string]time.Time{}}
	}
	return p.own
}

func (p *Progress) begin(event record.Event) {
	if p.calls == nil {
		p.calls, p.groups = map[string]*stage{}, map[string]string{}
	}
	title := titleOf(event.Text)
	if above := p.groups[event.Parent]; above != "" {
		title = above + " › " + title
	}
	if event.Group {
		p.groups[event.Part] = title
	} else {
		p.calls[event.Part] = &stage{title: title, began: event.At, total: event.Count, running: map[string]time.Time{}}
	}
}

// liveLines is what is redrawn: the calls that have run longest, or the run's own step.
func (p *Progress) liveLines() (lines []string) {
	elapsed := time.Since(p.Since).Round(time.Second)
	calls := slices.SortedFunc(maps.Values(p.calls), func(a, b *stage) int {
		return cmp.Or(a.began.Compare(b.began), strings.Compare(a.title, b.title))
	})
	for _, call := range calls[:min(len(calls), maxLiveCalls)] {
		lines = append(lines, Line(call.line()))
	}
	switch {
	case p.calls != nil:
		return append(lines, fmt.Sprintf("%s running, %d finished · %s", wire.Plural(len(calls), "call"), p.finishedCalls, elapsed))
	case p.own != nil && p.own.step != "":
		return []string{fmt.Sprintf("%s · %s", p.own.line(), elapsed)}
	}
	return []string{fmt.Sprintf("starting · %s", elapsed)}
}

// Clear removes the live lines.
func (p *Progress) Clear() {
	if p.drawn > 0 {
		const lineAbove = "\x1b[A"
		fmt.Fprint(p.Out, strings.Repeat(eraseLine+lineAbove, p.drawn-1)+eraseLine)
	}
	p.drawn = 0
}

// Draw updates the live lines.
func (p *Progress) Draw() {
	if p.Width == nil || p.held != nil {
		return
	}
	lines := p.liveLines()
	for i, line := range lines {
		lines[i] = wire.Shorten(line, max(p.Width()-1, barWidth)) // A line that wrapped could not be erased.
	}
	p.Clear()
	fmt.Fprint(p.Out, strings.Join(lines, "\n"))
	p.drawn = len(lines)
}
