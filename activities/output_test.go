package activities_test

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

var oneTarget = workflows.Fleet{Targets: workflows.List{"a"}}

// awkward has characters of every length, some that JSON or a terminal must not get raw, and a long line.
var awkward = strings.Repeat("é€😀 \"<\\>\" \x00\x1b\u202e\u2028\t", 5000) + "  \r\n" + strings.Repeat("line \n", 100)

// wholeResults gives a report the results as they would be with nothing stored apart.
type wholeResults struct{ *store.Store }

func (w wholeResults) Result(ctx context.Context, run string, item record.Item) (record.Result, error) {
	return w.StepResult(ctx, run, item.Position, item.Step, 0)
}

// checkLong wants a result that is small in the store, has this value, and is shown as if it were not.
func checkLong(t *testing.T, r *rig.Rig, id string, step wire.Step, want data.Map) {
	t.Helper()
	lean, err := r.Store.LeanResult(t.Context(), id, 0, step, 0)
	require.NoError(t, err)
	assert.Less(t, len(lean.Value), 1000)
	wanted, err := data.Encode(want)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(wanted, r.Results(id)["a"].Value), "the whole value")

	run, err := r.Store.Run(t.Context(), id)
	require.NoError(t, err)
	streamed, err := report.Load(t.Context(), r.Store, run)
	require.NoError(t, err)
	whole := *streamed
	whole.Results = wholeResults{r.Store}
	var got, expected bytes.Buffer
	for shown, out := range map[*report.Report]*bytes.Buffer{streamed: &got, &whole: &expected} {
		require.NoError(t, render.RunJSON(t.Context(), out, shown, render.RunOptions{}))
		require.True(t, json.Valid(out.Bytes()))
		require.NoError(t, render.RunHuman(t.Context(), out, shown, render.RunOptions{Verbose: true}))
		require.NoError(t, render.RunHuman(t.Context(), out, shown, render.RunOptions{}))
	}
	assert.True(t, bytes.Equal(expected.Bytes(), got.Bytes()), "what is printed")
	assert.True(t, strings.Contains(got.String(), render.Indent(strings.TrimSuffix(awkward, "\n"), "  ")), "the output, for people")
}

// logged returns a run's output as its log has it, and how much of that the log itself holds.
func logged(t *testing.T, r *rig.Rig, id string) (streams map[journal.Stream]string, inline int) {
	t.Helper()
	streams = map[journal.Stream]string{}
	_, err := r.Store.EventsWithOutput(t.Context(), id, 0, func(event record.Event) {
		if streams[event.Stream] += string(event.Chunk); event.Size == 0 {
			inline += len(event.Chunk)
		}
	})
	require.NoError(t, err)
	return streams, inline
}

func TestLongOutputIsStoredOnceAndReadWhole(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"text": awkward})
	run := r.Prepare("long").Start(workflows.RunCommand, workflows.RunCommandInput{
		Fleet: oneTarget, Command: "cd " + r.Dir + `; printf 'first\377\n' >&2; until [ -e gate ]; do sleep 0.05; done; cat text`,
	})
	r.Eventually("the first line is logged", func() bool {
		streams, _ := logged(t, r, run.ID)
		return streams[journal.Stderr] != ""
	})
	r.Write("gate", "")
	run.Wait().Expect(workflows.Completed)

	const first = "first\xff\n"
	checkLong(t, r, run.ID, wire.StepCommand, data.Map{"stdout": awkward, "stderr": first, "merged_output": first + awkward, "exit_code": 0})
	streams, inline := logged(t, r, run.ID)
	assert.True(t, streams[journal.Stdout] == awkward)
	assert.LessOrEqual(t, inline, 64<<10)
}

func TestATasksLongTextIsStoredOnce(t *testing.T) {
	t.Parallel()
	text := awkward + "{ not an object\n"
	r := rig.New(t, rig.Files{"text": text})
	r.Write("tasks/loud.sh", "#!/bin/sh\ncat "+r.Path("text"))
	run := r.Run(workflows.RunTask, workflows.RunTaskInput{Fleet: oneTarget, Task: "demo::loud"}).Expect(workflows.Completed)
	checkLong(t, r, run.ID, wire.StepTask, data.Map{"_output": text})
}

func TestATasksLongObjectIsKeptOnlyAsItsResult(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 100_000)
	r := rig.New(t, rig.Files{"object": `{"_sensitive": "secret", "long": "` + long + `"}`})
	r.Write("tasks/loud.sh", "#!/bin/sh\ncat "+r.Path("object")+"; echo done >&2")
	run := r.Run(workflows.RunTask, workflows.RunTaskInput{Fleet: oneTarget, Task: "demo::loud"}).Expect(workflows.Completed)

	assert.True(t, string(r.Results(run.ID)["a"].Value) == `{"_sensitive":"`+data.Redacted+`","long":"`+long+`"}`)
	streams, _ := logged(t, r, run.ID)
	assert.Empty(t, streams[journal.Stdout])
	var operation string
	_, err := r.Store.Events(t.Context(), run.ID, 0, func(event record.Event) { operation = max(operation, event.Operation) })
	require.NoError(t, err)
	require.NotEmpty(t, operation)
	size, err := r.Store.OutputSize(t.Context(), store.Output{Run: run.ID, Operation: operation, Stream: journal.Stdout})
	require.NoError(t, err)
	assert.Zero(t, size)
}
