// Package report turns what the store holds of a run into one plain model, which package render
// shows as text or JSON.
package report

import (
	"context"
	"io"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

// Running is the status of an item whose change has been started, and whose result has yet to come.
const Running wire.Status = "running"

// Report is a run as it stood at one moment.
type Report struct {
	Run record.Run
	// Elapsed is how long the run took, or has taken so far.
	Elapsed time.Duration
	// Source holds the items: the run itself, or the part of it that got furthest.
	Source record.Run
	Items  []record.Item
	// Subject is the command, script, task or file that a bolt/run-failure names, if it is known.
	Subject string
	// Outputs is nil unless Terraform's outputs were read. It includes sensitive values.
	Outputs terraform.Outputs

	// Calls is the tree below a plan or one of its groups.
	Calls []Call
	// Questions are those of the whole tree.
	Questions []record.Question
	// Plan is set for a plan that has come to an end of its own. Items are then the results that it lists.
	Plan *record.PlanOutcome

	// Batches are set for a rolled plan. Items are then its targets.
	Batches []Batch

	// Only, if set, names the targets to which the report has been narrowed. Parts are then those
	// of a tree's calls that have any of them.
	Only  []string
	Parts []*Report

	Results Results
	// Warnings reads those of the run's log, each text once.
	Warnings func(context.Context) ([]string, error)
	// OpenExcerpt reads one of the long texts that a result's value leaves out.
	OpenExcerpt func(context.Context, record.Excerpt) io.Reader
}

// Results reads results one at a time, as together they need not fit in memory.
type Results interface {
	Result(ctx context.Context, run string, item record.Item) (record.Result, error)
}

// Result returns the result that speaks for an item. It is empty for a target that has none.
func (r *Report) Result(ctx context.Context, item record.Item) (record.Result, error) {
	if item.Step == "" {
		return record.Result{Status: item.Status}, nil
	}
	return r.Results.Result(ctx, r.Source.ID, item)
}

// IsTree reports whether the run has calls instead of targets of its own.
func (r *Report) IsTree() bool { return r.Run.Command.Branches() || r.Run.Command == wire.Group }
