package webui_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

const configuration = `
variable "other" { default = "web2" }
variable "disks" { default = 0 }
resource "terraform_data" "disk" { count = var.disks }
resource "terraform_data" "web" {
  for_each = toset(["web1", var.other])
  input    = var.other
}
output "other" { value = var.other }
output "password" {
  value     = "hunter2"
  sensitive = true
}`

// signalling passes signals on to one workflow.
type signalling struct {
	client.Engine
	to *rig.Execution
}

func (s signalling) Signal(_ context.Context, ref engine.Ref, name string, payload any) error {
	return s.to.Env.SignalWorkflowByID(ref.WorkflowID, name, payload)
}

func newTerraformSite(t *testing.T) (*site, workflows.Terraform) {
	t.Parallel()
	return newSite(t, rig.Files{
		"tf/main.tf": configuration,
		"terraform":  "#!/bin/sh\nCHECKPOINT_DISABLE=1 TF_CLI_CONFIG_FILE=/dev/null exec terraform \"$@\"\n",
	}), workflows.Terraform{Dir: "tf", Binary: "./terraform"}
}

func (s *site) awaitReview(id string) (digest string) {
	s.Eventually(id+" waits", func() bool {
		if run, _ := s.Store.Run(s.t.Context(), id); run.Review != nil {
			digest = run.Review.Plan.Digest
		}
		return digest != ""
	})
	return digest
}

func TestATerraformPlanIsReadWholeAndApproved(t *testing.T) {
	s, settings := newTerraformSite(t)
	s.Prepare("first").Start(workflows.TerraformApply, workflows.TerraformInput{Terraform: settings}).Wait().Expect(workflows.Completed)
	assert.Contains(t, s.read("/runs/first"), `Outputs other = "web2" password = <sensitive> What Terraform printed`)

	settings.RequireApproval, settings.ReturnOutput = true, true
	private := workflows.Options{Request: s.Request(record.Request{Payload: wire.Payload{Vars: data.Map{"other": "web3", "disks": "54"}}})}
	run := s.Prepare("swap").Start(workflows.TerraformApply, workflows.TerraformInput{Terraform: settings, Options: private})
	s.client.Engine = signalling{s.client.Engine, run}
	digest := s.awaitReview("swap")

	waiting := s.read("/runs/swap")
	assert.Contains(t, waiting, `55 to add, 1 to change, 1 to destroy delete terraform_data.web["web2"] update terraform_data.web["web1"] create`)
	assert.Contains(t, waiting, `create terraform_data.disk[53] create terraform_data.web["web3"] Terraform's plan`)
	assert.Contains(t, waiting, `~ input = "web2" -> "web3"`)
	assert.Contains(t, s.get("/runs/swap"), `name="digest" value="`+digest+`"`)

	answer := func(to http.Handler, by, digest string) int {
		return send(to, "/runs/swap", url.Values{"answer": {"approve"}, "by": {by}, "digest": {digest}}).Code
	}
	assert.Equal(t, http.StatusMethodNotAllowed, answer(pagesOf(false, s.project), "on a cluster", digest))
	assert.Equal(t, http.StatusBadRequest, answer(s.pages, "too late", "an earlier plan"))
	assert.Equal(t, http.StatusBadRequest, answer(s.pages, " ", digest))
	require.Equal(t, http.StatusSeeOther, answer(s.pages, "alice", digest))
	run.Wait().Expect(workflows.Completed)

	applied := s.read("/runs/swap")
	assert.Contains(t, applied, "approved, by alice (in the Web UI)")
	assert.Contains(t, applied, `Outputs other = "web3" password = "Sensitive [value redacted]"`)
	assert.NotContains(t, applied, "Waiting")
	assert.NotContains(t, applied+s.get("/runs/swap/log")+s.get("/runs/swap/text/outputs"), "hunter2")
}

func TestAProvisionShowsItsTerraformPlanAndAFailureItsCause(t *testing.T) {
	s, settings := newTerraformSite(t)
	settings.RequireApproval = true
	run := s.Prepare("built").Start(workflows.Provision, workflows.ProvisionInput{Terraform: settings, Fleet: everyTarget})
	s.awaitReview("built")
	for _, path := range []string{"/runs/built", s.link("/runs/built", "terraform apply")} {
		assert.Contains(t, s.read(path), `create terraform_data.web["web2"] Terraform's plan`)
	}
	run.Env.SignalWorkflow(wire.SignalReject, wire.Answer{By: "bob"})
	run.Wait().Expect(workflows.Cancelled)
	for _, path := range []string{"/runs/built", "/runs/built.terraform"} {
		assert.Contains(t, s.read(path), "rejected, by bob")
		assert.Contains(t, s.read(path), "Outputs There are none, as Terraform did not finish.")
	}

	s.Write("tf/main.tf", strings.Replace(configuration, "var.disks", "var.misspelt", 1))
	s.Prepare("broken").Start(workflows.Provision, workflows.ProvisionInput{Terraform: settings, Fleet: everyTarget}).Wait().Expect(workflows.Failed)
	assert.Contains(t, s.read("/runs/broken"), `An input variable with the name "misspelt" has not been declared.`)
}
