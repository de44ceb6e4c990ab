package puppet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

// Kinds of error, as Bolt spells them.
const (
	KindApply           fault.Kind = "bolt/apply-error"
	KindManifest        fault.Kind = "bolt/pal-error"
	KindInvalidReport   fault.Kind = "bolt/invalid-report"
	KindResourceFailure fault.Kind = "bolt/resource-failure"
)

const (
	// answerMark starts the line that holds the answer; login scripts and wrappers may print others.
	answerMark = "rivet-answer:"
	// noRubyMark is the launcher's last word, followed by the interpreter if one was given.
	noRubyMark = "rivet-no-ruby:"

	maxExcerpt = 1000

	targetRemedy = "Install the agent with `starter apply-prep`, which skips a target that has the puppet-agent feature, " +
		"or set interpreters['.rb'] to a Ruby that has Puppet."
)

// answer is what the Ruby programs send. Each action fills its own fields.
type answer struct {
	Error    *string `json:"error"`
	NoPuppet bool    `json:"no_puppet"`
	// BadManifest is why Puppet could not parse the manifest.
	BadManifest string `json:"bad_manifest"`

	Version  string          `json:"version"`
	Facts    json.RawMessage `json:"facts"`
	Catalog  json.RawMessage `json:"catalog"`
	Warnings []string        `json:"warnings"`
	Logs     []Log           `json:"logs"`
	Secrets  []string        `json:"secrets"`
	Name     string          `json:"name"`
	Report   json.RawMessage `json:"report"`

	Resources json.RawMessage `json:"resources"`
	Value     json.RawMessage `json:"value"`
}

// findAnswer reads the first marked line of output.
func findAnswer(output []byte) (answer, bool) {
	for line := range bytes.Lines(output) {
		if text, marked := bytes.CutPrefix(line, []byte(answerMark)); marked {
			var found answer
			err := data.Decode(text, &found)
			return found, err == nil
		}
	}
	return answer{}, false
}

// missingPuppet says what is lacking, if a program could not start for want of Ruby or Puppet.
func missingPuppet(found answer, output []byte) (string, bool) {
	if found.NoPuppet && found.Error != nil {
		return *found.Error, true
	}
	_, ruby, missing := bytes.Cut(output, []byte(noRubyMark))
	if ruby = bytes.TrimSpace(ruby); len(ruby) > 0 {
		return fmt.Sprintf("the Ruby interpreter %s does not exist", ruby), true
	}
	return "no Ruby was found", missing
}

// failureKinds classifies the ways in which a job can give no answer.
type failureKinds struct{ noPuppet, noAnswer fault.Kind }

// readOutcome returns the answer of a job that did its work, and otherwise why it did not.
func readOutcome(outcome job.Outcome, kinds failureKinds) (answer, *fault.Error) {
	found, ok := findAnswer(outcome.Stdout)
	if ok && found.Error == nil {
		return found, nil
	}
	output := bytes.Join([][]byte{outcome.Stdout, outcome.Stderr}, []byte("\n"))
	kind, message := fault.Task, ""
	cause, missing := missingPuppet(found, output)
	switch {
	case missing:
		kind, message = kinds.noPuppet, fmt.Sprintf("Puppet is not available on the target: %s. %s", cause, targetRemedy)
	case ok:
		message = *found.Error
	case outcome.Truncated:
		kind, message = fault.Limit, fmt.Sprintf("Puppet's answer is larger than the limit of %d MiB.", job.MaxOutput>>20)
	default:
		message = fmt.Sprintf("Puppet ended with exit code %d and gave no result%s", outcome.ExitCode, excerpt(output))
		switch outcome.ExitCode {
		case 0:
			kind = kinds.noAnswer
		case 126, 127:
			kind = kinds.noPuppet
		}
	}
	failure := fault.New(kind, "%s", message)
	if kind == fault.Task {
		failure = failure.WithCode(fault.CodeTask).With("exit_code", max(outcome.ExitCode, 1))
	}
	return answer{}, failure
}

// excerpt ends a sentence with the last of what a process printed.
func excerpt(output []byte) string {
	output, _, _ = bytes.Cut(output, []byte(answerMark)) // half an answer may hold secrets
	output = bytes.TrimSpace(output)
	if len(output) == 0 {
		return "."
	}
	return ". It printed: " + strings.ToValidUTF8(string(output[max(0, len(output)-maxExcerpt):]), "?")
}
