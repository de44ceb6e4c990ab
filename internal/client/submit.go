package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/markdown"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/transfer"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:@+=-]{0,127}$`)

// CheckID refuses an ID that would not do as a file name or in a link.
func CheckID(id string) error {
	if id != "" && !validID.MatchString(id) {
		return fault.New(fault.Usage, "%q cannot be a run ID. Use up to 128 letters, digits, dots, dashes and underscores.", id)
	}
	return nil
}

// Submit records a run, or finds the one that the same order made before under the same ID.
func (c *Client) Submit(ctx context.Context, id string, order Order) (record.Run, error) {
	if _, err := c.Site.Config(); err != nil {
		return record.Run{}, err // Nobody would be told how the run ends.
	}
	if id == "" {
		id = fmt.Sprintf("%s-%s-%s", strings.ReplaceAll(string(order.Command), " ", "-"),
			time.Now().Format("20060102-150405"), strings.ToLower(rand.Text()[:5]))
	}
	here := c.Engine.Identity()
	origin := record.Origin{
		By: Caller(), Arguments: order.Arguments, Workflow: order.Workflow(), Summary: order.Summary(),
		Queue: workflows.TaskQueue(c.Site.Name), OwnWorker: here.Local, Temporal: &here,
		Reason: order.Request.Reason, Git: order.Git,
	}
	if order.Command == wire.RunPlan {
		origin.TakesUp = order.Request.RetryOf
	}
	if origin.OwnWorker {
		origin.Queue += "-" + id
	}
	upload, err := c.listUpload(&order.Request)
	if err != nil {
		return record.Run{}, err
	}
	work := order
	work.Request.Reason = "" // The same work for another reason is still a repeat.
	if origin.Fingerprint, err = work.Fingerprint(c.Store); err != nil {
		return record.Run{}, err
	}
	run, err := c.Store.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		run, err = c.create(ctx, record.Run{ID: id, Root: id, WorkflowID: id, Command: order.Command, Origin: origin}, order, upload)
	}
	if err == nil && (run.Origin.Fingerprint != origin.Fingerprint || run.Project != c.Site.Name) {
		return record.Run{}, fault.New(fault.Usage,
			"The run %s already exists, with other arguments. Choose another --run-id, or see it with: starter run show %[1]s", id)
	}
	return run, err
}

// create returns the run on record, which is another caller's if that one was faster.
func (c *Client) create(ctx context.Context, wanted record.Run, order Order, upload transfer.Source) (run record.Run, err error) {
	if wanted.Request, wanted.Origin.Input, err = order.placeWithUpload(ctx, c.Store, upload); err != nil {
		return run, err
	}
	if run, err = c.Store.CreateRun(ctx, wanted); run.Request == wanted.Request {
		c.submitted = run.ID
	} else if err == nil {
		dropRequest(ctx, c.Store, wanted.Request)
	}
	return run, err
}

// Start starts a submitted run's workflow, unless that has been done. It returns the execution,
// or nothing if another caller has just started it.
func (c *Client) Start(ctx context.Context, run record.Run) (execution string, err error) {
	if run.Execution != "" || !run.Status.IsOpen() || run.Origin.Workflow == "" {
		return run.Execution, nil
	}
	execution, err = c.Engine.Start(ctx, engine.Launch{
		WorkflowID: run.WorkflowID, Workflow: run.Origin.Workflow, Queue: run.Origin.Queue, Input: run.Origin.Input,
		Request: run.Request, Eager: run.Origin.OwnWorker, Summary: run.Origin.Summary,
		Project: c.Site.Name, Command: run.Command,
		Details: fmt.Sprintf("Started by %s. For every target's result: `starter run show %s`", markdown.Escape(run.Origin.By), run.ID),
	})
	if errors.Is(err, engine.ErrStarted) {
		return "", c.checkOurs(ctx, run)
	} else if err != nil {
		return "", fault.New(fault.Engine, "Temporal did not confirm the start of run %s: %v. Go on with: starter run attach %[1]s", run.ID, err)
	}
	return execution, nil
}

// checkOurs tells a start that was repeated from a stranger's workflow with the same ID.
func (c *Client) checkOurs(ctx context.Context, run record.Run) error {
	if found, err := c.Engine.Describe(ctx, refOf(run)); err != nil || found.Request == run.Request {
		return err
	}
	taken := fault.New(fault.Usage, "Temporal already has another workflow with the ID %s. Choose another --run-id. "+
		"If the store has been restored, that may be this same work, so check its targets first.", run.ID)
	return errors.Join(taken, c.Store.FinishRun(ctx, run.ID, wire.Failed, 0, record.Ending{Error: taken}))
}

// Caller names the person at this machine.
func Caller() string {
	name := fmt.Sprint("uid ", os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	if behind := os.Getenv("SUDO_USER"); behind != "" && behind != name {
		name = behind + " as " + name
	}
	hostname, _ := os.Hostname() // A name alone will do.
	return name + "@" + hostname
}
