package workflows

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/wire"
)

// Options are part of every workflow's input.
type Options struct {
	// CatchErrors goes on with the surviving targets, and ends the run as partial instead of failed.
	CatchErrors bool `json:"catch_errors,omitempty"`
	// Retries bounds the extra attempts after a fault that may pass. Nil means 2.
	Retries *int `json:"retries,omitempty"`
	// Timeout bounds each step on each target. Zero means none, or 10 minutes for facts.
	Timeout Duration `json:"timeout,omitempty"`
	// Reason says why the run was started, for its record.
	Reason string `json:"reason,omitempty"`
	// Request refers to values that `starter` has sealed in the store. Inline values beat them.
	Request string `json:"request,omitempty"`

	// malformed is why the input could not be decoded.
	malformed string
}

func (o *Options) options() *Options { return o }

// Fleet selects the targets of a workflow, and sets its pace.
type Fleet struct {
	// Targets are names, groups, aliases, globs or URIs. One that starts with '!' is left out.
	Targets List `json:"targets,omitempty"`
	// Query takes the place of Targets: they are the nodes that this PQL finds in PuppetDB.
	Query string `json:"query,omitempty"`
	// PuppetDB is the instance under puppetdb-instances to use wherever none is named.
	PuppetDB string `json:"puppetdb,omitempty"`
	// Exclude leaves targets out, as a '!' before each would.
	Exclude List `json:"exclude,omitempty"`
	// Where keeps the targets whose stored facts satisfy a jq filter.
	Where string `json:"where,omitempty"`
	// FailOnNoTargets fails a run that finds none. Nil means that only a scheduled run does.
	FailOnNoTargets *bool `json:"fail_on_no_targets,omitempty"`
	// InventoryFile and Modulepath replace the project's own. They are relative to the project.
	InventoryFile string `json:"inventoryfile,omitempty"`
	Modulepath    List   `json:"modulepath,omitempty"`
	RunAs         string `json:"run_as,omitempty"`
	// AcceptNewHostKeys records first-seen host keys. A changed key is still refused.
	AcceptNewHostKeys bool `json:"accept_new_host_keys,omitempty"`

	// Concurrency bounds the targets in flight. Zero means the project's setting.
	Concurrency int `json:"concurrency,omitempty"`
	// Canary targets take each change first, and any failure among them stops the run.
	Canary int `json:"canary,omitempty"`
	// BatchSize targets finish a change before the next ones start it.
	BatchSize Amount `json:"batch_size,omitempty"`
	// MaxFailures is how many targets may fail before the rest are skipped.
	MaxFailures Amount `json:"max_failures,omitempty"`
}

func (o Options) spec(command wire.Command) wire.Spec {
	return wire.Spec{Command: command, Request: o.Request, Reason: o.Reason, Retries: o.Retries, Timeout: time.Duration(o.Timeout)}
}

func (f Fleet) spec(command wire.Command, options Options) wire.Spec {
	spec := options.spec(command)
	spec.Targets, spec.Where, spec.InventoryFile, spec.Modulepath = f.Targets, f.Where, f.InventoryFile, f.Modulepath
	spec.Exclude, spec.RunAs, spec.AcceptNewHostKeys = f.Exclude, f.RunAs, f.AcceptNewHostKeys
	spec.Query, spec.PuppetDB = f.Query, f.PuppetDB
	spec.Concurrency, spec.Canary, spec.FailOnNoTargets = f.Concurrency, f.Canary, f.FailOnNoTargets
	spec.BatchSize, spec.MaxFailures = wire.Amount(f.BatchSize), wire.Amount(f.MaxFailures)
	return spec
}

// List is one string or many.
type List []string

// UnmarshalJSON accepts "a" as well as ["a", "b"].
func (l *List) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte(`"`)) {
		*l = List{""}
		return json.Unmarshal(text, &(*l)[0])
	}
	return json.Unmarshal(text, (*[]string)(l))
}

// Amount is a number of targets, "5", or a share of them, "10%".
type Amount string

// UnmarshalJSON accepts 5 as well as "5".
func (a *Amount) UnmarshalJSON(text []byte) error {
	*a = Amount(scalarText(text))
	return nil
}

// Duration is a length of time. In JSON it is a string such as "90s" or "7d", or seconds.
type Duration time.Duration

// MarshalJSON writes the string form.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON reads either form.
func (d *Duration) UnmarshalJSON(text []byte) error {
	if scalarText(text) == "" {
		return nil
	}
	parsed, err := wire.ParseDuration(scalarText(text))
	*d = Duration(parsed)
	return err
}

func scalarText(text []byte) string {
	if string(text) == "null" {
		return ""
	}
	return strings.Trim(string(text), `"`)
}

// decodeInput refuses unknown names, as a mistyped "noop" must not be ignored, and keeps users'
// numbers whole whichever data converter is in use.
func decodeInput(text []byte, into interface{ options() *Options }) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s; see docs/workflows.md", cmp.Or(mismatch.Field, "the input"), mismatch.Value)
	}
	if err == nil {
		return nil
	}
	return &wire.BadInput{Err: err, Defer: func() { into.options().malformed = err.Error() }}
}
