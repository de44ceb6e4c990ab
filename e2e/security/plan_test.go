package security

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

// planSecrets maps each of a plan's marked values to the places where docs/security.md lets it show.
func planSecrets() map[string][]string {
	return map[string][]string{
		"PLAN_SENSITIVE": nil, "LOOKUP_SENSITIVE": nil,
		"PLAN_PARAMETER": {printed}, "PLAN_MESSAGE": {printed}, "PLAN_ERROR": {printed}, "LOOKUP_VARIABLE": {printed},
		"PLAN_COMMAND": {printed, targetProcesses}, "LOOKUP": {printed, targetProcesses},
	}
}

// hieraData is the user's own file. Only the pinned copy of the project may repeat it.
const hieraData = "data/plans.yaml"

func (s *secretRuns) isHieraData(path string, content []byte) bool {
	return path == filepath.Join(s.Dir, hieraData) ||
		(strings.HasPrefix(path, filepath.Join(s.scratch, ".cache", "rivet", "pins")) && string(content) == s.Read(hieraData))
}

// runPlan is detached, so that a worker in the background keeps a log.
func (s *secretRuns) runPlan() {
	s.Write(hieraData, fmt.Sprintf("found: %s\nreply: %s\n", s.secrets["LOOKUP"], s.secrets["LOOKUP_SENSITIVE"])+lookedUp)
	gate := filepath.Join(s.scratch, "plan-gate")
	waiting := s.run("running", "plan", "run", "vault", "--detach", "gate="+gate, "token="+s.secrets["PLAN_SENSITIVE"],
		"word="+s.secrets["PLAN_PARAMETER"], "command="+s.secrets["PLAN_COMMAND"], "message="+s.secrets["PLAN_MESSAGE"], "error="+s.secrets["PLAN_ERROR"])
	harness.Eventually(s.t, "the plan has used its secrets", func() bool {
		return strings.Contains(s.Starter("run", "logs", waiting.ID).Stdout, s.digest("PLAN_SENSITIVE")) || s.Run("run", "show", waiting.ID).Status != "running"
	})
	s.searchController() // The evaluator has a directory for as long as it lives.
	require.NoError(s.t, os.WriteFile(gate, nil, 0o600))
	failed := s.run("failed", "run", "attach", waiting.ID)
	assert.Contains(s.t, failed.Error.Msg, s.secrets["PLAN_ERROR"])
	assert.Equal(s.t, s.secrets["LOOKUP"], failed.Error.Details["found"])
}
