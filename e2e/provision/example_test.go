package provision_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestTheExampleThatGoesFromTerraformToAnApplyBlock(t *testing.T) {
	p := harness.NewProject(t, nil)
	require.NoError(t, os.Remove(filepath.Join(p.Dir, "bolt-project.yaml")))
	p.Copy(filepath.Join(labtest.Root(), "examples", "from-nothing"))

	built := p.Starter("plan", "run", "site", "--run-id", "build", `addresses=["h1"]`)
	require.Zero(t, built.Exit, built)
	assert.Equal(t, "web1 of example.com runs Debian.", labtest.Run(t, "h1", "cat /etc/motd.site"))

	destroyed := p.Starter("plan", "run", "terraform::destroy", "dir=tf", `var={"addresses": []}`)
	require.Zero(t, destroyed.Exit, destroyed)
	assert.NotContains(t, p.Read("tf/terraform.tfstate"), "web1")
}
