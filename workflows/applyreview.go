package workflows

import (
	"crypto/sha256"
	"encoding/hex"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// reviewCatalogs tries the catalogs without changing anything, and reports whether they may be
// applied. Only the targets that showed changes, and did not fail, are then due.
func (r *fleetRun) reviewCatalogs(tarball string) bool {
	r.read(wire.Stage{Step: wire.StepPreview, Tarball: tarball})
	found := r.tally
	r.tally.Changes, r.tally.Changed, r.tally.FirstChanged = 0, 0, nil // They have yet to be made.
	if r.stopped() || found.Changed == 0 {
		return false
	}
	// An execution compiles once, so it stands for its catalogs.
	digest := sha256.Sum256([]byte(workflow.GetInfo(r.ctx).FirstRunID))
	preview := &wire.Preview{Changes: found.Changes, Targets: found.Changed, Failed: found.Failed}
	review := wire.Review{
		Run: r.Run, Preview: preview,
		Plan: wire.TerraformPlanBrief{Digest: hex.EncodeToString(digest[:]), Change: found.Changes, HasChanges: true},
	}
	r.awaitApproval(review, "**Waiting for approval**: "+preview.String()+". Send the signal `approve` or `reject`.\n\n"+
		"The run's page and `starter run show` have the changes.", "The changes were rejected, so nothing was changed.")
	return !r.stopped()
}
