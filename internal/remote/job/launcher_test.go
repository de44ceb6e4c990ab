package job_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/remote/job"
)

func TestLaunchersPassOnTheWholeEnvironment(t *testing.T) {
	odd := map[string]string{"TF_VAR_node-size": "it's \"$large\" ${X} \\ #\n", "-a b": "", `1'\${x}`: "é"}
	for name, value := range odd {
		t.Setenv(name, value)
	}
	awkward := filepath.Join(t.TempDir(), "a=b")
	require.NoError(t, os.Mkdir(awkward, 0o700))
	require.NoError(t, os.Symlink("/usr/bin/env", awkward+"/env"))
	launch := func(argv ...string) []string { return job.Launcher(`rv_exec "$@"`, "test", argv...) }

	for _, argv := range [][]string{launch("env", "-0"), launch(launch("env", "-0")...), launch(awkward+"/env", "-0")} {
		outcome, err := job.RunHere(t.Context(), job.Job{Argv: argv}, 1<<20)
		require.NoError(t, err)
		require.Empty(t, string(outcome.Stderr))
		for name, value := range odd {
			assert.Contains(t, strings.Split(string(outcome.Stdout), "\x00"), name+"="+value)
		}
		assert.NotContains(t, string(outcome.Stdout), "RIVET_CARRIED")
	}
	assert.NotContains(t, job.Carrying(nil)["RIVET_CARRIED"], "large", "this becomes a command line")
}
