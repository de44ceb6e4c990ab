// Package adhoc_test runs commands, scripts, tasks and file copies on real hosts, and controls such runs.
package adhoc_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// h3 is for the test that reboots it.
func TestMain(m *testing.M) { harness.Main(m, 3, 0) }

const twoHosts = "targets: [h1, h2]\n"

func TestCommands(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{"inventory.yaml": twoHosts, "saved": "\uFEFFecho one\r\necho two\r\n"})
	value := func(arguments ...string) map[string]any {
		return project.Run(append([]string{"command", "run", "-t", "h1"}, arguments...)...).Item("h1").Value
	}
	assert.Equal(t, map[string]any{"stdout": "b c\n", "stderr": "err\n", "merged_output": "b c\nerr\n", "exit_code": 0.0},
		value("echo $A; cat; echo err >&2", "--env-var", "A=b c"))
	assert.Equal(t, "root\n/root\n", value("id -un; pwd", "-u", "deploy", "--run-as", "root")["stdout"])
	assert.Equal(t, "one\ntwo\n", value("@saved")["stdout"])
	assert.Equal(t, "a\uFFFDb", value(`printf 'a\377b'`)["stdout"])
	assert.EqualValues(t, 137, value("kill -KILL $$")["exit_code"])
	assert.Equal(t, true, value("head -c 17000000 /dev/zero | tr '\\0' x")["_truncated"])

	failed := project.Run("command", "run", "test $(hostname) = h1", "-t", "all").Expect("failed")
	assert.Equal(t, map[string]string{"h1": "success", "h2": "failure"}, failed.Statuses())
	assert.Equal(t, fault.CodeCommand, failed.Item("h2").Problem().Code)
	assert.Equal(t, map[string]string{"h2": "success"}, project.Run("command", "run", "true", "--rerun", "failure").Statuses())

	empty := project.Run("command", "run", "true", "--rerun", "failure").Expect("completed")
	assert.Empty(t, empty.Items)
	assert.Contains(t, empty.Stderr, "No targets")
}

func TestPeopleSeeIdenticalResultsOnce(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{"inventory.yaml": twoHosts})
	shown := project.Starter("command", "run", "echo same", "-t", "all,h1:2222,h2:2223", "--retries", "0").Stdout
	assert.Contains(t, shown, "Succeeded on 2 targets: h1, h2\n  same\n")
	assert.Contains(t, shown, "Failed on 2 targets: h1:2222, h2:2223\n")
	assert.Contains(t, shown, "2 succeeded, 2 failed, 0 skipped")

	assert.Contains(t, project.Starter("command", "run", "true", "-t", "h1", "--verbose", "--no-color").Stdout, `"exit_code": 0`)
	refused := project.Starter("task", "run", "absent", "-t", "h1")
	assert.Empty(t, refused.Stdout)
	assert.Contains(t, refused.Stderr, `Error: Could not find a task named "absent"`)
}

func TestScripts(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": twoHosts, "my script": "#!/bin/sh\r\nprintf '[%s]' \"$@\"\r\n", "modules/m/files/s.sh": "echo from a module\n",
	})
	assert.Equal(t, "[a b][$HOME][][-x]", project.Run("script", "run", "my script", "-t", "h1", "--", "a b", "$HOME", "", "-x").Item("h1").Value["stdout"])
	assert.Equal(t, "from a module\n", project.Run("script", "run", "m/s.sh", "-t", "h1").Item("h1").Value["stdout"])
	for _, missing := range []string{"./nope.sh", "m/nope.sh"} {
		assert.Equal(t, fault.File, project.Run("script", "run", missing, "-t", "h1").Expect("failed").Error.Kind)
	}
}

func TestTasks(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": twoHosts + "groups: [{name: devices, targets: [{name: switch, config: {transport: remote, remote: {run-on: h2, port: 8}}}]}]\n",
		"tasks/echo.sh":  "#!/bin/sh\nprintf '{\"in\": %s, \"env\": \"%s\", \"file\": \"%s\", \"_sensitive\": 1}' \"$(cat)\" \"$PT_n\" \"$(cat \"$PT__installdir/demo/files/f\")\"\n",
		"tasks/echo.json": `{"description": "Echoes.", "files": ["demo/files/f"], "supports_noop": true,
			"parameters": {"n": {"type": "Integer[1,5]"}, "s": {"type": "String", "default": "x"}}}`,
		"files/f":          "shipped",
		"tasks/broken.sh":  "#!/bin/sh\necho '{\"_error\": {\"msg\": \"it broke\", \"kind\": \"demo/broke\"}}'\n",
		"tasks/probe.sh":   "#!/bin/sh\necho \"$(hostname) $PT__target\"\n",
		"tasks/probe.json": `{"remote": true}`,
	})
	value := project.Run("task", "run", "demo::echo", "n=2", "s=7", "-t", "h1", "--noop").Expect("completed").Item("h1").Value
	assert.Subset(t, value["in"], map[string]any{"n": 2.0, "s": "7", "_noop": true, "_task": "demo::echo"})
	assert.Subset(t, value, map[string]any{"env": "2", "file": "shipped", "_sensitive": "Sensitive [value redacted]"})

	assert.EqualValues(t, "demo/broke", project.Run("task", "run", "demo::broken", "-t", "h1").Item("h1").Problem().Kind)
	remote := project.Run("task", "run", "demo::probe", "-t", "switch,h1")
	assert.Regexp(t, `^h2 .*"port":8`, remote.Item("switch").Value["_output"])
	assert.EqualValues(t, "bolt/no-implementation", remote.Item("h1").Problem().Kind)

	for arguments, kind := range map[string]fault.Kind{
		"demo::echo n=9": "bolt/pal-error", "demo::echo --params {\"n\":1,\"z\":1}": "bolt/pal-error", "demo::broken --noop": "bolt/pal-error",
		"puppet_conf": "bolt/unknown-task", "package": "bolt/pal-error", "demo::echo --params {": fault.Usage, "demo::echo n": fault.Usage,
	} {
		refused := project.Run(append([]string{"task", "run", "-t", "h1"}, strings.Fields(arguments)...)...).Expect("failed")
		assert.Equal(t, kind, refused.Error.Kind, arguments)
		assert.Empty(t, refused.Items, arguments)
	}
	assert.Regexp(t, `demo::echo +Echoes\.`, project.Starter("task", "show").Stdout)
	assert.Contains(t, project.Starter("task", "show", "demo::echo").Stdout, "s  String, default x")
}

func TestFilesGoThereAndBack(t *testing.T) {
	t.Parallel()
	binary := make([]byte, 5<<20)
	_, _ = rand.Read(binary)
	files := harness.Files{"tree/big": string(binary), "tree/it's $(here)/run": "#!/bin/sh\necho ran\n", "tree/empty": ""}
	project, there := harness.NewProject(t, files), "/srv/"+rand.Text()+" x"
	project.Write("inventory.yaml", twoHosts)

	uploaded := project.Run("file", "upload", "tree", there, "-t", "h1", "-u", "deploy", "--run-as", "root").Expect("completed")
	assert.Equal(t, "Uploaded 'tree' to 'h1:"+there+"'", uploaded.Item("h1").Value["_output"])
	assert.Equal(t, "ran", labtest.Run(t, "h1", "'"+there+"'/it*/run"))

	downloaded := project.Run("file", "download", there, "back", "-t", "ssh://h1:22,h2").Expect("failed")
	assert.Equal(t, fault.CodeDownload, downloaded.Item("h2").Problem().Code)
	back := "back/ssh%3A%2F%2Fh1%3A22" + strings.TrimPrefix(there, "/srv")
	assert.Equal(t, project.Dir+"/"+back, downloaded.Item("ssh://h1:22").Value["path"])
	for path, content := range files {
		assert.FileExists(t, project.Dir+"/"+back+strings.TrimPrefix(path, "tree"))
		assert.True(t, content == project.Read(back+strings.TrimPrefix(path, "tree")), path)
	}
	labtest.Run(t, "h1", "mkdir /srv/tight && mount -t tmpfs -o size=64k none /srv/tight && echo old >/srv/tight/big")
	assert.Equal(t, fault.CodeMove, project.Run("file", "upload", "tree/big", "/srv/tight/big", "-t", "h1").Item("h1").Problem().Code)
	assert.Equal(t, "big\nold", labtest.Run(t, "h1", "ls -A /srv/tight; head -c 9 /srv/tight/big"))
	assert.Equal(t, fault.CodeMove, project.Run("file", "upload", "tree/empty", "/no/such/dir", "-t", "h1").Item("h1").Problem().Code)
	assert.Equal(t, fault.File, project.Run("file", "upload", "./absent", "/tmp/x", "-t", "h1").Error.Kind)
}

func TestBadUsageHasTheSameShape(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{"inventory.yaml": twoHosts})
	for arguments, says := range map[string]string{
		"command run true":                      "--targets",
		"command run -t h1":                     "COMMAND is missing",
		"command run true -t h1 --bogus":        "--bogus",
		"command run true -t h1 --batch-size x": "10",
		"command run true -t h1 --run-id ../x":  "run ID",
		"command run true -t zz*":               "zz*",
	} {
		run := project.Run(strings.Fields(arguments)...).Expect("failed")
		assert.Equal(t, 1, run.Exit)
		assert.Contains(t, run.Error.Msg, says)
	}
	assert.Equal(t, 1, project.Starter("run", "lst").Exit)

	project.Write("inventory.yaml", "targets:\n  - uri: h1\n    config: {ssh: {port: twenty}}\n")
	assert.Contains(t, project.Run("command", "run", "true", "-t", "all", "--detach").Expect("failed").Error.Msg, "inventory.yaml:3")
}

func TestTheInventoryIsShownAndCompleted(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{"inventory.yaml": "groups: [{name: web, targets: [web1, {uri: web2, vars: {n: 1}}]}]\n"})
	var shown struct {
		Count   int
		Targets []struct{ Name string }
	}
	project.Starter("inventory", "show", "-t", "web*,ssh://me:secret@extra", "--detail", "--format", "json").Decode(&shown)
	assert.Equal(t, 3, shown.Count)
	assert.Equal(t, "ssh://me@extra", shown.Targets[2].Name)
	assert.Contains(t, project.Starter("__complete", "apply-prep", "-t", "web1,we").Stdout, "web1,web\nweb1,web1\nweb1,web2\n")
	assert.NoDirExists(t, project.Dir+"/.rivet", "looking leaves nothing behind")
}
