package terraform_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/terraform"
)

func TestApplyRefreshDestroy(t *testing.T) {
	withBoth(t, basic, func(l *lab) {
		assert.False(l, l.pin().NeedsInit())
		assert.Equal(l, terraform.Outputs{}, l.outputs())
		var shown []string
		for line := range strings.Lines(string(l.succeed(terraform.Apply))) {
			if text, ok := terraform.Progress(line); ok {
				shown = append(shown, text)
			}
		}
		assert.Len(l, shown, 8)
		assert.Subset(l, shown, []string{
			"Plan: 3 to add, 0 to change, 0 to destroy.", `terraform_data.web["b c"]: Creating...`,
			"Apply complete! Resources: 3 added, 0 changed, 0 destroyed.",
		})
		l.succeed(terraform.Refresh)
		outputs := l.outputs()
		assert.Equal(l, `"Sensitive [value redacted]"`, string(outputs.Redacted()["_error"].Value))
		assert.Equal(l, outputs["s"], outputs.Redacted()["s"])
		assert.Equal(l, `"made-up"`, string(outputs["_error"].Value))

		assert.False(l, l.review(terraform.Plan).HasChanges())
		assert.Equal(l, 3, l.review(terraform.PlanDestroy).Destroy)
		l.set("s", "needed to destroy")
		l.succeed(terraform.Destroy)
		assert.Empty(l, l.outputs())
	})
}

func TestValuesArriveWhole(t *testing.T) {
	awkward := "-it's \"q\" $HOME `id` $(id) ${a} $${b} $$${c} %{if} %%{d} \\ \\b \\' a=b;|&<>()#\n\t\r\b\f é\u2028😀 "
	want := data.Map{"s": awkward, "v": data.Map{
		awkward: []any{awkward, "", nil, true}, "for": json.Number("123456789012345678901234567890"), "x": json.Number("-0.1"),
	}}
	withBoth(t, basic, func(l *lab) {
		var err error
		l.Vars, err = terraform.VarsFromData(data.DeepMerge(want, data.Map{"undeclared": nil}))
		require.NoError(l, err)
		l.succeed(terraform.Apply)
		outputs := l.outputs()
		for name, value := range want {
			var got any
			require.NoError(l, data.Decode(outputs[name].Value, &got))
			assert.Equal(l, value, got)
		}
		for _, value := range []string{"", strings.Repeat("x", 127<<10)} {
			l.set("s", value)
			l.succeed(terraform.Apply)
			assert.Equal(l, `"`+value+`"`, l.output("s"))
		}
	})
}

func TestPrecedence(t *testing.T) {
	t.Setenv("TF_VAR_s", "environment")
	t.Setenv("TF_CLI_ARGS_apply", "-var s=own -var 'v=[1]'")
	withBoth(t, basic, func(l *lab) {
		l.write("terraform.tfvars", `s = "automatic"`)
		l.set("s", "flag")
		l.Setenv("TF_CLI_ARGS", "-var s=general")
		l.succeed(terraform.Apply)
		l.Setenv("TF_CLI_ARGS", "")
		assert.Equal(l, `"flag"`, l.output("s"))
		assert.JSONEq(l, `[1]`, l.output("v"))

		l.write("my vars.tfvars", `s = "file"`)
		l.VarFiles = []string{l.path("my vars.tfvars")}
		l.succeed(terraform.Apply)
		assert.Equal(l, `"file"`, l.output("s"))
	})
}

func TestSavedPlan(t *testing.T) {
	withBoth(t, basic, func(l *lab) {
		l.State, l.Targets = l.path("old.tfstate"), []string{`terraform_data.web["b c"]`, "terraform_data.a"}
		l.succeed(terraform.Apply)
		before, err := os.ReadFile(l.State)
		require.NoError(l, err)

		l.StateOut, l.Targets = l.path("new.tfstate"), nil
		l.set("s", "reviewed")
		assert.Equal(l, terraform.PlanSummary{Add: 1, Change: 1, OutputsChanged: true, Changes: []terraform.Change{
			{Address: "terraform_data.a", Action: terraform.Update}, {Address: `terraform_data.web["a"]`, Action: terraform.Create},
		}}, l.review(terraform.Plan))

		l.set("s", "changed since")
		l.succeed(terraform.ApplyPlan)
		after, err := os.ReadFile(l.State)
		require.NoError(l, err)
		assert.Equal(l, before, after)
		l.Config = l.pin().AfterChange().Config
		assert.Equal(l, `"reviewed"`, l.output("s"))
		assert.Contains(l, l.fail(terraform.ApplyPlan, terraform.StalePlan).Reason, "Saved plan is stale")
	})
}

func TestUnchangedApplyStillWritesStateOut(t *testing.T) {
	withBoth(t, basic, func(l *lab) {
		l.succeed(terraform.Apply)
		l.StateOut = l.path("new.tfstate")
		l.succeed(terraform.Apply)
		l.Config = l.pin().AfterChange().Config
		assert.Equal(l, `"default"`, l.output("s"))
	})
}

func TestPlanActions(t *testing.T) {
	withBoth(t, `
resource "terraform_data" "old" {}
resource "terraform_data" "gone" {}
resource "terraform_data" "again" { triggers_replace = 1 }`, func(l *lab) {
		l.succeed(terraform.Apply)
		l.write("main.tf", `
resource "terraform_data" "new" {}
resource "terraform_data" "again" { triggers_replace = 2 }
moved {
  from = terraform_data.old
  to   = terraform_data.new
}`)
		assert.Equal(l, terraform.PlanSummary{Add: 1, Destroy: 2, Changes: []terraform.Change{
			{Address: "terraform_data.again", Action: terraform.Replace},
			{Address: "terraform_data.gone", Action: terraform.Delete},
			{Address: "terraform_data.new", Action: terraform.Move},
		}}, l.review(terraform.Plan))
	})
}

func TestWorkspaceLeavesSelectionAlone(t *testing.T) {
	withBoth(t, `output "w" { value = terraform.workspace }`+"\nterraform {\nbackend \"local\" {}\n}", func(l *lab) {
		l.Workspace = "staging"
		key := l.pin().StateKey
		for _, step := range []terraform.Step{terraform.Init, terraform.Plan, terraform.ApplyPlan} {
			l.succeed(step)
		}
		assert.Equal(l, `"staging"`, l.output("w"))
		assert.Equal(l, key, keyOf(l, terraform.Config{Dir: l.Dir, State: l.path("terraform.tfstate.d/staging/terraform.tfstate")}))

		l.Workspace = ""
		assert.NotEqual(l, key, l.pin().StateKey)
		l.succeed(terraform.Apply)
		assert.Equal(l, `"default"`, l.output("w"))
	})
}

func TestEphemeralVariableReachesASavedPlan(t *testing.T) {
	withBoth(t, basic+`variable "token" { ephemeral = true }`, func(l *lab) {
		l.set("token", "made-up")
		assert.Equal(l, 3, l.review(terraform.Plan).Add)
		l.succeed(terraform.ApplyPlan)
		assert.Equal(l, `"default"`, l.output("s"))
	})
}

func TestOpenTofuSeesVariablesEarly(t *testing.T) {
	for use, source := range map[string]string{
		"backend": "terraform {\nbackend \"local\" { path = var.early }\n}",
		"module":  `module "m" { source = "./${var.early}" }`,
		"encryption": `terraform {
			encryption {
				key_provider "pbkdf2" "k" { passphrase = var.early }
				method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
				state { method = method.aes_gcm.m }
				plan { method = method.aes_gcm.m }
			}
		}`,
	} {
		t.Run(use, func(t *testing.T) {
			const value = "long-enough-for-a-passphrase"
			l := newLab(t, "tofu", basic+"variable \"early\" {}\n"+source)
			if l.set("early", value); use == "module" {
				l.write(value+"/main.tf", "")
			}
			l.succeed(terraform.Init)
			assert.Equal(l, 3, l.review(terraform.Plan).Add)
			l.succeed(terraform.ApplyPlan)
			assert.Equal(l, `"default"`, l.output("s"))
		})
	}
}

func TestInitWhenNeeded(t *testing.T) {
	withBoth(t, `module "a" { source = "./m" }`, func(l *lab) {
		l.write("m/main.tf", `resource "terraform_data" "a" {}`)
		assert.True(l, l.pin().NeedsInit())
		l.fail(terraform.Apply, terraform.NeedsInit)
		l.succeed(terraform.Init)
		assert.False(l, l.pin().NeedsInit())

		l.write("more.tf.json", `{"module": {"b": {"source": "./m"}}}`)
		l.fail(terraform.Plan, terraform.NeedsInit)
		l.succeed(terraform.Init)
		l.succeed(terraform.Plan)

		l.write("provider.tf", `resource "null_resource" "a" {}`)
		assert.True(l, l.pin().NeedsInit())
		l.fail(terraform.Plan, terraform.NeedsInit)
	})
}
