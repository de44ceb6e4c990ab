package wire_test

import (
	"testing"

	"github.com/rivet/rivet/internal/testing/frozen"
	"github.com/rivet/rivet/internal/wire"
)

func TestPayloadsAreFrozen(t *testing.T) {
	frozen.Package(t, map[string]any{
		"Answer":          wire.Answer{},
		"Assignment":      wire.Assignment{},
		"Brief":           wire.Brief{},
		"Closing":         wire.Closing{},
		"Closed":          wire.Closed{},
		"SmallPart":       wire.SmallPart{},
		"SmallEnding":     wire.SmallEnding{},
		"Part":            wire.Part{},
		"Advance":         wire.Advance{},
		"Progress":        wire.Progress{},
		"Carried":         wire.Carried{},
		"Awaited":         wire.Awaited{},
		"Built":           wire.Built{},
		"Counts":          wire.Counts{},
		"Fleet":           wire.Fleet{},
		"Hooks":           wire.Hooks{},
		"Member":          wire.Member{},
		"Mishap":          wire.Mishap{},
		"Opened":          wire.Opened{},
		"Opening":         wire.Opening{},
		"Pace":            wire.Pace{},
		"Payload":         wire.Payload{},
		"Plan":            wire.TerraformPlanBrief{},
		"Report":          wire.Report{},
		"Restart":         wire.Restart{},
		"Review":          wire.Review{},
		"Span":            wire.Span{},
		"Spec":            wire.Spec{},
		"Stage":           wire.Stage{},
		"Tally":           wire.Tally{},
		"Tarball":         wire.Tarball{},
		"TarballRequest":  wire.TarballRequest{},
		"TargetFailure":   wire.TargetFailure{},
		"Terraform":       wire.Terraform{},
		"TerraformCall":   wire.TerraformCall{},
		"TerraformReport": wire.TerraformReport{},
		"Turn":            wire.Turn{},
		"Workplace":       wire.Workplace{},
	})
}
