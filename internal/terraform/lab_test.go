package terraform_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/terraform"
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
}

func newLab(t *testing.T, binary, source string) *lab {
	dir := filepath.Join(t.TempDir(), "it's a dir")
	require.NoError(t, os.Mkdir(dir, 0o700))
	config, err := terraform.Config{Binary: binary, Dir: dir}.Resolve("/")
	require.NoError(t, err)
	l := &lab{T: t, Config: config, plan: filepath.Join(t.TempDir(), "plans", "saved")}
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

func (l *lab) run(step terraform.Step) job.Outcome {
	process, err := l.Job(step, l.plan)
	require.NoError(l, err)
	command := exec.CommandContext(l.Context(), process.Argv[0], process.Argv[1:]...)
	command.Dir, command.Env = process.Dir, os.Environ()
	for name, value := range process.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	err = command.Run()
	require.NotNil(l, command.ProcessState, err)
	return job.Outcome{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), ExitCode: command.ProcessState.ExitCode()}
}

func (l *lab) succeed(step terraform.Step) []byte {
	l.Helper()
	outcome := l.run(step)
	require.Nil(l, terraform.Diagnose(step, l.Config, outcome), "%s", outcome.Stderr)
	return outcome.Stdout
}

func (l *lab) fail(step terraform.Step, cause terraform.Cause) *terraform.Failure {
	l.Helper()
	failure := terraform.Diagnose(step, l.Config, l.run(step))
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
	l.succeed(step)
	summary, err := terraform.ParsePlan(l.succeed(terraform.Show))
	require.NoError(l, err)
	return summary
}

func (l *lab) set(name, value string) { l.Vars = []terraform.Var{{Name: name, Value: value}} }
