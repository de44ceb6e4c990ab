package journal_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func script(host *target.Target, content string, arguments ...string) journal.Operation {
	op, dir := operation(host, ""), job.NewWorkDir(host.Options)
	op.Terminal = true
	op.Job = job.Job{
		Argv: append([]string{dir + "/run"}, arguments...), WorkDir: dir,
		Files: []job.File{{Path: "run", Executable: true, Content: []byte(content)}},
	}
	return op
}

func TestNoLoginShellReadsArguments(t *testing.T) {
	t.Parallel()
	arguments := []string{`C:\dir\`, "(echo run) #", "hello!world"}
	for _, shell := range []string{"fish", "tcsh"} {
		prepare(t, "useradd -m -p '*' -s /usr/bin/"+shell+" "+shell+" && echo '"+shell+" ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/"+shell)
		for runAs, wantShell := range map[string]string{"": "/usr/bin/" + shell, "root": "/bin/sh"} {
			host := ssh("h1", shell)
			host.Options.TTY, host.Options.RunAs = true, runAs
			result := finish(t, script(host, "#!/bin/sh\ntest -t 1 && printf '[%s]' \"$SHELL\" \"$@\"", arguments...))
			require.Nil(t, result.Failure)
			assert.Equal(t, "["+wantShell+"]["+strings.Join(arguments, "][")+"]", string(result.Stdout))
		}
	}
}

func TestAScriptWithoutAShebangRunsInALoginBash(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		runAs, want string
		tty         bool
	}{{"", "bash $(x)", false}, {"", "bash $(x)", true}, {"deploy", " $(x)", false}} {
		host := ssh("h1", "root")
		host.Options.RunAs, host.Options.TTY = c.runAs, c.tty
		assert.Equal(t, c.want, string(finish(t, script(host, `printf %s "${BASH_VERSION:+bash} $1"`, "$(x)")).Stdout))
	}
}

func TestALongCommandRunsAndALongArgumentIsRefused(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 200_000)
	for _, tty := range []bool{false, true} {
		host := ssh("h1", "root")
		host.Options.TTY = tty
		op := operation(host, "v="+long+"; printf %s ${#v}; cat")
		op.Terminal, op.Job.Stdin = true, []byte(" in")
		assert.Equal(t, "200000 in", string(finish(t, op).Stdout))
		assert.Empty(t, labtest.Run(t, "h1", "find /root/.rivet-state -name '"+op.ID+".*'"))
		assert.Equal(t, "2", string(finish(t, script(host, "#!/bin/sh\nprintf $#", long[:100_000], long[:100_000])).Stdout))
	}
	result := finish(t, script(ssh("h1", "root"), "#!/bin/sh", "short", long))
	require.NotNil(t, result.Failure)
	assert.Contains(t, result.Failure.Msg, "Argument 2 is over 128 KiB")
	assert.False(t, result.Started)
}

func TestALocalJobGetsTheWholeEnvironment(t *testing.T) {
	t.Setenv("TF_VAR_node-size", "it's large")
	direct := []string{"printenv", "TF_VAR_node-size"}
	for _, argv := range [][]string{direct, job.Launcher(`rv_exec "$@"`, "test", direct...)} {
		op := operation(&target.Target{Name: "localhost", Transport: target.Local}, "")
		op.Home, op.Job.Argv = t.TempDir(), argv
		assert.Equal(t, "it's large\n", string(finish(t, op).Stdout))
	}
}

func TestALoginThatIsTurnedAwayGivesTheHostsWords(t *testing.T) {
	t.Parallel()
	prepare(t, `printf '#!/bin/sh\necho Log in as another user.\nexit 142\n' >/usr/local/bin/notice && chmod +x /usr/local/bin/notice
		useradd -m -p '*' -s /usr/local/bin/notice turned`)
	for _, runAs := range []string{"", "root"} {
		op := operation(ssh("h1", "turned"), "true")
		op.RunAs = runAs
		failure := finish(t, op).Failure
		require.NotNil(t, failure)
		assert.Equal(t, fault.Connect, failure.Kind)
		assert.Contains(t, failure.Msg, "Log in as another user.")
		assert.NotContains(t, failure.Msg, "sudo")
	}
}

func TestAJobThatCannotBeDetachedNeverStarts(t *testing.T) {
	t.Parallel()
	prepare(t, `useradd -m -p '*' -s /bin/bash tied && cd ~tied && mkdir bin && sed -i '1i PATH=~/bin:$PATH' .bashrc && ln -s /bin/false bin/setsid`)
	result := finish(t, operation(ssh("h1", "tied"), "true"))
	require.NotNil(t, result.Failure)
	assert.Contains(t, result.Failure.Msg, "no process could be started")
	assert.False(t, result.Started)
}

func TestARunnerThatIsKilledIsMissedThoughItWakesNobody(t *testing.T) {
	t.Parallel()
	result := finish(t, onceStarted(operation(ssh("h1", "root"), "kill -9 0"), func() {}))
	require.NotNil(t, result.Failure)
	assert.Equal(t, fault.OutcomeUnknown, result.Failure.Kind)
}
