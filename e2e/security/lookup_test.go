package security

import (
	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
)

// lookedUp goes on from a plan's data. Puppet's message for the second key quotes its value.
const lookedUp = `joined: "%{lookup('found')} %{given} %{facts.kernel}"
mistyped: "%{lookup('found')}"
lookup_options: {mistyped: {convert_to: Integer}}
`

func (s *secretRuns) runLookups() {
	given, found := "given="+s.secrets["LOOKUP_VARIABLE"], s.secrets["LOOKUP"]
	onTarget := func(key string, exit int) harness.Item {
		outcome := s.starter("lookup", key, given, "-t", "by-key", "--run-id", key, "--format", "json")
		s.runs = append(s.runs, key)
		var items [1]harness.Item
		outcome.Decode(&items)
		assert.Equal(s.t, exit, outcome.Exit)
		return items[0]
	}
	joined := found + " " + s.secrets["LOOKUP_VARIABLE"] + " "
	assert.Equal(s.t, map[string]any{"value": joined + "Linux"}, onTarget("joined", 0).Value)
	assert.Contains(s.t, onTarget("mistyped", 1).Problem().Msg, found)

	assert.Equal(s.t, joined+"\n", s.starter("lookup", "joined", given, "--plan-hierarchy").Stdout)
	missing := s.starter("lookup", "absent", "--plan-hierarchy", "--format", "json")
	assert.Equal(s.t, 1, missing.Exit)
	assert.Regexp(s.t, `bolt/pal-error.*did not find a value for the name 'absent'`, missing.Stdout)
}
