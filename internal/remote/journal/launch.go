package journal

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// checkLaunchable refuses what a shell would silently alter.
func checkLaunchable(work job.Job) error {
	refuse := func(format string, args ...any) error {
		return fault.New(fault.TaskFile, format, args...).WithCode(fault.CodeExec)
	}
	texts := append([]string{work.Script, work.Dir, work.WorkDir, string(work.Stdin)}, work.Argv...)
	for name, value := range work.Env {
		if !variableName.MatchString(name) {
			return refuse("%q cannot be an environment variable. Use letters, digits and underscores.", name)
		}
		texts = append(texts, value)
	}
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "\x00") }) {
		return refuse("A command, argument or environment variable holds a NUL byte, which no process can receive. Remove it.")
	}
	if strings.Contains(work.WorkDir, "\n") {
		return refuse("tmpdir or script-dir holds a line break. Remove it.")
	}
	return nil
}

func (r *remote) launch(ctx context.Context, op Operation, claim string) error {
	_, err := r.Do(ctx, "rv_launch "+shellquote.Word(runnerScript(op, r.Escalated, claim)))
	return err
}

// runnerScript is what the detached shell runs. It holds the job's secrets, and exists only in
// pipes and memory.
func runnerScript(op Operation, escalated bool, claim string) string {
	work := op.Job
	var script strings.Builder
	fmt.Fprintf(&script, "rv_input() { printf %%s %s; }\nrv_job() {\n", shellquote.Word(string(work.Stdin)))

	// As with ssh, a command is written for the login shell. Under sudo or locally it gets sh.
	if op.Host.Transport == target.SSH && !escalated {
		script.WriteString("rv_shell=${SHELL:-/bin/sh}\n")
	} else {
		script.WriteString("rv_shell=/bin/sh\n")
	}
	if work.Dir != "" {
		script.WriteString(shellquote.Join("cd", work.Dir) + " || exit\n")
	}
	if len(work.Cached) > 0 {
		script.WriteString("export " + job.CacheVariable + "=\"$rv_home/cache\"\n")
	}
	for _, name := range slices.Sorted(maps.Keys(work.Env)) {
		script.WriteString("export " + name + "=" + shellquote.Word(work.Env[name]) + "\n")
	}

	command := "exec " + shellquote.Join(work.Argv...)
	if len(work.Argv) == 0 {
		command = `exec "$rv_shell" -c ` + shellquote.Word(work.Script)
	}
	if op.Terminal && op.Host.Options.TTY {
		script.WriteString(withTerminal(command, len(work.Stdin) > 0))
	}
	script.WriteString(command + "\n}\n")

	removed := work.WorkDir
	if cleanup := op.Host.Options.Cleanup; cleanup != nil && !*cleanup {
		removed = ""
	}
	script.WriteString(shellquote.Join("rv_run", newToken(), removed, claim))
	return script.String()
}

// withTerminal borrows a terminal from util-linux's script where the target has it, since the
// connection's own terminal would end with the connection.
func withTerminal(command string, hasInput bool) string {
	if hasInput {
		command += " <&3"
	}
	return fmt.Sprintf("if script -V >/dev/null 2>&1; then\n"+
		"export rv_shell SHELL=\"$rv_shell\"\nexec script -qec %s /dev/null 3<&0 </dev/null\nfi\n", shellquote.Word(command))
}
