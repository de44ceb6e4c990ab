package report

import (
	"slices"

	"github.com/rivet/rivet/internal/wire"
)

// Pending is the status of an item of a Preview.
const Pending wire.Status = "pending"

// Preview has the targets of an apply whose changes wait for approval, or were never approved. Each
// one's result is that of its noop run. It is nil if there are none.
func (r *Report) Preview() *Report {
	if r.IsTree() || (r.Run.Review == nil && r.Run.Status != wire.Cancelled) {
		return nil
	}
	preview := *r
	preview.Items = nil
	for _, item := range r.Items {
		if item.Status == wire.Skipped && item.Step == "" && slices.Contains(item.Completed, wire.StepPreview) {
			item.Status, item.Step = Pending, wire.StepPreview
			preview.Items = append(preview.Items, item)
		}
	}
	if preview.Items == nil {
		return nil
	}
	return &preview
}
