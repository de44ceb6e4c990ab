package terraform_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/terraform"
)

func TestResolve(t *testing.T) {
	base := t.TempDir()
	t.Setenv("HOME", base)
	t.Setenv("PATH", base)
	require.NoError(t, os.Mkdir(base+"/tf", 0o700))
	require.NoError(t, os.WriteFile(base+"/v", nil, 0o600))
	_, err := terraform.Config{}.Resolve(base)
	require.ErrorContains(t, err, "Neither terraform nor tofu")
	require.NoError(t, os.WriteFile(base+"/tofu", nil, 0o700))

	const plain = `a.web["x y"]`
	got, err := terraform.Config{
		Dir: "tf", State: "s", StateOut: "~/o", VarFiles: []string{"../v"}, BackendConfig: []string{"k=v", "~/v"},
		Targets: []string{plain, `'a.web["x y"]'`, `"a.web[\"x y\"]"`, `a.web\[\"x\ y\"\]`, `a.web['"x y"']`, `a.web["it's \"q\""]`},
	}.Resolve(base)
	require.NoError(t, err)
	assert.Equal(t, terraform.Config{
		Binary: base + "/tofu", Dir: base + "/tf", State: base + "/tf/s", StateOut: base + "/o",
		VarFiles: []string{base + "/v"}, BackendConfig: []string{"k=v", base + "/v"},
		Targets: []string{plain, plain, plain, plain, plain, `a.web["it's \"q\""]`},
	}, got)

	for want, config := range map[string]terraform.Config{
		"nope' does not exist":       {Dir: "nope"},
		"is a file":                  {Dir: "v"},
		"variable file":              {VarFiles: []string{"nope"}},
		"backend configuration file": {BackendConfig: []string{"nope"}},
		"Cannot run 'nope'":          {Binary: "nope"},
		"target is empty":            {Targets: []string{"''"}},
		"cannot name a workspace":    {Workspace: "../x"},
		"no valid name":              {Vars: []terraform.Var{{Name: "a b"}}},
		"is not text":                {Vars: []terraform.Var{{Name: "a", Value: "\x00"}}},
	} {
		_, err := config.Resolve(base)
		require.ErrorContains(t, err, want)
		assert.True(t, fault.Is(err, terraform.KindValidation), want)
	}
}

func TestStateKey(t *testing.T) {
	l := newLab(t, "terraform", basic)
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(l.Dir, link))
	for _, same := range []terraform.Config{
		{Dir: link}, {Dir: l.Dir, Workspace: "default"},
		{Dir: t.TempDir(), State: link + "/terraform.tfstate"},
		{Dir: l.Dir, State: l.path("old"), StateOut: l.path("terraform.tfstate")},
	} {
		assert.Equal(t, l.pin().StateKey, keyOf(l, same), same)
	}
	assert.NotEqual(t, l.pin().StateKey, keyOf(l, terraform.Config{Dir: l.Dir, State: l.path("other")}))
	l.write(".terraform/environment", "staging")
	assert.Equal(t, l.pin().StateKey, keyOf(l, terraform.Config{Dir: link, Workspace: "staging"}))

	key := func(file, source string, overrides ...string) string {
		l := newLab(t, "terraform", basic)
		l.write(file, source)
		l.BackendConfig = overrides
		return l.pin().StateKey
	}
	const bucket = "terraform {\nbackend \"s3\" {\nbucket = \"b\"\nkey = \"k\"\n}\n}\n"
	want := key("b.tf", bucket)
	assert.Equal(t, want, key("b.tf", "\uFEFF# Saved on Windows\r\n"+strings.ReplaceAll(bucket, "\n", "\r\n"), "secret_key=s"))
	assert.Equal(t, want, key("b.tf.json", `{"terraform": {"backend": {"s3": {"bucket": "b"}}}}`, "key=k"))
	assert.NotEqual(t, want, key("b.tf", bucket, "key=other"))
	const cloud = "terraform {\ncloud {\norganization = \"o\"\nworkspaces { name = \"one\" }\n}\n}\n"
	assert.Equal(t, key("b.tf", cloud), key("b.tf", cloud))
	assert.NotEqual(t, key("b.tf", cloud), key("b.tf", strings.ReplaceAll(cloud, "one", "two")))
}
