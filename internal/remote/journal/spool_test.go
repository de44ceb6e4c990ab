package journal_test

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func await(t *testing.T, condition string) {
	t.Helper()
	labtest.Run(t, "h1", "timeout 60 sh -c "+shellquote.Word("until "+condition+"; do sleep 0.1; done"))
}

func recordOf(op journal.Operation) string { return "/root/.rivet-state/journal/" + op.ID }

func TestOutputIsWholeHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	for script, want := range map[string][2]string{
		"echo one; echo two >/dev/stdout; echo a >&2; echo b | tee /dev/stderr": {"one\ntwo\nb\n", "a\nb\n"},
		"exec > >(cat | cat); echo filtered":                                    {"filtered\n", ""},
		"sleep 7200 & echo left":                                                {"left\n", ""},
	} {
		result := finish(t, operation(ssh("h1", "root"), script))
		assert.Equal(t, want, [2]string{string(result.Stdout), string(result.Stderr)}, script)
		assert.False(t, result.DiskFull, script)
	}
}

func TestAResultWaitsForOutputThatIsStillInItsPipe(t *testing.T) {
	t.Parallel()
	op := operation(ssh("h1", "root"), "")
	pumps := "$(sed -n 's/^pump //p' " + recordOf(op) + ")"
	op.Job.Script = fmt.Sprintf("until [ $(echo %s | wc -w) = 2 ]; do sleep 0.1; done; kill -STOP %[1]s; echo late; (sleep 2; kill -CONT %[1]s) &", pumps)
	assert.Equal(t, "late\n", string(finish(t, op).Stdout))
}

func TestTheSpoolIsBoundedWithNoController(t *testing.T) {
	t.Parallel()
	op, gate, _ := gated(ssh("h1", "root"))
	op.Job.Script = "(" + op.Job.Script + "); head -c 40000000 /dev/zero && head -c 40000000 /dev/zero >&2"
	abandon(t, op)
	labtest.Run(t, "h1", gate)
	await(t, "grep -q ^exit "+recordOf(op))
	for _, spool := range []string{".out", ".err"} {
		size, err := strconv.Atoi(labtest.Run(t, "h1", "wc -c <"+recordOf(op)+spool))
		require.NoError(t, err)
		assert.InDelta(t, job.MaxOutput, size, 1024)
	}
	result := finish(t, op)
	assert.Zero(t, result.ExitCode)
	assert.True(t, result.Truncated)
	assert.False(t, result.DiskFull)
}

func TestAProcessLeftBehindMayWriteOnAndFillsNothing(t *testing.T) {
	t.Parallel()
	base := "/var/tmp/" + rand.Text()
	op := operation(ssh("h1", "root"), fmt.Sprintf(
		"(until [ -e %s.gate ]; do sleep 0.1; done; head -c 40000000 /dev/zero && touch %[1]s; sleep 30) &", base))
	assert.Zero(t, finish(t, op).ExitCode)
	labtest.Run(t, "h1", "touch "+base+".gate")
	await(t, "test -e "+base)
	assert.Empty(t, labtest.Run(t, "h1", "find /proc/[0-9]*/fd -lname '"+recordOf(op)+".out*' 2>/dev/null; true"))
}

func TestASpoolThatIsCollectedInMidReadIsNoResult(t *testing.T) {
	t.Parallel()
	// This user's tail can be held up once, between the status and the output.
	prepare(t, `useradd -m -p '*' -s /bin/bash slow && cd ~slow && mkdir bin && sed -i '1i PATH=~/bin:$PATH' .bashrc
		printf '#!/bin/sh\nif mv ~/hold ~/held; then while [ -e ~/held ]; do sleep 0.1; done; fi\nexec /usr/bin/tail "$@"\n' >bin/tail
		chmod +x bin/tail`)
	op, gate, _ := gated(ssh("h1", "slow"))
	abandon(t, op)
	labtest.Run(t, "h1", gate)
	await(t, "grep -q ^exit ~slow/.rivet-state/journal/"+op.ID)
	labtest.Run(t, "h1", "touch ~slow/hold")
	overtaken := make(chan error, 1)
	go func() {
		_, err := attempt(t.Context(), op)
		overtaken <- err
	}()
	await(t, "test -e ~slow/held")
	assert.Equal(t, "begun\ndone\n", string(finish(t, op).Stdout))
	labtest.Run(t, "h1", "rm ~slow/held")
	assert.ErrorIs(t, <-overtaken, journal.ErrCollected)
}

func TestTheJournalGoesWhereThereIsRoomAndIsFoundAgain(t *testing.T) {
	t.Parallel()
	prepare(t, `useradd -m -p '*' cramped && mount -t tmpfs -o size=16k,uid=$(id -u cramped) none ~cramped`)
	lasting := "/var/tmp/rivet-state-" + labtest.Run(t, "h1", "id -u cramped")
	// Each obstacle is gone by the time of the retry.
	for _, c := range []struct{ block, free, warning string }{
		{"cat /dev/zero >~cramped/big; true", "rm ~cramped/big", ""},
		{
			"mount -o remount,ro ~cramped; mkdir -p " + lasting + "; mount -t tmpfs -o ro,uid=$(id -u cramped) none " + lasting,
			"mount -o remount,rw ~cramped; umount " + lasting, "is in /tmp/rivet-state-",
		},
	} {
		op, gate, lines := gated(ssh("h1", "cramped"))
		var warning string
		op.Warn = func(message string) { warning = message }
		labtest.Run(t, "h1", c.block)
		abandon(t, op)
		labtest.Run(t, "h1", c.free+"; "+gate)
		assert.Equal(t, "begun\ndone\n", string(finish(t, op).Stdout))
		assert.Equal(t, "1", labtest.Run(t, "h1", lines))
		assert.Contains(t, warning, c.warning)
		assert.Equal(t, c.warning == "", warning == "", warning)
	}
}

//go:embed testdata/first-release.sh
var firstRelease string

// startAsTheFirstRelease claims and launches an operation with that release's own journal.sh.
func startAsTheFirstRelease(t *testing.T, user string, op journal.Operation) {
	t.Helper()
	runner := "rv_input() { :; }\nrv_job() { exec /bin/sh -c " + shellquote.Word(op.Job.Script) + "; }\nrv_run attempt '' token"
	script := `say() { :; }; must() { shift; "$@"; }; rv_library=` + shellquote.Word(firstRelease) + `; eval "$rv_library"; rv_open ` + op.ID +
		` '' && rv_claim token && echo "token $rv_boot" && exec >/dev/null 2>&1 && rv_launch ` + shellquote.Word(runner) + `
		until [ -s "$rv_op.out" ]; do sleep 0.1; done`
	command := labtest.Host("h1").Command("sudo", "-H", "-u", user, "sh")
	command.Stdin = strings.NewReader(script)
	claim, err := command.Output()
	require.NoError(t, err)
	_, err = op.Ledger.Confirm(t.Context(), strings.TrimSpace(string(claim)))
	require.NoError(t, err)
}

func TestAJobOfTheFirstReleaseIsCollectedOrStopped(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"root", "nobody"} {
		op, gate, lines := gated(ssh("h1", "root"))
		op.RunAs = user
		startAsTheFirstRelease(t, user, op)
		result := finish(t, onceStarted(op, func() { labtest.Run(t, "h1", gate) }))
		assert.Equal(t, "begun\ndone\n", string(result.Stdout))
		assert.Equal(t, 3, result.ExitCode)
		assert.False(t, result.DiskFull)
		assert.Equal(t, "1", labtest.Run(t, "h1", lines))
	}
	op, _, _ := gated(ssh("h1", "root"))
	startAsTheFirstRelease(t, "root", op)
	op.Timeout = time.Millisecond
	result := finish(t, op)
	assert.Equal(t, journal.TimedOut, result.Stopped)
	assert.Equal(t, 128+15, result.ExitCode)
}

func TestASinkGetsEachStreamInOrderAndInBoundedChunks(t *testing.T) {
	t.Parallel()
	const size = 3_000_000
	op, gate, _ := gated(ssh("h1", "root"))
	op.Job.Script = fmt.Sprintf("(%s); yes e | head -c %d >&2; yes o | head -c %[2]d", op.Job.Script, size)
	abandon(t, op)
	labtest.Run(t, "h1", gate)
	await(t, "grep -q ^exit "+recordOf(op))

	var merged []byte
	read := map[journal.Stream]int{}
	op.Sink = func(stream journal.Stream, offset int, chunk []byte) error {
		assert.Equal(t, read[stream], offset)
		assert.Less(t, len(chunk), size/2)
		merged, read[stream] = append(merged, chunk...), offset+len(chunk)
		return nil
	}
	op.Keep = func(result journal.Result) error {
		assert.Empty(t, result.Stdout)
		return nil
	}
	runner := &journal.Runner{Pool: transport.NewPool(transport.Config{})}
	defer runner.Pool.Close()
	runner.Crowd(99)

	refused := op
	refused.Sink = func(journal.Stream, int, []byte) error { return assert.AnError }
	require.ErrorIs(t, runner.Run(t.Context(), refused), assert.AnError, "the output waits on the target")
	require.NoError(t, runner.Run(t.Context(), op))
	assert.True(t, string(merged) == "begun\ndone\n"+strings.Repeat("o\n", size/2)+strings.Repeat("e\n", size/2))
}
