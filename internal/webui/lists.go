package webui

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

const callsOnAPage = 200

// choice is a link that narrows a list.
type choice struct {
	Label, Link string
	Count       int
	Chosen      bool
}

// pager says which rows of a list a page has. They are numbered from 1.
type pager struct {
	From, To, Total int
	First, Next     string
}

// link is this page with other values for some parameters, given in pairs. An empty value drops one.
func (v *visit) link(pairs ...string) string {
	query := url.Values{}
	maps.Copy(query, v.query)
	query.Del("execution")
	for pair := range slices.Chunk(pairs, 2) {
		if query.Set(pair[0], pair[1]); pair[1] == "" {
			query.Del(pair[0])
		}
	}
	return strings.TrimSuffix(pathOf(v.run.ID)+"?"+query.Encode(), "?")
}

// skipped is how many of a list's rows a parameter asks to pass over.
func (v *visit) skipped(parameter string, total int) int {
	count, _ := strconv.Atoi(v.query.Get(parameter)) // Anything else means the first page.
	return max(min(count, total-1), 0)
}

func (v *visit) pager(parameter string, skipped, listed, total int) pager {
	p := pager{From: skipped + 1, To: skipped + listed, Total: total}
	if skipped > 0 {
		p.First = v.link(parameter, "")
	}
	if p.To < total {
		p.Next = v.link(parameter, strconv.Itoa(p.To))
	}
	return p
}

type callList struct {
	Choices []choice
	Rows    []callRow
	Pager   pager
}

type callRow struct {
	Run record.Run
	// Indent shows how deep the call is in its tree.
	Indent, Took string
	// Stopped names the targets that a cancel stopped midway.
	Stopped string
}

func flatten(calls []report.Call, depth int) (rows []callRow) {
	for _, call := range calls {
		rows = append(rows, callRow{Run: call.Run, Indent: strings.Repeat("│ ", depth), Took: render.Duration(call.Elapsed)})
		rows = append(rows, flatten(call.Calls, depth+1)...)
	}
	return rows
}

// calls lists a plan's calls, or a provision's parts. Of many, it begins with those in trouble.
func (v *visit) calls(ctx context.Context, shown *report.Report) (*callList, error) {
	rows := flatten(shown.Calls, 0)
	if len(rows) == 0 {
		return nil, nil
	}
	list := &callList{}
	troubled := slices.DeleteFunc(slices.Clone(rows), func(row callRow) bool { return row.Run.Status == wire.Completed })
	if all := v.query.Get("calls") == "all"; len(rows) > callsOnAPage && len(troubled) > 0 {
		list.Choices = []choice{
			{Label: "not completed", Count: len(troubled), Chosen: !all, Link: v.link("calls", "", "after-call", "")},
			{Label: "in all", Count: len(rows), Chosen: all, Link: v.link("calls", "all", "after-call", "")},
		}
		if !all {
			rows = troubled
		}
	}
	skipped := v.skipped("after-call", len(rows))
	list.Rows = rows[skipped:min(skipped+callsOnAPage, len(rows))]
	list.Pager = v.pager("after-call", skipped, len(list.Rows), len(rows))
	for i, row := range list.Rows {
		if row.Run.Status == wire.Completed {
			continue
		}
		stopped, err := v.Store.StoppedMidway(ctx, row.Run)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, item := range stopped {
			names = append(names, item.Target)
		}
		list.Rows[i].Stopped = render.Names(names)
	}
	return list, nil
}
