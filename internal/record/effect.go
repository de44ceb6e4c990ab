package record

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// Effect is what a step did to its target. That of a host or a run is the greatest of its steps'.
type Effect int

// The effects. The store holds their numbers.
const (
	Unchanged Effect = iota
	// MaybeChanged is the effect of work that does not say, such as a command.
	MaybeChanged
	Changed
)

func (e Effect) String() string { return [...]string{"no", "maybe", "yes"}[e] }

// Taken is a step that has its result.
type Taken struct {
	Command wire.Command
	Step    wire.Step
	Result  Result
	Noop    bool
	// Claimed says that the work may have started.
	Claimed bool
}

// MayChange reports whether a step can have any effect.
func MayChange(step wire.Step) bool {
	return !slices.Contains([]wire.Step{
		wire.StepWait, wire.StepHook, wire.StepFacts, wire.StepCompile, wire.StepPreview, wire.StepQuery, wire.StepDownload,
		wire.StepInit, wire.StepTerraformPlan, wire.StepRefresh, wire.StepOutput,
	}, step)
}

// IsPuppetApply tells a catalog's apply from Terraform's, whose step has the same name.
func (t Taken) IsPuppetApply() bool { return t.Step == wire.StepApply && !t.Command.IsTerraform() }

var (
	puppetSummary    = regexp.MustCompile(`^changed: (\d+), failed: (\d+),`)
	terraformSummary = regexp.MustCompile(`(?m)^(?:Apply|Destroy) complete! Resources: (.*)$`)
	// The built-in hooks say the first, and puppet_agent's task the second.
	agentWasThere = regexp.MustCompile(`is already installed\.|Nothing to do\.`)
)

// Effect reads only what every release has stored, so that it serves for their runs too.
func (t Taken) Effect() Effect {
	result := t.Result
	isUnknown := result.Error != nil && result.Error.Kind == fault.OutcomeUnknown
	began := result.Status == wire.Success || isUnknown || (t.Claimed && result.Error != nil)
	if !MayChange(t.Step) || !began {
		return Unchanged
	}
	if t.IsPuppetApply() {
		counts := puppetSummary.FindStringSubmatch(result.said().Output)
		if counts != nil && counts[1] != "0" {
			return Changed // Even under noop, which a resource can opt out of.
		} else if counts != nil && counts[2] == "0" {
			return Unchanged
		}
	}
	switch {
	case t.Noop:
		return Unchanged
	case t.Command.IsTerraform():
		return result.terraformEffect()
	case result.Status != wire.Success:
		return MaybeChanged
	case t.Step == wire.StepInstall:
		return result.installEffect()
	case t.Step == wire.StepUpload, t.Step == wire.StepReboot:
		return Changed
	}
	return MaybeChanged
}

type said struct {
	Output string `json:"_output"`
	Stdout string `json:"stdout"`
}

func (r Result) said() (texts said) {
	_ = json.Unmarshal(r.Value, &texts) // A value of another shape says nothing.
	return texts
}

func (r Result) installEffect() Effect {
	switch output := r.said().Output; {
	case strings.HasPrefix(output, "Installed "):
		return Changed
	case agentWasThere.MatchString(output):
		return Unchanged
	}
	return MaybeChanged
}

func (r Result) terraformEffect() Effect {
	const nonZero = "123456789"
	if summary := terraformSummary.FindStringSubmatch(r.said().Stdout); summary != nil {
		if strings.ContainsAny(summary[1], nonZero) {
			return Changed
		}
		return Unchanged
	}
	if r.Terraform != nil && strings.HasPrefix(r.Terraform.Did, "0 added") && !strings.ContainsAny(r.Terraform.Did, nonZero) {
		return Unchanged
	}
	return MaybeChanged
}
