package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/itchyny/gojq"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/testing/rig"
)

func TestMain(m *testing.M) {
	run := func() {
		noBackground := func(*site.Site, record.Run) error { return errors.New("a script's Temporal ends with its command") }
		os.Exit(execute(context.Background(), os.Args[1:], newConsole(), clients{dial: rig.NewTemporal().Dial, background: noBackground, notifyInBackground: client.NotifyInBackground}))
	}
	testscript.Main(withoutSettings{m}, map[string]func(){"starter": run, "bolt": run})
}

// withoutSettings keeps the commands that tests run in this process from a developer's own store and home.
type withoutSettings struct{ *testing.M }

func (m withoutSettings) Run() int {
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if family, _, _ := strings.Cut(name, "_"); family == "RIVET" || family == "BOLT" || family == "TEMPORAL" {
			_ = os.Unsetenv(name)
		}
	}
	home, err := os.MkdirTemp("", "rivet-home") // The local transport's journal is there.
	if err != nil || os.Setenv("HOME", home) != nil {
		return 1
	}
	defer os.RemoveAll(home)
	return m.M.Run()
}

// Each script has the project "demo", whose targets a, b and c are on this machine. Each `starter`
// is a process with a Temporal of its own, so only the store carries over.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return errors.Join(
				os.WriteFile(env.WorkDir+"/bolt-project.yaml", []byte("name: demo\n"), 0o644),
				os.WriteFile(env.WorkDir+"/inventory.yaml", []byte("config: {transport: local}\ntargets: [a, b, c]\n"), 0o644))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "json": jsonHolds},
	})
}

// exits STATUS PROGRAM ARGUMENT... runs a program that must end with the status.
func exits(script *testscript.TestScript, negated bool, arguments []string) {
	err, status := script.Exec(arguments[1], arguments[2:]...), 0
	if ended := interface{ ExitCode() int }(nil); errors.As(err, &ended) {
		status = ended.ExitCode()
	} else {
		script.Check(err)
	}
	if negated || fmt.Sprint(status) != arguments[0] {
		script.Fatalf("it exited with %d", status)
	}
}

// json FILTER... requires the last stdout to be one JSON value, of which each jq filter is true.
func jsonHolds(script *testscript.TestScript, negated bool, filters []string) {
	var value any
	script.Check(json.Unmarshal([]byte(script.ReadFile("stdout")), &value))
	for _, filter := range filters {
		query, err := gojq.Parse(filter)
		script.Check(err)
		if answer, _ := query.Run(value).Next(); negated || answer != true {
			script.Fatalf("%s is %v", filter, answer)
		}
	}
}
