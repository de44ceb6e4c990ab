package site

import (
	"context"

	"github.com/rivet/rivet/internal/bolt/plugin"
	"github.com/rivet/rivet/internal/checkout"
	"github.com/rivet/rivet/internal/record"
)

// Checkout is the project's git commit, or nil. What Rivet and Bolt write there is no change.
func (s *Site) Checkout(ctx context.Context) *record.Checkout {
	return checkout.Read(ctx, s.Project.Dir, s.StateDir, s.Project.RerunFile, s.Project.Path("downloads"),
		".rivet", ".rerun.json", plugin.CacheName, ".modules", ".terraform",
		".resource_types", ".plan_cache.json", ".task_cache.json", "bolt-debug.log")
}
