package terraform

import (
	"bytes"
	"encoding/json"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// Action is what a plan does to a resource.
type Action string

// The actions. Import, Move and Forget change only the state.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Import  Action = "import"
	Move    Action = "move"
	Forget  Action = "forget"
)

// Change is one resource's part in a plan.
type Change struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
}

// PlanSummary is a plan without its values. As in Terraform, a replacement counts under both
// Add and Destroy.
type PlanSummary struct {
	Add            int      `json:"add"`
	Change         int      `json:"change"`
	Destroy        int      `json:"destroy"`
	Changes        []Change `json:"changes"`
	OutputsChanged bool     `json:"outputs_changed"`
}

// HasChanges reports whether applying the plan would do anything.
func (p PlanSummary) HasChanges() bool { return len(p.Changes) > 0 || p.OutputsChanged }

// DestroysFirst returns the changes with those that lose something at the top.
func DestroysFirst(changes []Change) []Change {
	order := []Action{Delete, Replace, Forget, Update, Create, Import, Move}
	return slices.SortedStableFunc(slices.Values(changes), func(a, b Change) int {
		return slices.Index(order, a.Action) - slices.Index(order, b.Action)
	})
}

// ParsePlan reads the stdout of Show.
func ParsePlan(showJSON []byte) (PlanSummary, error) {
	var plan tfjson.Plan
	plan.UseJSONNumber(true)
	if err := decode(Show, showJSON, &plan); err != nil {
		return PlanSummary{}, err
	}
	summary := PlanSummary{Changes: []Change{}}
	for _, resource := range plan.ResourceChanges {
		if resource.Mode == tfjson.ManagedResourceMode && resource.Change != nil {
			summary.add(resource)
		}
	}
	for _, output := range plan.OutputChanges {
		summary.OutputsChanged = summary.OutputsChanged || !output.Actions.NoOp()
	}
	return summary, nil
}

func (p *PlanSummary) add(resource *tfjson.ResourceChange) {
	var action Action
	for _, part := range resource.Change.Actions {
		switch part {
		case tfjson.ActionCreate:
			p.Add++
		case tfjson.ActionUpdate:
			p.Change++
		case tfjson.ActionDelete:
			p.Destroy++
		case tfjson.ActionNoop:
			continue
		}
		action = Action(part)
	}
	switch {
	case len(resource.Change.Actions) > 1:
		action = Replace
	case action != "":
	case resource.Change.Importing != nil:
		action = Import
	case resource.PreviousAddress != "":
		action = Move
	default:
		return
	}
	p.Changes = append(p.Changes, Change{resource.Address, action})
}

// OutputValue is one of a configuration's outputs, exactly as Terraform printed it.
type OutputValue struct {
	Sensitive bool            `json:"sensitive"`
	Type      json.RawMessage `json:"type"`
	Value     json.RawMessage `json:"value"`
}

// Outputs holds outputs by name.
type Outputs map[string]OutputValue

// ParseOutputs reads the stdout of Output.
func ParseOutputs(stdout []byte) (Outputs, error) {
	outputs := Outputs{}
	if err := decode(Output, stdout, &outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// Redacted returns a copy with a placeholder for each sensitive value.
func (o Outputs) Redacted() Outputs {
	redacted := make(Outputs, len(o))
	for name, output := range o {
		if output.Sensitive {
			output.Value = json.RawMessage(`"` + data.Redacted + `"`)
		}
		redacted[name] = output
	}
	return redacted
}

// decode reads the object that starts a line, since Terraform prints warnings, such as the one
// about -state, around its JSON.
func decode(step Step, stdout []byte, into any) error {
	if !bytes.HasPrefix(stdout, []byte("{")) {
		stdout = stdout[bytes.Index(stdout, []byte("\n{"))+1:]
	}
	if err := json.NewDecoder(bytes.NewReader(stdout)).Decode(into); err != nil {
		return fault.New(step.errorKind(), "Could not read the JSON from 'terraform %s': %v.", step.command(), err)
	}
	return nil
}
