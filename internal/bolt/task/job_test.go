package task

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules/modulestest"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

func host(features ...string) *target.Target {
	return &target.Target{Name: "h", Transport: target.SSH, Features: features}
}

// run executes a task on this machine and returns what it printed.
func run(t *testing.T, task *Task, params data.Map) string {
	t.Helper()
	on := host()
	on.Options.Tmpdir = filepath.Join(t.TempDir(), "a b's")
	process, err := task.Job(Call{Params: params, Target: on})
	require.NoError(t, err)
	for _, file := range process.Files {
		modulestest.Write(t, process.WorkDir, files{file.Path: string(file.Content)})
		if file.Executable {
			require.NoError(t, os.Chmod(filepath.Join(process.WorkDir, file.Path), 0o700))
		}
	}
	command := exec.Command(process.Argv[0], process.Argv[1:]...)
	command.Env = os.Environ()
	for name, value := range job.Carrying(process.Env) {
		command.Env = append(command.Env, name+"="+value)
	}
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestInputMethods(t *testing.T) {
	const stdin = `{"_noop":true,"_task":"m::t","h":{"k":"<v>"},"n":2.0,"s":"a b","z":null}`
	env := map[string]string{"PT__noop": "true", "PT__task": "m::t", "PT_h": `{"k":"<v>"}`, "PT_n": "2.0", "PT_s": "a b", "PT_z": "null"}
	for metadata, want := range map[string]job.Job{
		`{}`:                              {Stdin: []byte(stdin), Env: env},
		`{"input_method": "environment"}`: {Env: env},
		`{"input_method": "environment", "implementations": [{"name": "t.sh", "input_method": "stdin"}]}`: {Stdin: []byte(stdin)},
	} {
		params := object(t, `{"s": "a b", "n": 2.0, "z": null, "h": {"k": "<v>"}}`)
		got, err := load(t, withMetadata(metadata)).Job(Call{Params: params, Noop: true, Target: host()})
		require.NoError(t, err)
		assert.Equal(t, string(want.Stdin), string(got.Stdin))
		assert.Equal(t, want.Env, got.Env)
		assert.Equal(t, []string{got.WorkDir + "/t.sh"}, got.Argv)
		assert.Len(t, params, 4)
	}
}

func TestImplementationChoice(t *testing.T) {
	task := load(t, files{"m/tasks/w.ps1": "", "m/tasks/a.rb": "", "m/tasks/s.sh": "", "m/tasks/d.py": "", "m/tasks/t.json": `{"implementations": [
		{"name": "w.ps1", "requirements": ["powershell"]}, {"name": "a.rb", "requirements": ["puppet-agent"]},
		{"name": "s.sh", "requirements": ["shell"]}, {"name": "d.py", "remote": true, "requirements": ["python"]}]}`})
	device := &target.Target{Name: "d", Transport: target.Remote, Features: []string{"python"}, Remote: data.Map{"token": "x", "port": nil}}
	proxy := host("python")
	proxy.Options.Interpreters = map[string][]string{".py": {"python3", "-u"}}

	for want, call := range map[string]Call{"a.rb": {Target: host("puppet-agent")}, "s.sh": {Target: host()}} {
		got, err := task.Job(call)
		require.NoError(t, err)
		assert.Equal(t, want, got.Files[0].Path)
	}
	got, err := task.Job(Call{Target: device, Host: proxy})
	require.NoError(t, err)
	assert.Equal(t, []string{"python3", "-u", got.WorkDir + "/d.py"}, got.Argv)
	assert.JSONEq(t, `{"name": "d", "token": "x"}`, got.Env["PT__target"])

	_, err = task.Job(Call{Target: device, Host: host()})
	assert.True(t, fault.Is(err, NoImplementation))
	assert.ErrorContains(t, err, "d.py needs python among the features of h")
}

func TestExtraFilesKeepTheirModulePaths(t *testing.T) {
	task := load(t, files{
		"m/tasks/t.json": `{"files": ["lib/files/", "lib/files/a"], "implementations": [{"name": "t.sh", "files": ["m/lib/c"]}]}`,
		"m/tasks/t.sh":   "#!/bin/sh\ncd \"$PT__installdir\" && find . -type f | LC_ALL=C sort",
		"m/lib/c":        "", "lib/files/a": "", "lib/files/sub/b": "", "lib/files/.dot": "", "lib/files/.git/x": "",
	})
	assert.Equal(t, "./lib/files/a\n./lib/files/sub/b\n./m/lib/c\n./m/tasks/t.sh\n", run(t, task, nil))

	require.NoError(t, os.RemoveAll(task.Module.Dir))
	again, err := task.Job(Call{Target: host()})
	require.NoError(t, err, "files are read once")
	assert.Len(t, again.Files, 4)
}

func TestScriptsSavedOnWindowsRun(t *testing.T) {
	task := load(t, files{
		"m/tasks/t.json":    `{"files": ["m/files/"]}`,
		"m/tasks/t.sh":      "\ufeff#!/bin/sh\r\ncd \"$PT__installdir\"\r\n. m/files/helper.sh\r\ncat m/files/data.txt\r\n",
		"m/files/helper.sh": "echo helped\r\n",
		"m/files/data.txt":  "kept\r\n",
	})
	assert.Equal(t, "helped\nkept\r\n", run(t, task, nil))
}

func TestATaskGetsTheRubyOfThePuppetCommand(t *testing.T) {
	bin := t.TempDir()
	modulestest.Write(t, bin, files{"puppet": "#!" + bin + "/ruby-of-puppet -w\n", "ruby-of-puppet": "#!/bin/sh\necho chosen, with $# argument\n"})
	for _, name := range []string{"puppet", "ruby-of-puppet"} {
		require.NoError(t, os.Chmod(filepath.Join(bin, name), 0o700))
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	assert.Equal(t, "chosen, with 1 argument\n", run(t, load(t, files{"m/tasks/t.rb": "#!" + agentRuby}), nil))
}

func TestARubyTaskGetsVariablesThatShWouldDrop(t *testing.T) {
	t.Setenv("node-size", "large")
	assert.Equal(t, "large\n", run(t, load(t, files{"m/tasks/t.rb": "puts ENV['node-size']"}), nil))
}

func TestRubyIsFoundWhereverItIs(t *testing.T) {
	for _, shebang := range []string{"#!" + agentRuby, "#!/usr/bin/env ruby", "#! /usr/bin/ruby -w", "# none"} {
		assert.Equal(t, "ruby\n", run(t, load(t, files{"m/tasks/t.rb": shebang + "\nputs RUBY_ENGINE"}), nil), shebang)
	}
}

func TestEnvironmentLimits(t *testing.T) {
	task := load(t, files{"m/tasks/t.sh": "#!/bin/sh\necho ${#PT_a}"})
	largest := strings.Repeat("x", job.MaxArgument-len("PT_a=\x00"))
	assert.Equal(t, "131066\n", run(t, task, data.Map{"a": largest}))

	many := data.Map{}
	for _, name := range strings.Fields("a b c d e f g h") {
		many[name] = largest
	}
	viaStdin := load(t, withMetadata(`{"input_method": "stdin"}`))
	for _, params := range []data.Map{{"a": largest + "x"}, {"a": "x\x00"}, many} {
		_, err := task.Job(Call{Params: params, Target: host()})
		assert.ErrorContains(t, err, `"input_method": "stdin"`)
		_, err = viaStdin.Job(Call{Params: params, Target: host()})
		assert.NoError(t, err)
	}
}
