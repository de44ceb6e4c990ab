package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

const (
	defaultError fault.Kind = "bolt/error"
	invalidError fault.Kind = "bolt/invalid-task-error"

	// maxQuotedStderr bounds an error message, which summaries carry.
	maxQuotedStderr = 16 << 10
)

// ParseOutcome turns a task's output into its result. A failure is also in the value, under
// "_error". The value still holds "_sensitive": pass it through Redact before showing it.
func ParseOutcome(outcome job.Outcome) (value data.Map, failure *fault.Error) {
	value, failure = parseStdout(outcome)
	if reported, ok := value["_error"]; ok {
		if failure, ok = reportedError(reported); ok {
			// A task's own error keeps any further keys that it has.
			value["_error"] = data.DeepMerge(reported.(data.Map), errorData(failure))
			return value, failure
		}
	}
	if failure == nil && outcome.ExitCode != 0 {
		failure = exitError(outcome)
	}
	if failure != nil {
		value["_error"] = errorData(failure)
	}
	return value, failure
}

func parseStdout(outcome job.Outcome) (data.Map, *fault.Error) {
	stdout := outcome.Stdout
	if bytes.HasPrefix(bytes.TrimSpace(stdout), []byte("{")) && data.CheckCount(stdout) != nil && json.Valid(stdout) {
		return data.Map{}, fault.New(fault.Limit, "The task ran, but its result cannot be read: %v. Have it return less.", data.ErrTooManyValues)
	}
	var object data.Map
	if utf8.Valid(stdout) && data.Parse(stdout, &object) == nil && object != nil {
		return object, nil
	}
	if outcome.Truncated {
		return cutOutput(stdout)
	}
	if !utf8.Valid(stdout) {
		return data.Map{}, fault.New(fault.Task, "The task printed bytes that are not UTF-8 text. Have it encode binary output, say as Base64.").
			WithCode(fault.CodeTask).With("exit_code", exitCode(outcome))
	}
	return data.Map{"_output": string(stdout)}, nil
}

// cutOutput keeps the start of text. The start of an object is withheld and is a failure: the
// lost part may have held "_error", and the rest may hold "_sensitive".
func cutOutput(stdout []byte) (data.Map, *fault.Error) {
	if startsOneObject(stdout) {
		return data.Map{"_truncated": true}, fault.New(fault.Limit,
			"The task ran, but its result was cut at %d MiB and cannot be read. Have it return less.", job.MaxOutput>>20)
	}
	text := fmt.Sprintf("%s\n[output cut at %d MiB]\n", bytes.ToValidUTF8(stdout, []byte("\uFFFD")), job.MaxOutput>>20)
	return data.Map{"_output": text, "_truncated": true}, nil
}

func startsOneObject(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) &&
		errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

// reportedError reads a task's "_error", and says whether it was well formed.
func reportedError(reported any) (*fault.Error, bool) {
	fields, _ := reported.(data.Map)
	message, ok := fields["msg"]
	if !ok {
		return fault.New(invalidError, `The task returned an "_error" that is not an object with a "msg".`).
			With("original_error", reported), false
	}
	if _, isText := message.(string); !isText {
		message, _ = data.Encode(message) // it was decoded from JSON
	}
	failure := fault.New(defaultError, "%s", message)
	failure.Foreign = true
	if kind, ok := fields["kind"].(string); ok {
		failure.Kind = fault.Kind(kind)
	}
	if code, ok := fields["issue_code"].(string); ok {
		failure.Code = fault.Code(code)
	}
	if details, ok := fields["details"].(data.Map); ok {
		failure.Details = details
	} else if fields["details"] != nil {
		failure.Details["details"] = fields["details"]
	}
	return failure, true
}

func exitError(outcome job.Outcome) *fault.Error {
	message := fmt.Sprintf("The task failed with exit code %d", outcome.ExitCode)
	var headline string
	if first, _, _ := bytes.Cut(bytes.TrimSpace(outcome.Stderr), []byte("\n")); len(first) > 0 && len(outcome.Stdout) == 0 {
		headline = message + ": " + strings.ToValidUTF8(string(first[:min(len(first), maxQuotedStderr)]), "\uFFFD")
	}
	switch stderr := outcome.Stderr; {
	case len(outcome.Stdout) > 0:
	case len(stderr) == 0:
		message += " and no output"
	case len(stderr) > maxQuotedStderr:
		message += " and no stdout, but stderr ended with:\n" + string(stderr[len(stderr)-maxQuotedStderr:])
	default:
		message += " and no stdout, but stderr contained:\n" + string(stderr)
	}
	return fault.New(fault.Task, "%s", strings.ToValidUTF8(message, "\uFFFD")).WithHeadline(headline).
		WithCode(fault.CodeTask).With("exit_code", exitCode(outcome))
}

func exitCode(outcome job.Outcome) json.Number { return json.Number(strconv.Itoa(outcome.ExitCode)) }

func errorData(failure *fault.Error) data.Map {
	fields := data.Map{"kind": string(failure.Kind), "msg": failure.Msg, "details": maps.Clone(failure.Details)}
	if failure.Code != "" {
		fields["issue_code"] = string(failure.Code)
	}
	return fields
}

// Redact returns a result as it may be shown. It does not change its argument.
func Redact(value data.Map) data.Map {
	if _, ok := value["_sensitive"]; !ok {
		return value
	}
	shown := maps.Clone(value)
	shown["_sensitive"] = data.Redacted
	return shown
}
