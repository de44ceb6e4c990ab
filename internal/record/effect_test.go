package record_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

func TestTheEffectOfAStep(t *testing.T) {
	ok := func(value string) record.Result {
		return record.Result{Status: wire.Success, Value: json.RawMessage(value)}
	}
	failed := func(kind fault.Kind, value string) record.Result {
		return record.Result{Status: wire.Failure, Error: fault.New(kind, "no"), Value: json.RawMessage(value)}
	}
	stoppedAfter := func(did string) record.Result {
		result := failed(fault.Task, `{}`)
		result.Terraform = &wire.TerraformReport{Did: did}
		return result
	}
	for want, cases := range map[record.Effect]map[string]record.Taken{
		record.Unchanged: {
			"an idle apply":       {Step: wire.StepApply, Result: ok(`{"_output": "changed: 0, failed: 0, unchanged: 9"}`)},
			"a failed noop":       {Step: wire.StepApply, Noop: true, Claimed: true, Result: failed(fault.Task, `{"_output": "changed: 0, failed: 1,"}`)},
			"a preview":           {Step: wire.StepPreview, Claimed: true, Result: ok(`{"_output": "changed: 0, failed: 0, noop: 3"}`)},
			"a noop task":         {Step: wire.StepTask, Noop: true, Result: ok(`{}`)},
			"a host that is down": {Step: wire.StepCommand, Result: failed(fault.Connect, `{}`)},
			"a skipped host":      {Step: wire.StepCommand, Result: record.Result{Status: wire.Skipped}},
			"a download":          {Step: wire.StepDownload, Result: ok(`{}`)},
			"an agent in place":   {Step: wire.StepInstall, Result: ok(`{"_output": "The Puppet agent is already installed."}`)},
			"an idle Terraform": {Command: wire.TerraformApply, Step: wire.StepApply,
				Result: ok(`{"stdout": "\nApply complete! Resources: 0 added, 0 changed, 0 destroyed.\n\nOutputs:\nn = 1"}`)},
			"a refused Terraform": {Command: wire.TerraformApply, Step: wire.StepApply, Claimed: true,
				Result: stoppedAfter("0 added, 0 changed, 0 destroyed and 0 left unfinished")},
		},
		record.MaybeChanged: {
			"a command":          {Step: wire.StepCommand, Result: ok(`{"_output": "changed: 0, failed: 0,"}`)},
			"a failed command":   {Step: wire.StepCommand, Claimed: true, Result: failed(fault.Task, `{}`)},
			"an unknown outcome": {Step: wire.StepApply, Result: failed(fault.OutcomeUnknown, `{}`)},
			"a failed resource":  {Step: wire.StepApply, Claimed: true, Result: failed(fault.Task, `{"_output": "changed: 0, failed: 1,"}`)},
			"a user's hook":      {Step: wire.StepInstall, Result: ok(`{"status": "fine"}`)},
			"a cut Terraform": {Command: wire.TerraformApply, Step: wire.StepApply, Claimed: true,
				Result: stoppedAfter("0 added, 0 changed, 0 destroyed and 1 left unfinished")},
		},
		record.Changed: {
			"an apply":                {Step: wire.StepApply, Result: ok(`{"_output": "changed: 10, failed: 0,"}`)},
			"a resource that opts in": {Step: wire.StepApply, Noop: true, Result: ok(`{"_output": "changed: 1, failed: 0,"}`)},
			"an install":              {Step: wire.StepInstall, Result: ok(`{"_output": "Installed puppet-agent."}`)},
			"an upload":               {Step: wire.StepUpload, Result: ok(`{}`)},
			"a destroy": {Command: wire.TerraformDestroy, Step: wire.StepDestroy,
				Result: ok(`{"stdout": "Destroy complete! Resources: 10 destroyed."}`)},
		},
	} {
		for name, taken := range cases {
			assert.Equal(t, want, taken.Effect(), name)
		}
	}
}
