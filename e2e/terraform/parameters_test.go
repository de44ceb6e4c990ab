package terraform_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/testing/labtest"
)

const varied = plain + `
variable "l" {
  type    = list(string)
  default = []
}
variable "m" {
  type    = map(number)
  default = {}
}
resource "terraform_data" "web" { for_each = toset(["a", "b c"]) }
output "l" { value = var.l }
output "m" { value = var.m }
`

// Each row goes on from the state that the rows above it left.
func TestBoltParameters(t *testing.T) {
	all := map[string]int{"a": 1, "web": 2}
	rows := []struct {
		command   []string
		file      string
		resources map[string]int
		s         any
		steps     string
		printed   string
	}{
		{[]string{"apply", "--target", `terraform_data.web["b c"]`}, "terraform.tfstate", map[string]int{"web": 1}, nil, "apply", "1 added"},
		{[]string{"apply", "--refresh-state", "--var", `s=it's "$HOME" = ${x}`}, "terraform.tfstate", all, `it's "$HOME" = ${x}`, "apply refresh", ""},
		{
			[]string{"apply", "--return-output", "--refresh-state", "--var", `l=["a", "b c"]`, "--var", `m={k = 12345678901234567890123}`},
			"terraform.tfstate", all, "default", "apply refresh output", "12345678901234567890123",
		},
		{[]string{"apply"}, "terraform.tfstate", all, "default", "apply", "0 added, 0 changed"},
		{[]string{"apply", "--return-output", "--state-out", "new.tfstate", "--var", "s=new"}, "new.tfstate", all, "new", "apply output", ""},
		{[]string{"refresh", "--return-output"}, "terraform.tfstate", all, "default", "refresh output", ""},
		{
			[]string{"apply", "--return-output", "--state", "my.tfstate", "--var-file", "v.tfvars", "--var", "s=loses"},
			"my.tfstate", all, "from file", "apply output", "",
		},
		{[]string{"output", "--state", "my.tfstate"}, "my.tfstate", all, "from file", "output", ""},
		{[]string{"destroy", "--yes"}, "terraform.tfstate", map[string]int{}, nil, "destroy", "3 destroyed"},
	}
	withBoth(t, varied, func(p *project) {
		p.Write("tf/v.tfvars", `s = "from file"`)
		for _, row := range rows {
			run := p.terraform(row.command[0], row.command[1:]...).Expect("completed")
			saved := p.stateIn(row.file)
			assert.Equal(p, row.resources, saved.resources, row.command)
			assert.Equal(p, row.s, saved.outputs["s"], row.command)
			assert.Equal(p, strings.Fields(row.steps), run.Item("localhost").CompletedSteps, row.command)
			assert.Contains(p, run.Stdout, row.printed, row.command)
			if strings.HasSuffix(row.steps, "output") {
				assert.Equal(p, map[string]any{"sensitive": false, "type": "string", "value": row.s}, run.Value["s"], row.command)
				assert.Equal(p, saved.outputs["l"], output(run, "l"), row.command)
			} else {
				assert.Nil(p, run.Value, row.command)
			}
		}
	})
}

func TestInitAndMistakes(t *testing.T) {
	withBoth(t, `module "m" { source = "./m" }`, func(p *project) {
		p.Write("tf/m/main.tf", plain)
		assert.Equal(p, []string{"init", "apply"}, p.terraform("apply").Expect("completed").Item("localhost").CompletedSteps)
		p.Write("tf/more.tf", `module "added" { source = "./m" }`)
		p.terraform("apply").Expect("completed")
		assert.Equal(p, map[string]int{"a": 2}, p.state().resources)

		p.Write("tf/more.tf", `resource "terraform_data" {`)
		assert.Contains(p, p.terraform("apply").Expect("failed").Item("localhost").Problem().Msg, "more.tf line 1")
		missing := p.terraform("apply", "--dir", "nope").Expect("failed").Error
		assert.EqualValues(p, "terraform/validation-error", missing.Kind)
		assert.Contains(p, missing.Msg, "nope")
	})
}

func TestExample(t *testing.T) {
	t.Parallel()
	p := newProject(t, "terraform", "")
	for _, name := range []string{"tf/main.tf", "inventory.yaml"} {
		content, err := os.ReadFile(filepath.Join(labtest.Root(), "examples", "terraform", name))
		require.NoError(t, err)
		p.Write(name, string(content))
	}
	assert.Contains(t, p.Starter("inventory", "show", "-t", "web").Stderr, "there is no state")
	p.terraform("apply", "--var", "boot_seconds=0").Expect("completed")
	run := p.Project.Run("command", "run", "echo hello", "-t", "web").Expect("completed")
	assert.Equal(t, map[string]string{"web1": "success", "web2": "success"}, run.Statuses())
}
