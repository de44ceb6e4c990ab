package client

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/textfile"
	"github.com/rivet/rivet/internal/wire"
)

// rerunEntry is an entry of Bolt's .rerun.json, which the two tools can share.
type rerunEntry struct {
	Target string      `json:"target"`
	Status wire.Status `json:"status"`
	// Unknown marks a failure that may not be one. Bolt ignores it.
	Unknown bool `json:"outcome_unknown,omitempty"`
}

// SaveRerun records the items for a later --rerun.
func SaveRerun(ctx context.Context, path string, ended *report.Report) error {
	entries := make([]rerunEntry, len(ended.Items))
	for i, item := range ended.Items {
		entries[i] = rerunEntry{Target: item.Target, Status: item.Status}
		if item.Status == wire.Failure {
			result, err := ended.Result(ctx, item)
			if err != nil {
				return err
			}
			entries[i].Unknown = result.Error != nil && result.Error.Kind == fault.OutcomeUnknown
		}
	}
	text, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// Rerun returns the targets of the last run that have a status, or for "all" every one. Failures
// whose outcome is unknown are named apart.
func Rerun(path, filter string) (targets, unknown []string, err error) {
	if !slices.Contains([]string{"all", string(wire.Failure), string(wire.Success)}, filter) {
		return nil, nil, fault.New(fault.Usage, "--rerun takes failure, success or all, not %q.", filter)
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, nil, fault.New(fault.File, "There is no last run to take targets from, so give --targets. %v", err)
	}
	if err := data.CheckCount(text); err != nil {
		return nil, nil, fault.New(fault.File, "%s is too large: %v. Remove it, and give --targets.", path, err)
	}
	var entries []rerunEntry
	if err := json.Unmarshal(text, &entries); err != nil ||
		slices.ContainsFunc(entries, func(entry rerunEntry) bool { return entry.Target == "" || entry.Status == "" }) {
		return nil, nil, fault.New(fault.File, `%s is not a list of {"target": …, "status": …}. Remove it, and give --targets.`, path)
	}
	for _, entry := range entries {
		switch {
		case filter == string(wire.Failure) && entry.Unknown:
			unknown = append(unknown, entry.Target)
		case filter == "all" || string(entry.Status) == filter:
			targets = append(targets, entry.Target)
		}
	}
	return targets, unknown, nil
}
