package webui

import (
	"context"
	"net/http"
	"slices"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
)

const listedRuns = 100

type listPage struct {
	Runs []record.Run
	// Cut says that there may be more.
	Cut      bool
	Problems []string
}

// list shows what `starter run list` does.
func (p pages) list(w http.ResponseWriter, r *http.Request) {
	var page listPage
	var unread error
	seen := map[string]bool{}
	for _, project := range p.Projects() {
		runs, err := page.latestRuns(r.Context(), project)
		if err != nil {
			unread = err
		}
		for _, run := range runs {
			if !seen[run.ID] {
				page.Runs, seen[run.ID] = append(page.Runs, run), true
			}
		}
	}
	if unread != nil && len(page.Runs) == 0 {
		page.Problems = append(page.Problems, unread.Error())
	}
	slices.SortStableFunc(page.Runs, func(a, b record.Run) int { return b.CreatedAt.Compare(a.CreatedAt) })
	page.Cut = len(page.Runs) >= listedRuns
	writePage(w, http.StatusOK, "list", page)
}

func (page *listPage) latestRuns(ctx context.Context, project Project) ([]record.Run, error) {
	connected, release, err := project(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	runs, err := connected.Store.Runs(ctx, store.RunFilter{Limit: listedRuns})
	if err != nil {
		return nil, err
	}
	for i := range runs {
		if runs[i], err = refreshed(ctx, connected, runs[i]); err != nil && !fault.Is(err, client.KindOtherTemporal) {
			page.Problems = append(page.Problems, "Open runs are shown as the store last saw them. "+err.Error())
			break
		}
	}
	return runs, nil
}
