package plugin

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/terraform"
)

const configuration = `
terraform {
  backend "local" { path = "kept.tfstate" }
}
resource "terraform_data" "db" { input = ["db"] }
resource "terraform_data" "web" {
  count = 2
  input = ["web${count.index}", 2200 + count.index]
}
resource "terraform_data" "web_keyed" {
  for_each = { blue = 22 }
  input    = [each.key, each.value]
}`

func TestTerraformState(t *testing.T) {
	for _, name := range []string{"terraform", "tofu"} {
		t.Run(name, func(t *testing.T) {
			program, err := exec.LookPath(name)
			require.NoError(t, err)
			onlyThis := t.TempDir()
			require.NoError(t, os.Symlink(program, filepath.Join(onlyThis, name)))
			t.Setenv("PATH", onlyThis)
			t.Setenv("CHECKPOINT_DISABLE", "1")

			const start = `{_plugin: terraform, dir: tf, target_mapping: {name: output.value.0, vars: {ports: [output.value.-1]}}, `
			const remote = start + `backend: remote, resource_type: terraform_data.web}`
			p := newProject(t, files{"tf/main.tf": configuration})
			p.fails(remote, fault.Plugin, "init")
			p.run("", name, "-chdir=tf", "init")
			p.gives(remote, "[]")
			assert.Len(t, p.warnings, 1)

			p.run("", name, "-chdir=tf", "apply", "-auto-approve")
			p.gives(remote, `[{name: web0, vars: {ports: [2200]}}, {name: web1, vars: {ports: [2201]}}, {name: blue, vars: {ports: [22]}}]`)
			p.gives(start+`state: kept.tfstate, resource_type: 'web\.0\z'}`, `[{name: web0, vars: {ports: [2200]}}]`)
			assert.Len(t, p.warnings, 1)

			p.run("", name, "-chdir=tf", "init", "-reconfigure", "-backend-config=path=other.tfstate")
			p.gives(start+`backend: remote, backend_config: [path=kept.tfstate], resource_type: db}`, `[{name: db, vars: {ports: [db]}}]`)
			p.gives(start+`backend: remote, backend_config: [path=kept.tfstate], workspace: new, resource_type: db}`, `[]`)
		})
	}
}

func TestAReferenceThatNamesAStateDoesNotFollowTheRun(t *testing.T) {
	state := func(host string) string {
		return `{"version": 4, "resources": [{"type": "vm", "name": "a", "instances": [{"attributes": {"ip": "` + host + `"}}]}]}`
	}
	p := newProject(t, files{"terraform.tfstate": state("usual"), "named": state("named"), "applied": state("applied")})
	applied, err := terraform.Config{Dir: p.ProjectDir, State: filepath.Join(p.ProjectDir, "applied")}.Pin("")
	require.NoError(t, err)
	resolver := NewResolver(p.Config)
	resolver.Follow(&applied)
	for named, want := range map[string]string{"": "applied", "named": "named"} {
		found, err := resolver.Resolve(t.Context(), data.Map{
			"_plugin": "terraform", "dir": ".", "state": named, "resource_type": "vm", "target_mapping": data.Map{"uri": "ip"},
		})
		require.NoError(t, err)
		assert.Equal(t, []any{data.Map{"uri": want}}, found)
	}
	assert.Len(t, p.warnings, 2, "neither is silent")
}

func TestFlatAttributes(t *testing.T) {
	const flat = `{"id": "i-1", "tags.%": "1", "tags.Name": "web", "nic.#": "1", "nic.0.ip": "192.0.2.1"}`
	for _, state := range []string{
		`{"version": 3, "modules": [{"resources": {"vm.web.0": {"primary": {"attributes": ` + flat + `}}}}]}`,
		`{"version": 4, "resources": [{"type": "vm", "name": "web", "instances": [{"index_key": 0, "attributes_flat": ` + flat + `},
			{"index_key": 0, "deposed": "00000001", "attributes": {}}]}]}`,
	} {
		newProject(t, files{"terraform.tfstate": "\ufeff" + state}).gives(
			`{_plugin: terraform, dir: ., resource_type: vm.web.0, target_mapping: {uri: nic.0.ip, vars: tags}}`,
			`[{uri: 192.0.2.1, vars: {Name: web}}]`)
	}
}

func TestNoTargetsIsNeverSilent(t *testing.T) {
	for dir, want := range map[string]string{"absent": "does not exist", "new": "Apply the configuration", "empty": "matches none"} {
		p := newProject(t, files{"new/main.tf": "", "empty/terraform.tfstate": `{"version": 4}`})
		p.gives(`{_plugin: terraform, resource_type: vm, target_mapping: {uri: ip}, dir: `+dir+`}`, "[]")
		require.Len(t, p.warnings, 1)
		assert.Contains(t, p.warnings[0], want)
	}
}

func TestBadTerraformReferences(t *testing.T) {
	p := newProject(t, files{
		"terraform.tfstate": `{"version": 4, "resources": [{"type": "vm", "name": "a", "instances": [{"attributes": {"ip": "x", "dns": null}}]}]}`,
		"cut":               `{"version": 4, "res`, "sealed": `{"encrypted_data": "AA=="}`,
	})
	p.configure(`terraform: {dir: ., resource_type: vm, target_mapping: {uri: ip}}`)
	p.gives(`{_plugin: terraform}`, `[{uri: x}]`)
	for arguments, want := range map[string]string{
		`target_mapping: {uri: dns}`:          `vm.a has no value for "dns"`,
		`target_mapping: {uri: ip, port: 22}`: "constants",
		`target_mapping: {vars: ip}`:          "a name or a uri",
		`resource_type: "("`:                  "regular expression",
		`workspace: w`:                        "backend: remote",
		`state: cut`:                          "not a Terraform state",
		`state: sealed`:                       "encrypted",
		`state: .`:                            "regular file",
	} {
		p.fails(`{_plugin: terraform, `+arguments+`}`, fault.Plugin, want)
	}
}
