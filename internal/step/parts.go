package step

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
)

// PartOrder asks for one part of a tree.
type PartOrder struct {
	// Name is unique in the tree, and the same each time that the part is asked for.
	Name string
	// Parent is the ID of a group. Empty means the root.
	Parent string
	Call   record.Call

	Command wire.Command
	// Input is the workflow's, less its request. History shows it.
	Input json.RawMessage
	// Request is sealed.
	Request record.Request
	// Targets are names that the inventory has selected. Terraform's commands take none.
	Targets []string
	// Here makes its one target this machine, whatever the inventory says of that name.
	Here bool
}

// PreparePart makes a part, with its targets as hosts has them now. The caller records it.
func (r *Runner) PreparePart(ctx context.Context, root *scope.Root, hosts *inventory.Inventory, order PartOrder) (store.NewPart, wire.Part, error) {
	added, err := r.newPart(ctx, root, hosts, order)
	origin := added.Run.Origin
	part := wire.Part{ID: added.Run.ID, Workflow: origin.Workflow, Input: origin.Input, Summary: order.Call.Summary()}
	if err == nil {
		part.Small = r.makeSmall(root, &added)
	}
	return added, part, err
}

// maxSmall is the most targets of a part that runs inside its root. Past it, one activity for each
// target spreads the work among workers.
const maxSmall = 25

// makeSmall binds a part to its root's execution, if it can do without a workflow of its own.
func (r *Runner) makeSmall(root *scope.Root, part *store.NewPart) *wire.SmallPart {
	run := &part.Run
	if !run.Command.IsBrief() || len(part.Entries) > maxSmall || run.Origin.Fleet.Targets != len(part.Entries) {
		return nil
	}
	// An input that has anything else is for its workflow to read.
	var input struct {
		Request, Timeout, Task string
		Retries                *int
		Noop                   bool
		CatchErrors            bool `json:"catch_errors"`
	}
	decoder := json.NewDecoder(bytes.NewReader(run.Origin.Input))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&input) != nil {
		return nil
	}
	timeout, err := wire.ParseDuration(cmp.Or(input.Timeout, "0"))
	if err != nil {
		return nil
	}
	run.Execution, run.Origin.InRoot = root.Run.Execution, true
	part.Spec = &wire.Spec{Command: run.Command, Request: input.Request, Object: input.Task, Noop: input.Noop, Retries: input.Retries, Timeout: timeout}
	small := &wire.SmallPart{Run: run.ID, Step: run.Command.FinalStep(), Targets: len(part.Entries), CatchErrors: input.CatchErrors}
	if slices.ContainsFunc(part.Entries, func(entry record.Entry) bool { return entry.AtHome }) {
		small.Queue = r.HomeQueue
	}
	return small
}

func (r *Runner) newPart(ctx context.Context, root *scope.Root, hosts *inventory.Inventory, order PartOrder) (part store.NewPart, err error) {
	run := root.Run.NewPart(order.Name, order.Parent, order.Command, order.Call)
	run.Request, run.Origin.Workflow = r.Store.Fingerprint([]byte(root.Run.Execution+" "+run.ID)), order.Command.Workflow()
	if run.Origin.Input, err = record.WithRequest(order.Input, run.Request); err != nil {
		return part, err
	}
	order.Request.Interactive, order.Request.Detached = root.Request.Interactive, root.Request.Detached
	part = store.NewPart{Run: run, Request: order.Request}
	if order.Command.IsTerraform() {
		return part, nil
	}
	part.Entries = make([]record.Entry, len(order.Targets))
	for i, name := range order.Targets {
		if order.Here {
			part.Entries[i].Target = &target.Target{Name: name, Transport: target.Local}
		} else if part.Entries[i].Target, err = hosts.Layered(ctx, name); err != nil {
			return part, err
		}
	}
	if part.Entries, err = withProxies(ctx, hosts, part.Entries); err != nil {
		return part, err
	}
	if kindOf(order.Command.FinalStep()).pin != nil {
		return part, nil // It needs a step of its own before its first target.
	}
	window, err := Window(root)
	part.Run.Origin.Fleet = &wire.Fleet{
		Positions: len(part.Entries), Targets: len(order.Targets), Pace: wire.Pace{Window: window}, HomeQueue: r.HomeQueue,
	}
	return part, err
}

// Window is the most targets that a tree has in flight.
func Window(root *scope.Root) (int, error) {
	content, err := root.Content()
	if err != nil {
		return 0, err
	}
	return windowFor(cmp.Or(root.Spec.Concurrency, content.Project.Concurrency)), nil
}

// takeSlot keeps the parts that run side by side to their root's one window.
func (v *visit) takeSlot(ctx context.Context) error {
	if !v.part.SharesWindow() || v.stage.Step == wire.StepCompile || v.part.Run.Command.IsTerraform() {
		return nil
	}
	window, err := Window(v.part.Root)
	if err == nil {
		err = v.part.TakeSlot(ctx, store.StepKey{Position: v.entry.Position, Step: v.stage.Step}, window, v.attempt.Number > 1)
	}
	if v.part.IsCancelled() {
		return nil // The step starts nothing, but may have a job to stop.
	}
	return err
}
