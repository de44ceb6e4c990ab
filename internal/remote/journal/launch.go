package journal

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/remote/transport"
)

// checkLaunchable refuses what a shell would silently alter.
func checkLaunchable(work job.Job) error {
	refuse := func(format string, args ...any) error {
		return fault.New(fault.TaskFile, format, args...).WithCode(fault.CodeExec)
	}
	texts := append([]string{work.Script, work.Dir, work.WorkDir, string(work.Stdin)}, work.Argv...)
	for name, value := range work.Env {
		if !shellquote.IsName(name) {
			return refuse("%q cannot be an environment variable. Use letters, digits and underscores.", name)
		}
		if len(name)+len("=")+len(value) >= job.MaxArgument {
			return refuse("The environment variable %s is over %d KiB, which no process can receive. Put it in a file.", name, job.MaxArgument>>10)
		}
		texts = append(texts, value)
	}
	if i := slices.IndexFunc(work.Argv, tooLong); i >= 0 {
		return refuse("Argument %d is over %d KiB, which no process can receive. Put it in a file.", i, job.MaxArgument>>10)
	}
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "\x00") }) {
		return refuse("A command, argument or environment variable holds a NUL byte, which no process can receive. Remove it.")
	}
	if strings.Contains(work.WorkDir, "\n") {
		return refuse("tmpdir or script-dir holds a line break. Remove it.")
	}
	return nil
}

func tooLong(argument string) bool { return len(argument) >= job.MaxArgument }

func (r *remote) launch(ctx context.Context, op Operation, claim string) error {
	var exports string
	if op.MayHandOver && r.name != "" {
		exports = `"export RIVET_SHELL=$$-` + r.name + ` RIVET_JOURNAL=\"\$rv_op\"; "`
	}
	_, err := r.Do(ctx, "rv_launch "+exports+shellquote.Word(runnerScript(op, r.Login, r.Escalated, claim)))
	return err
}

// runnerScript is what the detached shell runs. It holds the job's secrets, and exists only in
// pipes and memory.
func runnerScript(op Operation, login transport.Login, escalated bool, claim string) string {
	work := op.Job
	var script strings.Builder
	feed := "" // Without input, the job has the pipe of this script, which is at its end.
	if len(work.Stdin) > 0 {
		feed = "printf %s " + shellquote.Word(string(work.Stdin)) + " | "
	}
	script.WriteString("rv_fed() { " + feed + "(rv_begin); }\nrv_job() {\n")

	// As with ssh, a command is written for the login shell. Under sudo or locally it gets sh.
	if login.AtHome && !escalated {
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
	var command string
	env := work.Env
	switch {
	case len(work.Argv) == 0 && tooLong(work.Script):
		script.WriteString(shellquote.Join("rv_long", "code", work.Script) + "\n")
		command = `exec "$rv_shell" "$rv_op.code"`
	case len(work.Argv) == 0 && op.Host.Options.ShellCommand != "":
		command = "exec " + op.Host.Options.ShellCommand + " " + shellquote.Word(work.Script)
	case len(work.Argv) == 0:
		command = `exec "$rv_shell" -c ` + shellquote.Word(work.Script)
	case op.Host.Transport == target.Local && !escalated:
		env = job.Carrying(work.Env)
		command = job.ExecFunction + "rv_exec " + shellquote.Join(work.Argv...)
	case lacksShebang(work):
		// These two run such a file themselves, where other shells hand it to sh.
		command = "set -- " + shellquote.Join(work.Argv...) +
			`; case $rv_shell in */bash | */ksh) set -- "$rv_shell" "$@" ;; esac; exec "$@"`
	default:
		command = "exec " + shellquote.Join(work.Argv...)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		script.WriteString("export " + name + "=" + shellquote.Word(env[name]) + "\n")
	}
	if op.Terminal && op.Host.Options.TTY {
		script.WriteString(withTerminal(command, len(work.Stdin) > 0))
	}
	script.WriteString(command + "\n}\n")

	removed := work.WorkDir
	if cleanup := op.Host.Options.Cleanup; cleanup != nil && !*cleanup {
		removed = ""
	}
	const spoolBlocks = job.MaxOutput/512 + 1 // Enough to see that it was cut.
	script.WriteString(shellquote.Join("rv_run", newToken(), removed, claim, strconv.Itoa(spoolBlocks)))
	return script.String()
}

// lacksShebang reports whether the job runs a text file of its own that names no interpreter.
func lacksShebang(work job.Job) bool {
	return slices.ContainsFunc(work.Files, func(file job.File) bool {
		return path.Join(work.WorkDir, file.Path) == work.Argv[0] && file.Open == nil &&
			!bytes.HasPrefix(file.Content, []byte("#!")) && bytes.IndexByte(file.Content[:min(len(file.Content), 80)], 0) < 0
	})
}

// withTerminal borrows a terminal from util-linux's script where the target has it, since the
// connection's own terminal would end with the connection. It gives its command to $SHELL, which
// must be sh, as other shells read quotes differently.
func withTerminal(command string, hasInput bool) string {
	if hasInput {
		command += " <&3"
	}
	command = "SHELL=$rv_shell\n" + command
	prepare := ""
	if tooLong(command) {
		prepare, command = shellquote.Join("rv_long", "tty", command)+"\n", `. "$rv_op.tty"`
	}
	return fmt.Sprintf("if script -V >/dev/null 2>&1; then\n%sexport rv_shell rv_op SHELL=/bin/sh\n"+
		"exec script -qec %s /dev/null 3<&0 </dev/null\nfi\n", prepare, shellquote.Word(command))
}
