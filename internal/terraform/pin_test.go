package terraform_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/terraform"
)

const localBackend = "terraform {\nbackend \"local\" {}\n}\n"

func (l *lab) read(name string) string {
	content, _ := os.ReadFile(l.path(name))
	return string(content)
}

func (l *lab) applied(value string) *lab {
	if l.pin().NeedsInit() {
		l.succeed(terraform.Init)
	}
	l.held.Vars = []terraform.Var{{Name: "s", Value: value}}
	l.succeed(terraform.Apply)
	return l
}

func TestRunsOnTwoBackendsShareADirectory(t *testing.T) {
	withBoth(t, basic+localBackend, func(l *lab) {
		l.write("prod.hcl", `path = "prod.tfstate"`)
		prod := l.begin(l.path("prod.hcl"))
		l.write("prod.hcl", `path = "staging.tfstate"`)
		prod.applied("of prod")
		l.begin("path=staging.tfstate").applied("of staging")
		assert.NoFileExists(l, l.path(".terraform/terraform.tfstate"), "the directory has selected neither")
		assert.False(l, l.begin("path=staging.tfstate").pin().NeedsInit(), "a backend is set up once")

		l.byHand("init", "-backend-config=path=staging.tfstate")
		selected := l.read(".terraform/terraform.tfstate")
		assert.Equal(l, `"of prod"`, prod.output("s"))
		prod.succeed(terraform.Init)
		prod.succeed(terraform.Destroy)
		assert.NotContains(l, l.read("prod.tfstate"), "of prod")
		assert.Contains(l, l.read("staging.tfstate"), "of staging")
		assert.Equal(l, selected, l.read(".terraform/terraform.tfstate"))
	})
}

func TestARunKeepsWhatTheDirectoryHadSelected(t *testing.T) {
	withBoth(t, basic+localBackend, func(l *lab) {
		l.byHand("init", "-backend-config=path=prod.tfstate")
		run := l.begin()
		assert.False(l, run.pin().NeedsInit())
		assert.False(l, l.begin("path=prod.tfstate").pin().NeedsInit())
		l.byHand("init", "-reconfigure", "-backend-config=path=staging.tfstate")
		l.byHand("workspace", "new", "other")

		assert.Equal(l, 3, run.review(terraform.Plan).Add)
		assert.Equal(l, "other", l.read(".terraform/environment"))
		require.NoError(l, os.RemoveAll(l.path(".terraform")))
		run.succeed(terraform.ApplyPlan)
		assert.Equal(l, `"default"`, run.output("s"))
		assert.Contains(l, l.read("prod.tfstate"), "terraform_data")
		assert.Empty(l, l.read("staging.tfstate")+l.read("terraform.tfstate.d/other/terraform.tfstate"))
	})
}

func TestARunWithoutABackendKeepsItsWorkspace(t *testing.T) {
	l := newLab(t, "terraform", basic)
	first := l.begin()
	l.byHand("workspace", "new", "other")
	second := l.begin()
	first.applied("the first")
	l.byHand("workspace", "select", "default")
	t.Setenv("TF_WORKSPACE", "third")
	second.applied("the second")
	assert.Contains(t, l.read("terraform.tfstate"), "the first")
	assert.Contains(t, l.read("terraform.tfstate.d/other/terraform.tfstate"), "the second")
}

func TestARunKeepsTheBackendOfItsEnvironment(t *testing.T) {
	l := newLab(t, "terraform", "terraform {\nbackend \"http\" {}\n}")
	t.Setenv("TF_HTTP_ADDRESS", "http://127.0.0.1/prod")
	run := l.begin()
	t.Setenv("TF_HTTP_ADDRESS", "http://127.0.0.1/staging")
	process, err := run.pin().Invoke(terraform.Destroy).Job()
	require.NoError(t, err)
	assert.Equal(t, "http://127.0.0.1/prod", process.Env["TF_HTTP_ADDRESS"])
}

func TestTheDirectorysRecordServesOnlyTheSameSettings(t *testing.T) {
	l := newLab(t, "terraform", basic+localBackend)
	l.byHand("init", "-backend-config=path=a.tfstate", "-backend-config=workspace_dir=staging")
	l.write("windows.hcl", "\uFEFFpath = \"a.tfstate\"\r\nworkspace_dir = \"staging\"\r\n")
	assert.False(t, l.begin(l.path("windows.hcl")).pin().NeedsInit())
	assert.True(t, l.begin("path=a.tfstate").pin().NeedsInit())

	l.write("utf16.hcl", "\xff\xfep\x00a\x00t\x00h\x00")
	unreadable := l.begin("path=a.tfstate", "workspace_dir=staging", l.path("utf16.hcl"))
	require.True(t, unreadable.pin().NeedsInit())
	assert.Contains(t, unreadable.fail(terraform.Init, terraform.Invalid).Error.Msg, "utf16.hcl")
}

func TestABackendThatTheConfigurationNamesIsSetUpForEveryone(t *testing.T) {
	withBoth(t, basic+"terraform {\nbackend \"local\" { path = \"a.tfstate\" }\n}", func(l *lab) {
		l.begin().applied("made")
		assert.Equal(l, "made", l.byHand("output", "-raw", "s"))
		assert.False(l, l.pin().NeedsInit())
	})
}

func TestAnEditedBackendBlockMovesNothing(t *testing.T) {
	block := func(path string) string { return "terraform {\nbackend \"local\" { path = \"" + path + "\" }\n}" }
	withBoth(t, basic, func(l *lab) {
		l.write("backend.tf", block("a.tfstate"))
		run := l.begin("workspace_dir=w").applied("made")
		l.write("backend.tf", block("b.tfstate"))
		require.ErrorContains(l, run.pin().Invoke(terraform.Init).Prepare(), "changed after this run began")
		_, err := run.Pin("")
		require.ErrorContains(l, err, "Rivet does not move state")

		l.byHand("init")
		assert.Empty(l, l.begin("workspace_dir=w").initialised().outputs(), "the user's own init settles it")
		l.write("backend.tf", block("c.tfstate"))
		l.fail(terraform.Apply, terraform.NeedsInit)
		assert.Contains(l, l.fail(terraform.Init, terraform.Invalid).Error.Msg, "Rivet does not move state")
	})
}

func (l *lab) initialised() *lab {
	l.succeed(terraform.Init)
	return l
}

func TestProvidersAndModulesAreInstalledOnce(t *testing.T) {
	mirror, remote := t.TempDir(), t.TempDir()
	provider := fmt.Sprintf("rivet.test/acme/thing/1.0.0/%s_%s", runtime.GOOS, runtime.GOARCH)
	require.NoError(t, os.MkdirAll(filepath.Join(mirror, provider), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(mirror, provider, "terraform-provider-thing"), nil, 0o700))
	require.NoError(t, os.WriteFile(mirror+"/rc", fmt.Appendf(nil, "provider_installation {\nfilesystem_mirror { path = %q }\n}", mirror), 0o600))
	require.NoError(t, os.WriteFile(remote+"/main.tf", nil, 0o600))
	t.Setenv("TF_CLI_CONFIG_FILE", mirror+"/rc")

	withBoth(t, localBackend+`
terraform {
  required_providers { thing = { source = "rivet.test/acme/thing" } }
}
module "m" { source = "file://`+remote+`" }`, func(l *lab) {
		assert.Contains(l, string(l.begin("path=a").succeed(terraform.Init)), "Installing rivet.test/acme/thing")
		assert.False(l, l.begin("path=a").pin().NeedsInit())
		assert.Contains(l, string(l.begin("path=b").succeed(terraform.Init)), "Using previously-installed rivet.test/acme/thing")
		assert.FileExists(l, l.path(".terraform/providers/"+provider+"/terraform-provider-thing"))
		assert.Contains(l, l.read(".terraform/modules/modules.json"), `"Dir":".terraform/modules/m"`)
	})
}

func TestUnusedDataDirectoriesGo(t *testing.T) {
	l := newLab(t, "terraform", localBackend)
	prepared := func(setting string) string {
		pinned := l.begin(setting).pin()
		require.NoError(t, pinned.Invoke(terraform.Plan).Prepare())
		return l.path(pinned.OwnData)
	}
	old, recent := prepared("path=old"), prepared("path=recent")
	require.NoError(t, os.Chtimes(old, time.Time{}, time.Now().AddDate(0, -2, 0)))
	prepared("path=new")
	assert.NoDirExists(t, old)
	assert.DirExists(t, recent)
}

func TestPullState(t *testing.T) {
	withBoth(t, basic+localBackend, func(l *lab) {
		l.begin("path=a.tfstate").applied("pulled")
		require.NoError(l, os.RemoveAll(l.path(".terraform")))
		state, err := l.begin("path=a.tfstate").pin().PullState(l.Context(), runHere)
		require.NoError(l, err)
		assert.Contains(l, string(state), "pulled")
		_, err = l.pin().PullState(l.Context(), runHere)
		assert.ErrorContains(l, err, "initialization required")
	})
}
