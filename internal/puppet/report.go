package puppet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/data"
)

// The statuses of a Change.
const (
	Changed = "changed"
	Failed  = "failed"
	Noop    = "noop"
	Skipped = "skipped"
)

// diffStart begins a diff in Puppet's log.
const diffStart = "\n--- "

// Change is something that happened to a resource, or would have. Its text comes from the target.
type Change struct {
	Resource string
	Status   string
	Message  string
	// Diff is a unified diff of a file's content. Puppet gives none for Sensitive content.
	Diff string
	// Output is what an exec printed, as far as its logoutput lets Puppet log it.
	Output string
}

// IsDrift reports whether the resource differed from its catalog, and was put right or would have been.
func (c Change) IsDrift() bool { return c.Status == Changed || c.Status == Noop }

// CountChanges leaves out the resources that failed or were skipped.
func CountChanges(changes []Change) (count int) {
	for _, change := range changes {
		if change.IsDrift() {
			count++
		}
	}
	return count
}

// report is the part of Puppet's report that Rivet reads.
type report struct {
	Status  string `json:"status"`
	Metrics map[string]struct {
		// Values are [name, label, number].
		Values [][3]json.RawMessage `json:"values"`
	} `json:"metrics"`
	Resources map[string]resourceStatus `json:"resource_statuses"`
	Logs      []Log                     `json:"logs"`
}

type resourceStatus struct {
	Resource string    `json:"resource"`
	Type     string    `json:"resource_type"`
	Time     time.Time `json:"time"`
	Failed   bool      `json:"failed"`
	Skipped  bool      `json:"skipped"`
	Events   []event   `json:"events"`
}

type event struct {
	Property string `json:"property"`
	Status   string `json:"status"`
	Message  string `json:"message"`
}

func parseReport(text []byte) (report, error) {
	var parsed report
	if err := json.Unmarshal(text, &parsed); err != nil {
		return report{}, err
	}
	if parsed.Status == "" || parsed.Metrics == nil || parsed.Resources == nil {
		return report{}, errors.New("the report is incomplete")
	}
	return parsed, nil
}

// Changes lists, in the order of the apply, what a value from ParseApply says of each resource
// that was not already right.
func Changes(value data.Map) []Change { return reportIn(value).changes() }

// reportIn is empty if the value has no whole report.
func reportIn(value data.Map) (parsed report) {
	if text, err := data.Encode(value["report"]); err == nil {
		parsed, _ = parseReport(text)
	}
	return parsed
}

// ResourceLogs are the lines that Puppet logged about resources, at notice or above.
func ResourceLogs(value data.Map) (lines []string) {
	for _, log := range reportIn(value).Logs {
		if log.Source != "Puppet" && log.Level != "info" && log.Level != LevelDebug {
			log.Message = log.Source + ": " + log.Message
			lines = append(lines, log.String())
		}
	}
	return lines
}

// StoredChanges is Changes for the value as JSON. It also says whether that has a report.
func StoredChanges(value json.RawMessage) (changes []Change, reported bool) {
	var stored struct{ Report report }
	if json.Unmarshal(value, &stored) != nil || stored.Report.Status == "" {
		return nil, false
	}
	return stored.Report.changes(), true
}

// ExecOutput has each line that the execs among the changes printed, after its resource.
func ExecOutput(changes []Change) (lines []byte) {
	for _, change := range changes {
		for line := range strings.Lines(change.Output) {
			lines = fmt.Appendf(lines, "%s: %s\n", change.Resource, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}

// summary is Bolt's line, whose missing comma scripts may depend on.
func (r report) summary() string {
	count := map[string]int{}
	for _, metric := range r.Metrics["resources"].Values {
		var name string
		var number int
		if json.Unmarshal(metric[0], &name) == nil && json.Unmarshal(metric[2], &number) == nil {
			count[name] = number
		}
	}
	changed, failed, skipped := count["changed"], count["failed"], count["skipped"]
	return fmt.Sprintf("changed: %d, failed: %d, unchanged: %d skipped: %d, noop: %d",
		changed, failed, max(0, count["total"]-changed-failed-skipped), skipped, max(0, count["out_of_sync"]-changed-failed))
}

// failures has a line for each failure of a resource or, if no resource is to blame, each logged error.
func (r report) failures() []string {
	var lines []string
	for _, change := range r.changes() {
		if change.Status == Failed {
			lines = append(lines, change.Resource+": "+change.Message)
		}
	}
	if len(lines) > 0 {
		return lines
	}
	for _, entry := range r.Logs {
		if entry.Level == LevelError {
			lines = append(lines, entry.Source+": "+entry.Message)
		}
	}
	return lines
}

func (r report) changes() []Change {
	diffs, execLogs := r.diffs(), r.execLogs()
	statuses := map[string]string{"success": Changed, "failure": Failed, "noop": Noop}
	var changes []Change
	for _, resource := range slices.SortedFunc(maps.Values(r.Resources), func(a, b resourceStatus) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Resource, b.Resource))
	}) {
		if resource.Skipped {
			changes = append(changes, Change{Resource: resource.Resource, Status: Skipped})
		}
		if resource.Failed && !slices.ContainsFunc(resource.Events, func(e event) bool { return statuses[e.Status] == Failed }) {
			changes = append(changes, Change{Resource: resource.Resource, Status: Failed, Message: r.loggedFailure(resource)})
		}
		logged := execLogs[resource.Resource+"/returns"]
		for _, event := range resource.Events {
			if status, known := statuses[event.Status]; known {
				change := Change{Resource: resource.Resource, Status: status, Message: event.Message, Diff: diffs[resource.Resource+"/"+event.Property]}
				change.Output, logged = printedBefore(event, logged)
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// printedBefore takes an event's share of what an exec logged. A command's output comes before its
// event's message. The message of a refresh is logged elsewhere, so a refresh takes all that is left.
func printedBefore(e event, logged []string) (output string, rest []string) {
	if at := slices.Index(logged, e.Message); at >= 0 {
		logged, rest = logged[:at], logged[at+1:]
	}
	return strings.Join(logged, "\n"), rest
}

// loggedFailure explains a resource that failed with no event, as one does that has no provider.
func (r report) loggedFailure(resource resourceStatus) string {
	for _, entry := range r.Logs {
		isAboutIt := strings.HasSuffix(entry.Source, "/"+resource.Resource) ||
			strings.HasSuffix(entry.Message, " provider for "+strings.ToLower(resource.Type))
		if entry.Level == LevelError && isAboutIt {
			return entry.Message
		}
	}
	return "Puppet names no cause. The report's logs may have one."
}

// diffs are keyed like File[/etc/motd]/content. Puppet logs them under the property's whole path,
// which begins with the classes and defined types around the file.
func (r report) diffs() map[string]string {
	diffs := map[string]string{}
	for _, entry := range r.Logs {
		if !strings.HasPrefix(entry.Message, diffStart) && !strings.HasPrefix(entry.Message, "\nBinary files ") {
			continue
		}
		if start := strings.LastIndex(entry.Source, "/File["); start >= 0 {
			diffs[entry.Source[start+1:]] = entry.Message[1:]
		}
	}
	return diffs
}

// execLogs are keyed like Exec[make]/returns. They hold a command's output, and its event's message.
func (r report) execLogs() map[string][]string {
	logs := map[string][]string{}
	for _, entry := range r.Logs {
		if start := strings.LastIndex(entry.Source, "/Exec["); start >= 0 && entry.Level != LevelDebug {
			logs[entry.Source[start+1:]] = append(logs[entry.Source[start+1:]], entry.Message)
		}
	}
	return logs
}
