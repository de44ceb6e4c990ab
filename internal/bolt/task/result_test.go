package task

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

func TestOnlyOneObjectIsAValue(t *testing.T) {
	for _, stdout := range []string{"", "text\n", "[1]", "null", "noise\n{}", "{} {}", `{"a":`} {
		value, failure := ParseOutcome(job.Outcome{Stdout: []byte(stdout), Stderr: []byte("ignored")})
		assert.Nil(t, failure)
		assert.Equal(t, data.Map{"_output": stdout}, value)
	}
	const stdout = ` {"big": 12345678901234567890, "_sensitive": "secret"}` + "\n"
	value, failure := ParseOutcome(job.Outcome{Stdout: []byte(stdout)})
	assert.Nil(t, failure)
	assert.Equal(t, data.Redacted, Redact(value)["_sensitive"])
	assert.Equal(t, object(t, stdout), value)
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		stdout           string
		exit             int
		kind             fault.Kind
		message, details string
	}{
		{"", 7, fault.Task, "stderr contained:\nwhy", `{"exit_code": 7}`},
		{`{"a": 1}`, 7, fault.Task, "exit code 7", `{"exit_code": 7}`},
		{"a\xffb", 0, fault.Task, "not UTF-8", `{"exit_code": 0}`},
		{`{"_error": {"msg": "broke", "kind": "k/x", "details": {"n": 1}}}`, 0, "k/x", "broke", `{"n": 1}`},
		{`{"_error": {"msg": ["a"]}}`, 1, defaultError, `["a"]`, `{}`},
		{`{"_error": "text"}`, 1, invalidError, `"msg"`, `{"original_error": "text"}`},
		{`{"_error": {}}`, 0, invalidError, `"msg"`, `{"original_error": {}}`},
	} {
		value, failure := ParseOutcome(job.Outcome{Stdout: []byte(c.stdout), Stderr: []byte("why"), ExitCode: c.exit})
		require.NotNil(t, failure, c.stdout)
		assert.Equal(t, c.kind, failure.Kind)
		assert.Contains(t, failure.Msg, c.message)
		assert.Equal(t, c.stdout == "", strings.Contains(failure.Msg, "why"))
		assert.Equal(t, c.stdout == "", failure.Headline == "The task failed with exit code 7: why")
		assert.Equal(t, object(t, c.details), failure.Details)
		assert.Equal(t, errorData(failure), value["_error"])
	}
}

func TestCutOutput(t *testing.T) {
	value, failure := ParseOutcome(job.Outcome{Stdout: []byte("caf\xc3"), Truncated: true})
	assert.Nil(t, failure)
	assert.Equal(t, data.Map{"_output": "caf\uFFFD\n[output cut at 16 MiB]\n", "_truncated": true}, value)

	value, failure = ParseOutcome(job.Outcome{Stdout: []byte(`{"_sensitive": "secret", "a": "`), Truncated: true})
	require.NotNil(t, failure)
	assert.Equal(t, fault.Limit, failure.Kind)
	assert.NotContains(t, value, "_output")

	_, failure = ParseOutcome(job.Outcome{Stderr: []byte(strings.Repeat("x", 1<<20) + "cause"), ExitCode: 1})
	assert.Less(t, len(failure.Msg), 2*maxQuotedStderr)
	assert.True(t, strings.HasSuffix(failure.Msg, "cause"))
}
