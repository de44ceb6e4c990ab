package render_test

import (
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

var scenes = map[string]func(*stage){
	"command": mixedCommand,
	"command-streamed": func(s *stage) {
		s.options.Streamed = true
		mixedCommand(s)
	},
	"task": func(s *stage) {
		s.begin("r1", wire.Spec{Command: wire.RunTask, Object: "app::status"}, "a", "b", "c")
		s.succeed(0, wire.StepTask, "app::status", `{"big":12345678901234567890,"url":"http://a/?b=1&c=<d>"}`)
		s.succeed(1, wire.StepTask, "app::status", `{"_output":"plain \u001b[2J text\n"}`)
		s.fail(2, wire.StepTask, fault.New("app/down", "It is down.").With("port", 80), `{"tried":3}`)
		s.end("r1", wire.Partial, record.Ending{})
	},
	"prep": prep,
	"prep-verbose": func(s *stage) {
		s.options.Verbose = true
		prep(s)
	},
	"apply": func(s *stage) {
		const report = `{"_output":"changed: 1, failed: 0, unchanged: 0 skipped: 0, noop: 0","report":{"status":"changed","metrics":{},
			"resource_statuses":{"File[/etc/motd]":{"resource":"File[/etc/motd]","resource_type":"File","failed":%t,
			"events":[{"property":"content","status":%q,"message":%q}]}}}}`
		s.begin("r1", wire.Spec{Command: wire.Apply, Object: "site.pp"}, "a", "b")
		s.succeed(0, wire.StepApply, "", fmt.Sprintf(report, false, "success", "content changed"))
		s.fail(1, wire.StepApply, fault.New(puppet.KindResourceFailure, "Resources failed."), fmt.Sprintf(report, true, "failure", "no space"))
		s.end("r1", wire.Failed, record.Ending{Error: fault.New(fault.RunFailure, "Apply failed on 1 target"), FailedStep: wire.StepApply})
	},
	"cancelled": func(s *stage) {
		s.begin("r1", wire.Spec{Command: wire.RunScript, Object: "roll.sh"}, "a", "b")
		stopped := fault.New(fault.Cancelled, "It was stopped.")
		s.save(0, wire.StepScript, record.Result{Status: wire.Skipped, Error: stopped, Value: []byte(`{"merged_output":"half\n"}`)})
		s.end("r1", wire.Cancelled, record.Ending{Error: fault.New(fault.Cancelled, "The run was cancelled.")})
	},
	"refused": func(s *stage) {
		s.begin("r1", wire.Spec{Command: wire.RunTask, Object: "nope"})
		s.end("r1", wire.Failed, record.Ending{Error: fault.New("bolt/unknown-task", "There is no task nope.")})
	},
	"open": func(s *stage) {
		s.options.Resume = "starter run attach r1"
		s.begin("r1", wire.Spec{Command: wire.RunCommand}, "done", "busy", "queued")
		_, err := store.Ledger{Store: s.records, Run: "r1", Position: 1, Step: wire.StepCommand}.Confirm(s.t.Context(), "token")
		require.NoError(s.t, err)
		s.succeed(0, wire.StepCommand, "uptime", output("up\n", 0))
	},
	"waiting": func(s *stage) {
		s.begin("r1", wire.Spec{Command: wire.TerraformApply}, "localhost")
		s.succeed(0, wire.StepTerraformPlan, "", `{"stdout":"Plan: 1 to add.\n\n───\n\nSaved the plan to: x\n"}`)
		plan := wire.TerraformPlanBrief{Digest: "abc", Add: 1, HasChanges: true, First: []string{"create null_resource.a"}}
		require.NoError(s.t, s.records.Ask(s.t.Context(), s.run, record.Question{ID: "approve-1", Text: "Apply?", Review: &record.Review{Plan: plan, Run: "r1", WorkflowID: "r1"}}))
	},
	"terraform-sensitive": func(s *stage) {
		s.options.ShowSensitive = true
		terraformApply(s, "r1")
	},
	"provision": func(s *stage) {
		s.begin("r1", wire.Spec{Command: wire.Provision})
		terraformApply(s, "r1-terraform")
		s.begin("r1-prep", wire.Spec{Command: wire.ApplyPrep}, "a")
		s.succeed(0, wire.StepFacts, wire.FactsTask, `{"kernel":"Linux"}`)
		s.end("r1-prep", wire.Completed, record.Ending{})
		s.end("r1", wire.Completed, record.Ending{})
	},
}

func output(text string, code int) string {
	return fmt.Sprintf(`{"stdout":%q,"stderr":"","merged_output":%[1]q,"exit_code":%d}`, text, code)
}

func mixedCommand(s *stage) {
	spec := wire.Spec{Command: wire.RunCommand}
	spec.Code = "uptime"
	s.begin("r1", spec, "bad", "web1", "web2", "down1", "down2", "late")
	s.fail(0, wire.StepCommand, fault.New("puppetlabs.tasks/command-error", "The command failed with exit code 3"), output("oops\n", 3))
	s.succeed(1, wire.StepCommand, "uptime", output("up 3 days\r\n", 0))
	s.succeed(2, wire.StepCommand, "uptime", output("up 3 days\r\n", 0))
	s.fail(3, wire.StepCommand, fault.New(fault.Connect, "Could not reach down1 (10.0.0.1:22): refused"), `{}`)
	s.fail(4, wire.StepCommand, fault.New(fault.Connect, "Could not reach down2 (10.0.0.2:22): refused"), `{}`)
	s.end("r1", wire.Failed, record.Ending{Error: fault.New(fault.RunFailure, "run_command 'uptime' failed on 3 targets")})
}

func prep(s *stage) {
	s.begin("r1", wire.Spec{Command: wire.ApplyPrep}, "a", "b")
	s.succeed(0, wire.StepInstall, "puppet_agent::install", `{}`)
	s.succeed(0, wire.StepFacts, wire.FactsTask, `{"kernel":"Linux"}`)
	s.fail(1, wire.StepInstall, fault.New("rivet/install-error", "No packages."), `{}`)
	s.end("r1", wire.Failed, record.Ending{Error: fault.New(fault.RunFailure, "apply_prep failed on 1 target"), FailedStep: wire.StepInstall})
}

func terraformApply(s *stage, id string) {
	s.begin(id, wire.Spec{Command: wire.TerraformApply}, "localhost")
	s.succeed(0, wire.StepApply, "", `{"stdout":"a: Creating...\nApply complete! Resources: 1 added, 0 changed, 0 destroyed.\n"}`)
	require.NoError(s.t, s.records.PutBlob(s.t.Context(), store.OfRun(id), store.OutputsBlob,
		[]byte(`{"ip":{"sensitive":false,"type":"string","value":"10.0.0.1"},"key":{"sensitive":true,"type":"string","value":"hunter2"}}`)))
	s.end(id, wire.Completed, record.Ending{})
}
