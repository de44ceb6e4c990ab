package terraform_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/testing/labtest"
)

const basic = `
variable "s" { default = "default" }
variable "v" {
  type    = any
  default = null
}
resource "terraform_data" "a" { input = var.s }
resource "terraform_data" "web" { for_each = toset(["a", "b c"]) }
output "s" { value = terraform_data.a.output }
output "v" { value = var.v }
output "_error" {
  value     = "made-up"
  sensitive = true
}
`

func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "TF_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("CHECKPOINT_DISABLE", "1")
	_ = os.Setenv("TF_CLI_CONFIG_FILE", os.DevNull)
	os.Exit(m.Run())
}

// lab is a directory and a real binary to run in it.
type lab struct {
	*testing.T
	terraform.Config
	plan string
	// held, if set, is a run that began earlier. Otherwise each step is a run of its own.
	held *terraform.Pinned
}

func newLab(t *testing.T, binary, source string) *lab {
	labtest.TakesLong()
	dir := filepath.Join(t.TempDir(), "it's a dir")
	require.NoError(t, os.Mkdir(dir, 0o700))
	config, err := terraform.Config{Binary: binary, Dir: dir}.Resolve("/")
	require.NoError(t, err)
	l := &lab{T: t, Config: config, plan: filepath.Join(t.TempDir(), "saved")}
	l.write("main.tf", source)
	return l
}

func withBoth(t *testing.T, source string, test func(*lab)) {
	for _, binary := range []string{"terraform", "tofu"} {
		t.Run(binary, func(t *testing.T) { test(newLab(t, binary, source)) })
	}
}

func (l *lab) path(name string) string { return filepath.Join(l.Dir, name) }

func (l *lab) write(name, content string) {
	require.NoError(l, os.MkdirAll(filepath.Dir(l.path(name)), 0o700))
	require.NoError(l, os.WriteFile(l.path(name), []byte(content), 0o600))
}

func (l *lab) pin() terraform.Pinned {
	l.Helper()
	if l.held != nil {
		return *l.held
	}
	pinned, err := l.Pin("")
	require.NoError(l, err)
	return pinned
}

// begin returns a run that has begun with these settings, as the store would give it back.
func (l *lab) begin(backendConfig ...string) *lab {
	run := *l
	run.BackendConfig = backendConfig
	stored, err := json.Marshal(run.pin())
	require.NoError(l, err)
	require.NoError(l, json.Unmarshal(stored, &run.held))
	return &run
}

func runHere(ctx context.Context, process job.Job) (job.Outcome, error) {
	return job.RunHere(ctx, process, job.MaxOutput)
}

// byHand runs Terraform as a person would.
func (l *lab) byHand(arguments ...string) string {
	l.Helper()
	outcome, err := runHere(l.Context(), job.Job{Argv: append([]string{l.Binary}, arguments...), Dir: l.Dir})
	require.NoError(l, err)
	require.Zero(l, outcome.ExitCode, "%s", outcome.Stderr)
	return string(outcome.Stdout)
}

func (l *lab) run(step terraform.Step) ([]byte, *terraform.Failure) {
	l.Helper()
	invocation := l.pin().Invoke(step)
	if invocation.PlanFile = l.plan; invocation.NeedsGet() {
		l.succeed(terraform.Get)
	}
	stdout, failure, err := invocation.Run(l.Context(), runHere)
	require.NoError(l, err)
	if step == terraform.Init && failure == nil {
		invocation.ShareInit()
	}
	return stdout, failure
}

func (l *lab) succeed(step terraform.Step) []byte {
	l.Helper()
	stdout, failure := l.run(step)
	if failure != nil {
		l.Fatal(failure.Error)
	}
	return stdout
}

func (l *lab) fail(step terraform.Step, cause terraform.Cause) *terraform.Failure {
	l.Helper()
	_, failure := l.run(step)
	require.NotNil(l, failure)
	require.Equal(l, cause, failure.Cause, failure.Error.Msg)
	return failure
}

func (l *lab) outputs() terraform.Outputs {
	outputs, err := terraform.ParseOutputs(l.succeed(terraform.Output))
	require.NoError(l, err)
	return outputs
}

func (l *lab) output(name string) string { return string(l.outputs()[name].Value) }

func (l *lab) review(step terraform.Step) terraform.PlanSummary {
	shown := l.succeed(step)
	summary, err := terraform.ParsePlan(l.succeed(terraform.Show))
	require.NoError(l, err)
	fromText, err := terraform.ParsePlanText(string(shown))
	require.NoError(l, err)
	require.Equal(l, summary, fromText, "the text and the JSON say the same")
	return summary
}

func (l *lab) set(name, value string) { l.Vars = []terraform.Var{{Name: name, Value: value}} }

func keyOf(t testing.TB, config terraform.Config) string {
	pinned, err := config.Pin("")
	require.NoError(t, err)
	return pinned.StateKey
}
