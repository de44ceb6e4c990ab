package webui

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

// runPage is all that the page of a run shows.
type runPage struct {
	Run record.Run
	// Framed says that Temporal's page is around this one.
	Framed bool
	// State is set while the run is open.
	State string
	Now   time.Time

	Elapsed  string
	Workflow string
	Facts    []fact
	Notices  []string
	Warnings []string
	// Approvable is the digest of the changes that the page offers to approve.
	Approvable string
	// Questions has what was asked and answered.
	Questions block
	Subject   block
	Error     block
	Value     block

	Terraform *terraformPart
	Calls     *callList
	Targets   *targetList
}

type fact struct{ Name, Text, Link string }

// state changes whenever an open run's page is worth loading again.
func state(run record.Run) string {
	if run.Review != nil {
		return string(run.Status) + " " + run.Review.Plan.Digest
	}
	return string(run.Status)
}

func servePage(v *visit, w http.ResponseWriter, r *http.Request) error {
	if w.Header().Set(stateHeader, state(v.run)); r.Method == http.MethodHead {
		return nil
	}
	ctx := r.Context()
	shown, err := v.outline(ctx)
	if err != nil {
		return err
	}
	page := runPage{
		Run: v.run, Framed: r.Header.Get("Sec-Fetch-Dest") == "iframe", Now: time.Now(),
		Elapsed: render.Duration(shown.Elapsed), Workflow: v.workflowLink(), Facts: facts(v.run), Notices: v.notices(),
		Error: v.block(textError, errorText(v.run), shortEnd),
	}
	if v.run.Status.IsOpen() {
		page.State = state(v.run)
	}
	if v.local && v.run.Review != nil && !v.hasAnswered() {
		page.Approvable = v.run.Review.Plan.Digest
	}
	if subject := report.Subject(ctx, v.Store, v.run); !slices.Contains(v.run.Origin.Arguments, subject) || len(subject) > maxLine/2 {
		page.Subject = v.block(textSubject, subject, shortEnd)
	}
	if err := v.fill(ctx, &page, shown); err != nil {
		return err
	}
	writePage(w, http.StatusOK, "run", page)
	return nil
}

// outline lets an apply's noop run speak for the targets whose changes have not been approved.
func (v *visit) outline(ctx context.Context) (*report.Report, error) {
	shown, err := report.Outline(ctx, v.Store, v.run)
	if err != nil {
		return nil, err
	}
	if preview := shown.Preview(); preview != nil {
		for i, item := range shown.Items {
			if len(preview.Items) > 0 && preview.Items[0].Position == item.Position {
				shown.Items[i], preview.Items = preview.Items[0], preview.Items[1:]
			}
		}
	}
	return shown, nil
}

func (v *visit) fill(ctx context.Context, page *runPage, shown *report.Report) error {
	questions, err := v.questions(ctx, shown)
	if err != nil {
		return err
	}
	if page.Warnings, err = shown.Warnings(ctx); err != nil {
		return err
	}
	page.Questions = v.block(textQuestions, questions, shortEnd)
	value, cut, err := planValue(ctx, shown, longEnd)
	if err != nil {
		return err
	}
	if page.Value.Head = value; cut {
		page.Value.Whole = v.textPath(textValue)
	}
	if page.Terraform, err = v.terraform(ctx, shown); err != nil {
		return err
	}
	if page.Calls, err = v.calls(ctx, shown); err != nil {
		return err
	}
	page.Targets, err = v.targets(ctx, shown)
	return err
}

// commandLine is what was typed, less its secrets, or else what stands for it.
func commandLine(run record.Run) string {
	if len(run.Origin.Arguments) > 0 {
		return shellquote.Join(run.Origin.Arguments...)
	}
	return run.Call().Title
}

func facts(run record.Run) []fact {
	all := []fact{{Name: "Started", Text: render.Time(run.CreatedAt) + " by " + run.Origin.By}, {Name: "Reason", Text: run.Origin.Reason}}
	if own, workers := run.Origin.Checkouts(); workers != nil {
		all = append(all, fact{Name: "Commit", Text: own.String()}, fact{Name: "Worker's commit", Text: workers.String()})
	} else if own != nil {
		all = append(all, fact{Name: "Commit", Text: own.String()})
	}
	all = append(all,
		fact{Name: "Retry of", Text: run.Origin.RetryOf(), Link: pathOf(run.Origin.RetryOf())},
		fact{Name: "Part of", Text: run.Parent, Link: pathOf(run.Parent)},
		fact{Name: "Called at", Text: run.Call().Place()})
	return slices.DeleteFunc(all, func(f fact) bool { return f.Text == "" })
}

func (v *visit) hasAnswered() bool {
	return v.run.Review != nil && v.query.Get("sent") == v.run.Review.Plan.Digest
}

func (v *visit) notices() (notices []string) {
	if v.stale != nil {
		notices = append(notices, fmt.Sprintf("This is the run as the store last saw it. %v", v.stale))
	}
	if client.HasLostWorker(v.Site, v.run) {
		notices = append(notices, "The run has no worker. Resume it with: starter run attach "+v.run.ID)
	}
	switch {
	case v.run.Status != wire.Waiting:
	case v.hasAnswered():
		notices = append(notices, "Your answer has been sent. It takes effect once the run's worker has seen it.")
	case v.run.Review != nil && v.local:
		notices = append(notices, "Waiting for approval of the changes below.")
	case v.run.Review != nil:
		notices = append(notices, "Waiting for approval. On the workflow's page, choose More Actions, Send a Signal, and approve or reject, "+
			`with the data {"by": "your name"}. Or run: starter run approve `+v.run.ID)
	default:
		notices = append(notices, "Waiting for an answer. Give it with: starter run answer "+v.run.ID+" ANSWER")
	}
	return notices
}

// errorText leaves out an error that only sums up the targets' own.
func errorText(run record.Run) string {
	problem := run.Ending.Error
	switch {
	case problem == nil, run.Status.IsOpen():
		return ""
	case run.Command == wire.RunPlan:
		return render.WithPlace(problem).Msg
	case problem.Kind == fault.RunFailure:
		return ""
	}
	return problem.Msg
}

// questions are those of the whole tree, or for a part its own approvals.
func (v *visit) questions(ctx context.Context, shown *report.Report) (string, error) {
	own := report.Report{Questions: shown.Questions}
	if v.run.ID != v.run.Root {
		all, err := v.Store.Questions(ctx, v.run.Root)
		if err != nil {
			return "", err
		}
		own.Questions = slices.DeleteFunc(all, func(q record.Question) bool { return cmp.Or(q.Review, &record.Review{}).Run != v.run.ID })
	}
	var text strings.Builder
	render.Questions(&text, &own)
	return strings.TrimSpace(text.String()), nil
}
