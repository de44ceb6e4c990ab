package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rivet/rivet/internal/testing/forgetest"
)

// Each script's user has a Forge mirror that wants a token, and has only two of the modules that Bolt bundles.
func TestModuleScripts(t *testing.T) {
	mirror := forgetest.New(t,
		forgetest.Module{Name: "acme/lib", Version: "1.0.0"},
		forgetest.Module{Name: "acme/lib", Version: "2.0.0"},
		forgetest.Module{Name: "acme/app", Version: "1.2.0", Needs: map[string]string{"acme/lib": "1.x"}, Files: map[string]string{
			"tasks/greet.sh":   "#!/bin/sh\n. \"$PT__installdir/bash_task_helper/files/helper.sh\"\n",
			"tasks/greet.json": `{"description": "Says hello", "files": ["bash_task_helper/files/helper.sh"]}`,
		}},
		forgetest.Module{Name: "puppetlabs/bash_task_helper", Version: "2.1.1", Files: map[string]string{"files/helper.sh": "echo hello from the helper"}},
		forgetest.Module{Name: "puppetlabs/vault", Version: "0.4.0"})
	mirror.Suffer(forgetest.RequireToken("Bearer s3cret"))
	testscript.Run(t, testscript.Params{
		Dir: "testdata/module",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("FORGE_TOKEN", "Bearer s3cret")
			dir := filepath.Join(env.WorkDir, ".puppetlabs/etc/bolt")
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
			token := "    authorization_token: {_plugin: env_var, var: FORGE_TOKEN}\n"
			return os.WriteFile(filepath.Join(dir, "bolt-defaults.yaml"), []byte(mirror.Settings()+token), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "json": jsonHolds},
	})
}
