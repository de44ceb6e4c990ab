package plan

import (
	"context"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// group is a nested plan, a batch or a branch. A branch gets its row only if it holds something or fails,
// since a plan may have thousands that only compute.
type group struct {
	callSite
	Parent string `json:"group"`
	Kind   string `json:"kind"`
	Title  string `json:"title"`
	Quiet  bool   `json:"quiet"`

	// row has no ID until it is in the store, and no time if that was before this replay.
	row record.Run
	// end is set for a group that ended without a row. One of its branches may still need it.
	end *store.GroupEnd
	// holders counts what may yet name it: itself until it ends, and the groups within it.
	holders int
	strand  strand
}

func (e *evaluation) openGroup(_ context.Context, g group) error {
	e.nameStrand(&g)
	e.groups[g.ID], g.holders = &g, 1
	if parent := e.groups[g.Parent]; parent != nil {
		parent.holders++
	}
	if g.Kind != "plan" {
		return nil
	}
	g.Title = "plan " + g.Title
	e.keepGroup(g.ID)
	return e.count(g.callSite)
}

// keepGroup gives a group and those around it their rows, and returns the ID of its own.
func (e *evaluation) keepGroup(id string) string {
	g := e.groups[id]
	if g == nil {
		return ""
	}
	if g.row.ID == "" {
		call := record.Call{Title: g.Title, File: g.File, Line: g.Line, Quiet: g.Quiet || g.Kind == "branch"}
		if g.row = e.root.Run.NewPart(g.ID, e.keepGroup(g.Parent), wire.Group, call); e.log.isLive() {
			g.row.CreatedAt = time.Now()
		}
		notes := e.log.note()
		if notes.Opened, notes.Events = append(notes.Opened, g.row), append(notes.Events, g.row.Began(nil)); g.end != nil {
			e.endGroup(g, *g.end)
		}
	}
	return g.row.ID
}

type groupEnd struct {
	ID string `json:"id"`
	// Neither OK nor Error is set for a group that was stopped.
	OK    bool         `json:"ok"`
	Error *fault.Error `json:"error"`
}

func (e *evaluation) closeGroup(ctx context.Context, closed groupEnd) error {
	end := store.GroupEnd{Status: wire.Cancelled}
	if closed.OK {
		end.Status = wire.Completed
	} else if closed.Error != nil {
		end.Status, end.Error = wire.Failed, e.root.UnpinError(closed.Error)
		e.keepGroup(closed.ID)
	}
	g := e.groups[closed.ID]
	defer e.releaseGroup(g)
	if g.row.ID == "" {
		g.end = &end
		return nil
	}
	if g.row.CreatedAt.IsZero() && e.log.isLive() {
		var err error
		if g.row, err = e.root.Store.Run(ctx, g.row.ID); err != nil {
			return err
		}
	}
	e.endGroup(g, end)
	return nil
}

func (e *evaluation) releaseGroup(g *group) {
	for ; g != nil; g = e.groups[g.Parent] {
		if g.holders--; g.holders > 0 {
			return
		}
		delete(e.groups, g.ID)
	}
}

func (e *evaluation) endGroup(g *group, end store.GroupEnd) {
	notes := e.log.note()
	end.ID = g.row.ID
	notes.Closed, notes.Events = append(notes.Closed, end), append(notes.Events, g.row.Ended(0))
}

type message struct {
	Level record.Level `json:"level"`
	Text  string       `json:"text"`
}

func (e *evaluation) say(_ context.Context, said message) error {
	notes := e.log.note()
	notes.Events = append(notes.Events, record.Event{
		Run: e.root.Run.ID, At: time.Now(), Kind: record.EventMessage, Level: said.Level, Text: e.root.Unpin(said.Text),
	})
	return nil
}
