package puppet

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

func TestWhatALookupSees(t *testing.T) {
	site := newProject(t, map[string]string{
		"hiera.yaml": `{version: 5, plan_hierarchy: [{name: plans, path: plans.yaml}], hierarchy: [
  {name: node, path: "%{trusted.certname}.yaml"}, {name: os, path: "%{facts.os}.yaml"}, {name: common, path: common.yaml}]}`,
		"data/plans.yaml": "absent: only for plans\n",
		"data/web1.yaml":  "merged: {z: node}\n",
		"data/bsd.yaml":   "merged: {a: os}\n",
		"data/common.yaml": `lookup_options: {merged: {merge: deep}, hidden: {convert_to: Sensitive}, mistyped: {convert_to: Integer}}
seen: "%{os} %{tier} %{::stage} %{environment}"
hidden: canary
mistyped: "%{password}"
nothing: ~`,
		"modules/m/hiera.yaml":       "version: 5",
		"modules/m/data/common.yaml": "m::port: 80",
	})
	compiler := start(t, site.config())
	web := &target.Target{Name: "web1", Vars: data.Map{"tier": "front", "stage": "the target's", "password": "canary"}, Secrets: []string{"canary"}}
	find := func(key string) (Found, error) {
		vars := data.Map{"os": "given", "stage": "prod", "environment": "live"}
		return compiler.LookUp(t.Context(), Lookup{Key: key, Vars: vars}, web, []byte(`{"os": "bsd"}`))
	}
	for key, want := range map[string]string{
		"seen": `"bsd front prod live"`, "merged": `{"a":"os","z":"node"}`, "merged.z": `"node"`,
		"hidden": `"Sensitive [value redacted]"`, "nothing": `null`, "m::port": `80`,
	} {
		found, err := find(key)
		require.NoError(t, err, key)
		assert.Equal(t, want, string(found.Value))
		assert.Contains(t, fmt.Sprint(found.Logs), "$os is hidden by a fact")
	}
	for key, want := range map[string]string{"absent": "did not find a value for the name 'absent'", "mistyped": "'[redacted]'"} {
		_, err := find(key)
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Unexpected, fault.From(err).Kind)
	}
}
