package journal_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// h1 serves the tests that leave it alone, in parallel. h2 is for outages.
func TestMain(m *testing.M) { labtest.Main(m, labtest.Options{Hosts: 2}) }

var prepared sync.Map

// prepare changes h1 once, however often the tests are repeated. Only one useradd can run at a time.
func prepare(t *testing.T, script string) {
	t.Helper()
	if _, done := prepared.LoadOrStore(script, true); !done {
		labtest.Run(t, "h1", "exec 9>/run/prepare && flock 9 && set -e\n"+script)
	}
}

type ledger struct {
	once  sync.Once
	claim journal.Claim
}

func (l *ledger) Confirm(_ context.Context, token string) (journal.Claim, error) {
	l.once.Do(func() { l.claim = journal.Claim{Token: token, At: time.Now()} })
	return l.claim, nil
}

func ssh(host, user string) *target.Target {
	labtest.Need()
	return &target.Target{Name: host, Transport: target.SSH, Options: target.Options{Host: host, User: user}}
}

func operation(host *target.Target, script string) journal.Operation {
	return journal.Operation{ID: "test-" + rand.Text(), Host: host, Job: job.Job{Script: script}, Ledger: &ledger{}}
}

// attempt runs an operation as a new worker would.
func attempt(ctx context.Context, op journal.Operation) (result journal.Result, err error) {
	pool := transport.NewPool(transport.Config{})
	defer pool.Close()
	op.Keep = func(kept journal.Result) error {
		result = kept
		return nil
	}
	err = (&journal.Runner{Pool: pool, ReconnectFor: 20 * time.Second}).Run(ctx, op)
	return result, err
}

func finish(t *testing.T, op journal.Operation) journal.Result {
	t.Helper()
	result, err := attempt(t.Context(), op)
	require.NoError(t, err)
	return result
}

// onceStarted calls then when the job has printed something.
func onceStarted(op journal.Operation, then func()) journal.Operation {
	once := sync.OnceFunc(then)
	op.Output = func(journal.Stream, int, []byte) { once() }
	return op
}

// abandon starts an operation and leaves it, as a worker that dies does.
func abandon(t *testing.T, op journal.Operation) {
	t.Helper()
	ctx, die := context.WithCancel(t.Context())
	defer die()
	_, err := attempt(ctx, onceStarted(op, die))
	require.ErrorIs(t, err, context.Canceled)
}

// gated is a change that waits for its gate to be opened, then appends a line.
func gated(host *target.Target) (op journal.Operation, gate, lines string) {
	base := "/var/tmp/" + rand.Text()
	return operation(host, fmt.Sprintf("echo begun; until [ -e %s.gate ]; do sleep 0.1; done; echo x >>%[1]s; echo done; exit 3", base)),
		"touch " + base + ".gate", "cat " + base + " 2>/dev/null | wc -l"
}

func TestEveryWayInCarriesAJobWhole(t *testing.T) {
	t.Parallel()
	prepare(t, `useradd -m -s /bin/sh asked && echo 'asked:pa ss$word' | chpasswd && echo 'asked ALL=(ALL) ALL' >/etc/sudoers.d/asked
		useradd -m -p '*' seated && printf 'Defaults:seated requiretty\nseated ALL=(ALL) NOPASSWD: ALL\n' >/etc/sudoers.d/seated
		useradd -m -p '*' -s /bin/bash noisy && sed -i '1i echo welcome; echo beware >&2' ~noisy/.bashrc`)
	binary := make([]byte, 300_000)
	_, _ = rand.Read(binary)
	const awkward = "it's \"$(x)\" `y` \\ \n\x1b[0m é"

	for name, way := range map[string]struct {
		login, user string
		adjust      func(*target.Target)
	}{
		"plain":          {"root", "root", func(*target.Target) {}},
		"noisy login":    {"noisy", "noisy", func(*target.Target) {}},
		"sudo":           {"deploy", "root", func(h *target.Target) { h.Options.RunAs = "root" }},
		"without a home": {"root", "nobody", func(h *target.Target) { h.Options.RunAs = "nobody" }},
		"sudo password":  {"asked", "root", func(h *target.Target) { h.Options.RunAs, h.Options.SudoPassword = "root", "pa ss$word" }},
		"requiretty":     {"seated", "root", func(h *target.Target) { h.Options.RunAs, h.Options.TTY = "root", true }},
		"tty and password": {"asked", "root", func(h *target.Target) {
			h.Options.RunAs, h.Options.SudoPassword, h.Options.TTY = "root", "pa ss$word", true
		}},
		"run-as-command": {"root", "deploy", func(h *target.Target) {
			h.Options.RunAs, h.Options.RunAsCommand = "deploy", []string{"sudo", "-nu"}
		}},
		"native ssh": {"deploy", "root", func(h *target.Target) { h.Options.RunAs, h.Options.NativeSSH = "root", true }},
		"local":      {"", "root", func(h *target.Target) { h.Transport = target.Local }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := ssh("h1", way.login)
			way.adjust(host)
			op := operation(host, "")
			if host.Transport == target.Local {
				op.Home = t.TempDir()
			}
			dir := job.NewWorkDir(host.Options)
			op.Job = job.Job{
				Argv: []string{dir + "/a b/run", awkward}, Env: map[string]string{"V": awkward}, Stdin: []byte(awkward), WorkDir: dir,
				Cached: []job.File{{Path: rand.Text(), Content: binary}},
			}
			op.Job.Files = []job.File{{Path: "a b/run", Executable: true, Content: []byte(
				"#!/bin/sh\nid -un; printf '%s|%s|' \"$1\" \"$V\"; cat; sha256sum <$RIVET_CACHE/" + op.Job.Cached[0].Path + " >&2; kill -TERM $$")}}

			result := finish(t, op)
			require.Nil(t, result.Failure)
			assert.Equal(t, way.user+"\n"+strings.Repeat(awkward+"|", 2)+awkward, string(result.Stdout))
			assert.Equal(t, fmt.Sprintf("%x  -\n", sha256.Sum256(binary)), string(result.Stderr))
			assert.Equal(t, 128+15, result.ExitCode)
			assert.Empty(t, labtest.Run(t, "h1", "ls -d "+dir+" 2>/dev/null; find / -xdev -name '"+op.ID+".*'"))
		})
	}
}

func TestEscalationFailuresNameTheirCause(t *testing.T) {
	t.Parallel()
	prepare(t, `useradd -m guarded && echo guarded:right | chpasswd && echo 'guarded ALL=(ALL) ALL' >/etc/sudoers.d/guarded
		useradd -m outsider && echo outsider:right | chpasswd
		useradd -m -p '*' standing && printf 'Defaults:standing requiretty\nstanding ALL=(ALL) NOPASSWD: ALL\n' >/etc/sudoers.d/standing`)
	for _, c := range []struct {
		user, password string
		code           fault.Code
		says           string
	}{
		{"guarded", "", fault.CodeNoPassword, "sudo-password"},
		{"guarded", "wrong", fault.CodeBadPassword, "refused the password"},
		{"outsider", "right", fault.CodeSudoDenied, "sudoers"},
		{"standing", "", fault.CodeSudoDenied, "tty: true"},
	} {
		host := ssh("h1", c.user)
		host.Options.RunAs, host.Options.SudoPassword = "root", c.password
		result := finish(t, operation(host, "true"))
		require.NotNil(t, result.Failure, c.user)
		assert.Equal(t, c.code, result.Failure.Code, result.Failure.Msg)
		assert.Contains(t, result.Failure.Msg, c.says)
		assert.False(t, result.Started)
	}
}

func TestAnUnfitTmpdirIsNamed(t *testing.T) {
	t.Parallel()
	prepare(t, "mkdir /srv/noexec /srv/full && mount -t tmpfs -o noexec none /srv/noexec && mount -t tmpfs -o size=4k none /srv/full")
	for tmpdir, says := range map[string]string{"/srv/absent": "tmpdir", "/srv/noexec": "noexec", "/srv/full": "No space"} {
		host := ssh("h1", "root")
		host.Options.Tmpdir = tmpdir
		op, dir := operation(host, ""), job.NewWorkDir(host.Options)
		op.Job = job.Job{Argv: []string{dir + "/run"}, WorkDir: dir, Files: []job.File{{Path: "run", Executable: true, Content: make([]byte, 100_000)}}}
		result := finish(t, op)
		require.NotNil(t, result.Failure, tmpdir)
		assert.Equal(t, fault.TaskFile, result.Failure.Kind)
		assert.Contains(t, result.Failure.Msg, says)
		assert.False(t, result.Started)
	}
}

func TestTTYGivesTheJobATerminal(t *testing.T) {
	t.Parallel()
	host := ssh("h1", "root")
	host.Options.TTY = true
	op := operation(host, "test -t 1 && cat; exit 4")
	op.Terminal, op.Job.Stdin = true, []byte("piped")
	result := finish(t, op)
	assert.Equal(t, "piped", string(result.Stdout))
	assert.Equal(t, 4, result.ExitCode)
}

func TestOutputPastTheLimitIsCut(t *testing.T) {
	t.Parallel()
	result := finish(t, operation(ssh("h1", "root"), "head -c 20000000 /dev/zero"))
	assert.True(t, result.Truncated)
	assert.True(t, bytes.Equal(make([]byte, job.MaxOutput), result.Stdout))
	assert.Zero(t, result.ExitCode)

	assert.False(t, finish(t, operation(ssh("h1", "root"), fmt.Sprint("head -c ", job.MaxOutput, " /dev/zero"))).Truncated)
}

func TestOverlappingAttemptsRunTheChangeOnce(t *testing.T) {
	t.Parallel()
	op, gate, lines := gated(ssh("h1", "root"))
	labtest.Run(t, "h1", gate)
	var attempts sync.WaitGroup
	for range 8 {
		attempts.Go(func() {
			if result, err := attempt(t.Context(), op); err != nil {
				assert.ErrorIs(t, err, journal.ErrCollected)
			} else {
				assert.Equal(t, "begun\ndone\n", string(result.Stdout))
			}
		})
	}
	attempts.Wait()
	_, err := attempt(t.Context(), op)
	require.ErrorIs(t, err, journal.ErrCollected, "a late attempt finds the claim")
	assert.Equal(t, "1", labtest.Run(t, "h1", lines))
}

func TestARetryReattaches(t *testing.T) {
	t.Parallel()
	op, gate, lines := gated(ssh("h1", "root"))
	abandon(t, op)
	result := finish(t, onceStarted(op, func() { labtest.Run(t, "h1", gate) }))
	assert.Equal(t, "begun\ndone\n", string(result.Stdout))
	assert.Equal(t, 3, result.ExitCode)
	assert.Equal(t, "1", labtest.Run(t, "h1", lines))
}

func TestALostClaimIsUnknownAndNotRunAgain(t *testing.T) {
	t.Parallel()
	op, gate, lines := gated(ssh("h1", "root"))
	abandon(t, op)
	labtest.Run(t, "h1", fmt.Sprintf("%s; until grep -q exit /root/.rivet-state/journal/%s; do sleep 0.1; done; rm /root/.rivet-state/journal/%[2]s*", gate, op.ID))
	assert.Equal(t, fault.OutcomeUnknown, finish(t, op).Failure.Kind)
	assert.Equal(t, "1", labtest.Run(t, "h1", lines))
}

func TestStoppingEndsEveryProcess(t *testing.T) {
	t.Parallel()
	const awaitSleep = "until pgrep -fx 'sleep %[1]d' >/dev/null; do sleep 0.1; done; echo begun; "
	for i, c := range []struct{ name, user, runAs, script string }{
		{"plain", "root", "", "sleep %d & sleep %[1]d"},
		{"under sudo", "deploy", "root", "sleep %d"},
		{"deaf to SIGTERM", "root", "", "trap '' TERM; sleep %d"},
		{"in a session of its own", "root", "", "setsid -w sleep %d; true"},
		{"orphaned in a group of its own", "root", "", "(timeout 9000 sleep %d >/dev/null 2>&1 &); " + awaitSleep + "sleep %[1]d"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			seconds, cancel := 7100+i, make(chan struct{})
			script := fmt.Sprintf(c.script, seconds)
			if !strings.Contains(script, "echo begun") {
				script = "echo begun; " + script
			}
			op := operation(ssh("h1", c.user), script)
			op.RunAs, op.Cancel = c.runAs, cancel
			result := finish(t, onceStarted(op, func() { close(cancel) }))
			assert.Nil(t, result.Failure)
			assert.Equal(t, journal.Cancelled, result.Stopped)
			assert.Empty(t, labtest.Run(t, "h1", fmt.Sprintf("pgrep -fx 'sleep %d' || true", seconds)))
		})
	}
}

func TestATimeoutCountsFromTheClaim(t *testing.T) {
	t.Parallel()
	op, _, lines := gated(ssh("h1", "root"))
	abandon(t, op)
	op.Timeout = time.Millisecond
	result := finish(t, op)
	assert.Equal(t, journal.TimedOut, result.Stopped)
	assert.True(t, result.Started)
	assert.Equal(t, "0", labtest.Run(t, "h1", lines))
}

func TestAChangeReportedAsNotRunNeverStarts(t *testing.T) {
	t.Parallel()
	op, gate, lines := gated(ssh("h1", "root"))
	labtest.Run(t, "h1", gate)
	unreachable := op
	unreachable.Host = ssh("h1", "root")
	unreachable.Host.Options.Port = 2222
	assert.Equal(t, fault.CodeConnect, finish(t, unreachable).Failure.Code)

	assert.False(t, finish(t, op).Started)
	assert.Equal(t, "0", labtest.Run(t, "h1", lines))
}

func TestAGracefulStopIsOneInterrupt(t *testing.T) {
	t.Parallel()
	gate, cancel := "/tmp/"+rand.Text(), make(chan struct{})
	op := operation(ssh("h1", "root"), "trap 'echo interrupt' INT; echo begun; until [ -e "+gate+" ]; do sleep 0.1; done")
	op.Graceful, op.Cancel = true, cancel
	abandon(t, op)
	close(cancel)
	for range 2 {
		ctx, die := context.WithCancel(t.Context())
		op.Output = func(_ journal.Stream, _ int, chunk []byte) {
			if bytes.Contains(chunk, []byte("interrupt")) {
				time.AfterFunc(500*time.Millisecond, die)
			}
		}
		_, err := attempt(ctx, op)
		require.ErrorIs(t, err, context.Canceled)
	}
	labtest.Run(t, "h1", "touch "+gate)
	assert.Equal(t, "begun\ninterrupt\n", string(finish(t, op).Stdout))
}

func TestOutages(t *testing.T) {
	t.Parallel()
	host := ssh("h2", "root")
	t.Run("a cut connection is made again", func(t *testing.T) {
		op, gate, lines := gated(host)
		result := finish(t, onceStarted(op, func() {
			labtest.StopSSH(t, "h2")
			labtest.Run(t, "h2", gate)
			time.AfterFunc(2*time.Second, func() { assert.NoError(t, labtest.Host("h2").StartSSH()) })
		}))
		assert.Equal(t, 3, result.ExitCode)
		assert.Equal(t, "1", labtest.Run(t, "h2", lines))
	})
	t.Run("a reboot leaves the outcome unknown", func(t *testing.T) {
		op, gate, lines := gated(host)
		result := finish(t, onceStarted(op, func() {
			labtest.Reboot(t, "h2")
			labtest.Run(t, "h2", gate)
		}))
		assert.Equal(t, fault.OutcomeUnknown, result.Failure.Kind)
		assert.Equal(t, "0", labtest.Run(t, "h2", lines))
	})
	t.Run("a read is simply repeated after a reboot", func(t *testing.T) {
		op, gate, _ := gated(host)
		op.ReadOnly, op.Retries = true, 5
		result := finish(t, onceStarted(op, func() {
			labtest.Reboot(t, "h2")
			labtest.Run(t, "h2", gate)
		}))
		assert.Equal(t, "begun\ndone\n", string(result.Stdout))
	})
	t.Run("a host that stays away leaves it unknown", func(t *testing.T) {
		op, _, _ := gated(host)
		assert.Equal(t, fault.OutcomeUnknown, finish(t, onceStarted(op, func() { labtest.StopSSH(t, "h2") })).Failure.Kind)
	})
	for _, shell := range []string{"bash", "busybox"} {
		t.Run(shell+" serves as /bin/sh", func(t *testing.T) {
			labtest.Run(t, "h2", "ln -sf "+shell+" /bin/sh")
			defer labtest.Run(t, "h2", "ln -sf dash /bin/sh")
			op, gate, _ := gated(host)
			abandon(t, op)
			labtest.Run(t, "h2", gate)
			assert.Equal(t, "begun\ndone\n", string(finish(t, op).Stdout))

			assert.Equal(t, "0\n1\n2\n", string(finish(t, operation(host, "ls /proc/$$/fd; true")).Stdout))

			flood := finish(t, operation(host, "echo a >&2; echo b >/dev/stderr; sleep 5 & head -c 17000000 /dev/zero"))
			assert.True(t, flood.Truncated)
			assert.Zero(t, flood.ExitCode)

			cancel := make(chan struct{})
			op = operation(host, "trap 'echo heard; exit' INT; echo begun; while :; do sleep 0.1; done")
			op.Graceful, op.Cancel = true, cancel
			assert.Equal(t, "begun\nheard\n", string(finish(t, onceStarted(op, func() { close(cancel) })).Stdout))
		})
	}
}
