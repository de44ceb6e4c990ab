package puppet

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

// ApplyOptions adjust one apply.
type ApplyOptions struct {
	Noop bool
	// IgnoreNoopParameters keeps a resource with noop => false from being enforced under Noop.
	IgnoreNoopParameters bool
	// NoDiff shows no file's content, whatever Settings says.
	NoDiff bool
	// Settings is the project's apply-settings. show_diff defaults to Noop.
	Settings data.Map
	// RunID names the holder of the node's lock to an apply that has to wait.
	RunID string
}

// ApplyJob applies a catalog to a node, with the modules of an ApplyBundle.
func ApplyJob(n Node, plugins Bundle, catalog json.RawMessage, options ApplyOptions) (job.Job, error) {
	ask := request{Action: "apply", Catalog: catalog, Noop: options.Noop, RunID: options.RunID, Settings: data.Map{}, Lock: "apply.lock"}
	ask.IgnoreNoopParameters = options.IgnoreNoopParameters
	// Other settings could point Puppet back at the host's own directories.
	for _, name := range []string{"evaltrace", "log_level", "show_diff", "trace"} {
		if value := options.Settings[name]; value != nil {
			ask.Settings[name] = value
		}
	}
	if options.NoDiff {
		ask.Settings["show_diff"] = false
	}
	if n.Target.IsDevice() {
		ask.Lock = "apply-" + digest([]byte(n.Target.Name)) + ".lock"
	}
	return n.job(ask, plugins)
}

// ParseApply reads the outcome of an ApplyJob, and masks its catalog's secrets. The value is Bolt's,
// and holds the failure too, under "_error".
func ParseApply(outcome job.Outcome, secrets ...string) (value data.Map, failure *fault.Error) {
	value = data.Map{}
	found, failure := readOutcome(outcome, failureKinds{noPuppet: KindApply, noAnswer: KindInvalidReport})
	if hide := newMask(secrets); failure == nil {
		failure = readReport(found, hide, value)
	} else {
		failure.Msg = hide.text(failure.Msg + applyHint(failure.Msg))
	}
	if failure != nil {
		value["_error"] = errorValue(failure)
	}
	return value, failure
}

func readReport(found answer, hide mask, value data.Map) *fault.Error {
	var whole data.Map
	text, err := []byte(found.Report), data.Decode(found.Report, &whole)
	if err == nil && len(hide.forms) > 0 {
		text, err = data.Encode(hide.report(whole))
	}
	parsed, unparsed := parseReport(text)
	if err != nil || unparsed != nil {
		return fault.New(KindInvalidReport, "Puppet gave no usable report, so what it changed is not known.")
	}
	value["report"], value["_output"] = whole, parsed.summary()
	value["_sensitive"] = data.Redacted // Bolt keeps the catalog here.
	if parsed.Status != "failed" {
		return nil
	}
	return fault.New(KindResourceFailure, "Resources failed to apply for %s\n  %s", found.Name, strings.Join(parsed.failures(), "\n  "))
}

func errorValue(failure *fault.Error) data.Map {
	details := data.Map{}
	for key, detail := range failure.Details {
		if number, ok := detail.(int); ok {
			detail = json.Number(fmt.Sprint(number))
		}
		details[key] = detail
	}
	value := data.Map{"kind": string(failure.Kind), "msg": failure.Msg, "details": details}
	if failure.Code != "" {
		value["issue_code"] = string(failure.Code)
	}
	return value
}
