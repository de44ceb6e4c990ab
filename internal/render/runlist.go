package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

type jsonListed struct {
	ID          string            `json:"run_id"`
	Status      wire.RunStatus    `json:"status"`
	Command     wire.Command      `json:"command"`
	Object      string            `json:"object,omitempty"`
	Noop        bool              `json:"noop"`
	Changed     string            `json:"changed"`
	Arguments   []string          `json:"arguments"`
	StartedBy   string            `json:"started_by"`
	StartedAt   time.Time         `json:"started_at"`
	FinishedAt  time.Time         `json:"finished_at,omitzero"`
	TargetCount int               `json:"target_count"`
	Schedule    string            `json:"schedule,omitempty"`
	RetryOf     string            `json:"retry_of,omitempty"`
	Reason      string            `json:"reason,omitempty"`
	Git         *record.Checkout  `json:"git,omitempty"`
	WorkerGit   *record.Checkout  `json:"worker_git,omitempty"`
	Approvals   []record.Approval `json:"approvals,omitempty"`
	Resume      string            `json:"resume,omitempty"`
}

// RunsJSON writes a list of runs.
func RunsJSON(out io.Writer, runs []report.Listed) error {
	listed := make([]jsonListed, len(runs))
	for i, run := range runs {
		listed[i] = jsonListed{
			ID: run.ID, Status: run.Status, Command: run.Command, Object: run.Object, Noop: run.Noop, Changed: run.Effect.String(),
			Arguments: append([]string{}, run.Origin.Arguments...), StartedBy: run.Origin.By, StartedAt: run.CreatedAt, FinishedAt: run.FinishedAt,
			TargetCount: run.TargetCount, Schedule: run.ScheduleName(), RetryOf: run.Origin.RetryOf(), Reason: run.Origin.Reason,
			Approvals: run.Approvals, Resume: run.Resume,
		}
		listed[i].Git, listed[i].WorkerGit = run.Origin.Checkouts()
	}
	return JSON(out, map[string][]jsonListed{"runs": listed})
}

// RunsHuman writes a list of runs for people.
func RunsHuman(out io.Writer, runs []report.Listed) error {
	table := NewTable(out, "RUN", "STATUS", "COMMAND", "TARGETS", "STARTED", "BY", "CHANGED", "WHAT")
	for _, run := range runs {
		status := string(run.Status)
		if run.Resume != "" {
			status += " (no worker)"
		}
		table.Row(run.ID, status, string(run.Command), strconv.Itoa(run.TargetCount), Time(run.CreatedAt), run.Origin.By, run.Effect.String(), whatRan(run))
	}
	err := table.Flush()
	for _, run := range runs {
		if run.Resume != "" {
			fmt.Fprintf(out, "\n%s has lost its worker. Resume it with: %s\n", Line(run.ID), Line(run.Resume))
		}
	}
	return err
}

func whatRan(run report.Listed) string {
	const maxObject = 50
	words := []string{wire.Shorten(strings.Join(strings.Fields(run.Object), " "), maxObject)}
	if run.Object == "" && run.Command == wire.Apply {
		words[0] = "inline code"
	}
	if run.Noop {
		words = append(words, "(noop)")
	}
	if earlier := run.Origin.RetryOf(); earlier != "" {
		words = append(words, "(retry of "+earlier+")")
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}
