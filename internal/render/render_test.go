package render

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

func TestControlCharactersStayVisible(t *testing.T) {
	assert.Equal(t, "a\\x1b[2J\\r\\u009b\\u202eé\uFFFD\n\tb", Text("a\x1b[2J\r\u009b\u202eé\xff\r\n\tb"))
	assert.Equal(t, `a\nb`, Line("a\nb"))
}

func TestOutputThatIsLoggedAgainShowsOnce(t *testing.T) {
	var lines []string
	log := Log{Emit: func(line LogLine) { lines = append(lines, line.Text) }}
	output := func(offset int, chunk string) {
		log.Add(record.Event{Kind: record.EventOutput, Target: "web", Operation: "op", Stream: journal.Stdout, Offset: offset, Chunk: []byte(chunk)})
	}
	output(0, "one\ntw")
	output(0, "on") // Another worker has taken over.
	output(2, "e\ntwo\nthree")
	log.Add(record.Event{Kind: record.EventFinished, Target: "web", Step: wire.StepCommand, Status: wire.Success})
	assert.Equal(t, []string{"one", "two", "three", "command done"}, lines)
}

func TestProgress(t *testing.T) {
	show := func(width func() int) string {
		var out strings.Builder
		progress := Progress{Out: &out, Width: width, Since: time.Now().Add(-time.Hour)}
		progress.Add(record.Event{Kind: record.EventStage, Step: wire.StepFacts, Count: 4})
		for _, name := range []string{"a", "b", "c", "c"} {
			progress.Add(record.Event{Kind: record.EventStarted, Step: wire.StepFacts, Target: name})
		}
		progress.Add(record.Event{Kind: record.EventFinished, Step: wire.StepFacts, Target: "a", Status: wire.Success})
		progress.Add(record.Event{Kind: record.EventFinished, Step: wire.StepFacts, Target: "b", Status: wire.Failure, Text: "down\nmore"})
		progress.Draw()
		return out.String()
	}
	assert.Equal(t, "Starting facts on 4 targets\n[a] facts done\n[b] facts failed: down\n", show(nil))
	assert.Contains(t, show(func() int { return 100 }), "[b] facts failed: down\nfacts ████████░░░░░░░░ 1/4 done, 1 failed, 1 running · 1h0m")
}

func TestFailuresThatDifferOnlyInTheirHostFold(t *testing.T) {
	one := withoutAddresses("Could not reach web1 (10.0.0.1:22): refused", "web1")
	assert.Equal(t, one, withoutAddresses("Could not reach web22 (db.example:2222): refused", "web22"))
	assert.NotEqual(t, one, withoutAddresses("Could not reach web2 (10.0.0.2:22): timed out", "web2"))
}

func TestAFailureLineKeepsWhatItsColonPromises(t *testing.T) {
	failed := func(text string) string {
		return sentence(record.Event{Kind: record.EventFinished, Step: wire.StepTask, Status: wire.Failure, Text: text})
	}
	assert.Equal(t, "task failed: It broke.", failed("It broke.\nmore"))
}

func TestOutputsReadAsTheyWereWritten(t *testing.T) {
	var out strings.Builder
	Outputs(&out, terraform.Outputs{"url": {Value: []byte(`"http://a/?b=1\u0026c=\u001b"`)}, "n": {Value: []byte("[12345678901234567890]")}})
	assert.Equal(t, "  n = [12345678901234567890]\n  url = \"http://a/?b=1&c=\\u001b\"\n", out.String())
}

func TestJSONCannotSteerATerminal(t *testing.T) {
	const sly = "a\u009b2J\u202e\x7f\x1b\u2066é"
	var small, listed strings.Builder
	require.NoError(t, JSON(&small, map[string]string{sly: sly}))
	object := NewObject(&listed)
	object.List("items", func(add func(any)) error {
		add(json.RawMessage("\"\\\\\u009b \x9b\""))
		return nil
	})
	require.NoError(t, object.Close())

	assert.Equal(t, `{"a\u009b2J\u202e\u007f\u001b\u2066é":"a\u009b2J\u202e\u007f\u001b\u2066é"}`+"\n", small.String())
	assert.Equal(t, "{\"items\":[\n"+`"\\\u009b \ufffd"]}`+"\n", listed.String())
}

func TestALineWithoutAnEndIsNotHeldWhole(t *testing.T) {
	var parts []string
	log := Log{Emit: func(line LogLine) { parts = append(parts, line.Text) }}
	text := strings.Repeat("€", 1<<20)
	for offset := 0; offset < len(text); offset += 1 << 18 {
		log.Add(record.Event{Kind: record.EventOutput, Offset: offset, Chunk: []byte(text[offset:][:1<<18])})
	}
	require.Equal(t, 3, len(parts))
	assert.True(t, utf8.ValidString(parts[0]) && strings.Join(parts, "") == text)
}
