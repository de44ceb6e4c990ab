package terraform

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func example() Invocation {
	return Invocation{PlanFile: "/plan", Pinned: Pinned{
		Config: Config{
			Binary: "tf", Dir: "/nowhere", State: "/s", StateOut: "/o", Workspace: "w", Targets: []string{`a.b["c"]`}, VarFiles: []string{"/f"},
			BackendConfig: []string{"password=p", "/etc/prod.hcl"}, Vars: []Var{{Name: "k", Value: "it's"}},
		},
		Declared: backend{Kind: "s3"}, BackendFiles: map[string][]byte{"/etc/prod.hcl": nil}, SharedData: "shared", OwnData: "own",
	}}
}

func TestArguments(t *testing.T) {
	const scope, vars = ` -target=a.b["c"] -var-file=/f`, `'-var=k=it'\''s'`
	for step, want := range map[Step]struct{ argv, private, data, workspace string }{
		Get: {"get -no-color", "", "shared", "w"},
		Init: {
			"init -no-color -input=false -reconfigure -var-file=/f",
			"'-backend-config=password=p' '-backend-config=own/2-prod.hcl' " + vars, "own", "",
		},
		Plan:        {"plan -no-color -input=false -detailed-exitcode -out=/plan -state=/s" + scope, vars, "own", "w"},
		PlanDestroy: {"plan -destroy -no-color -input=false -detailed-exitcode -out=/plan -state=/s" + scope, vars, "own", "w"},
		Show:        {"show -no-color -json /plan", "", "own", "w"},
		Apply:       {"apply -no-color -auto-approve -input=false -state=/s -state-out=/o" + scope, vars, "own", "w"},
		ApplyPlan:   {"apply -no-color -auto-approve -input=false -state=/s -state-out=/o /plan", "", "own", "w"},
		Destroy:     {"destroy -no-color -auto-approve -input=false -state=/s -state-out=/o" + scope, vars, "own", "w"},
		Refresh:     {"refresh -no-color -input=false -state=/s -state-out=/o" + scope, vars, "own", "w"},
		Output:      {"output -no-color -json -state=/s", "", "own", "w"},
		Pull:        {"state pull -no-color", "", "own", "w"},
	} {
		invocation := example()
		invocation.Step = step
		process, err := invocation.Job()
		require.NoError(t, err)
		assert.Equal(t, strings.Fields("tf "+want.argv), process.Argv)
		env := map[string]string{"TF_IN_AUTOMATION": "1", "TF_DATA_DIR": want.data, "TF_WORKSPACE": want.workspace}
		if want.private != "" {
			env["TF_CLI_ARGS_"+process.Argv[1]], env["TF_CLI_ARGS"] = want.private, ""
		}
		assert.Equal(t, env, process.Env, step)
	}
}

func TestValuesThatOutgrowTheEnvironmentAreRefused(t *testing.T) {
	invocation := example()
	invocation.Step, invocation.Vars[0].Value = Apply, strings.Repeat("x", 128<<10)
	_, err := invocation.Job()
	assert.ErrorContains(t, err, "--var-file")
}

func TestTheRemoteBackendRefreshesByAnApply(t *testing.T) {
	invocation := example()
	invocation.Step, invocation.Declared.Kind = Refresh, "remote"
	process, err := invocation.Job()
	require.NoError(t, err)
	assert.Equal(t, strings.Fields(`tf apply -refresh-only -no-color -auto-approve -input=false -target=a.b["c"] -var-file=/f`), process.Argv)
	assert.Contains(t, process.Env["TF_CLI_ARGS_apply"], "-var=k=")
}
