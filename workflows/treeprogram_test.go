package workflows_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/rivet/rivet/activities"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

var branchNames, hostNames = []string{"left", "middle", "right"}, []string{"a", "b", "c"}

// branches is a program of three branches. Each takes its parts one after another, on a group of
// its own whose members change. It keeps nothing in memory, so any worker can take the next turn.
type branches struct {
	scopes    *scope.Scopes
	partsEach int
	// applies makes the second part of two branches an apply.
	applies bool
}

func (b branches) register(registry activities.Registry) {
	registry.RegisterActivityWithOptions(b.advance, activity.RegisterOptions{Name: "TestProgram"})
}

// membersAt is one host, or on every tenth part two.
func membersAt(branch, number int) []string {
	members := []string{hostNames[(branch+number)%3]}
	if number%10 == 9 {
		members = append(members, hostNames[(branch+number+1)%3])
	}
	return members
}

func (b branches) advance(ctx context.Context, in wire.Advance) (progress wire.Progress, err error) {
	go func() {
		for scope.Sleep(ctx, 200*time.Millisecond) == nil {
			activity.RecordHeartbeat(ctx)
		}
	}()
	own, release, err := b.scopes.Acquire(ctx, in.Run)
	if err != nil {
		return progress, err
	}
	defer release()
	root, records := own.Root, b.scopes.Store
	rows, err := records.PlanLogRows(ctx, in.Run)
	if err != nil {
		return progress, err
	}
	all, err := records.Parts(ctx, in.Run)
	if err != nil {
		return progress, err
	}
	taken, busy := map[string]int{}, map[string]bool{}
	for _, part := range all {
		if part.Command != wire.Group {
			again := wire.Part{ID: part.ID, Workflow: part.Origin.Workflow, Input: part.Origin.Input}
			if part.Origin.InRoot {
				again.Small = &wire.SmallPart{Run: part.ID, Step: wire.StepCommand, Targets: part.TargetCount}
			}
			progress.Parts = append(progress.Parts, again)
			taken[part.Parent]++
			busy[part.Parent] = busy[part.Parent] || part.Status.IsOpen()
		}
	}
	progress.Done = true
	var commit store.PlanCommit
	for branch, name := range branchNames {
		group := root.Run.NewPart(name, "", wire.Group, record.Call{Title: "branch " + name})
		if taken[group.ID] == 0 {
			commit.Opened, commit.Events = append(commit.Opened, group), append(commit.Events, group.Began(nil))
		}
		switch {
		case busy[group.ID]:
			progress.Done = false
		case taken[group.ID] == b.partsEach:
			commit.Closed = append(commit.Closed, store.GroupEnd{ID: group.ID, Status: wire.Completed})
		default:
			added, part, err := b.add(ctx, root, branch, taken[group.ID])
			if err != nil {
				return progress, err
			}
			commit.Parts, progress.Parts, progress.Done = append(commit.Parts, added), append(progress.Parts, part), false
		}
	}
	progress.Parts = progress.Parts[in.Started:]
	_, err = records.CommitPlan(ctx, in.Run, rows, commit)
	return progress, err
}

func (b branches) add(ctx context.Context, root *scope.Root, branch, number int) (store.NewPart, wire.Part, error) {
	name, dir := branchNames[branch], root.Site.Project.Dir
	hosts, err := root.LoadInventory(ctx)
	if err == nil {
		err = hosts.Apply(ctx, target.Change{Kind: target.AddToGroup, Group: name, Targets: membersAt(branch, number)})
	}
	if err != nil {
		return store.NewPart{}, wire.Part{}, err
	}
	order := step.PartOrder{
		Name: fmt.Sprint(name, "-", number), Parent: root.Run.ID + "." + name, Command: wire.RunCommand, Input: []byte("{}"),
		Call: record.Call{Title: "command 'work'", Label: "run_command", File: "tree.go", Line: 7},
	}
	if branch == 0 {
		order.Input = []byte(`{"concurrency": 2}`) // This takes a workflow of its own.
	}
	// Each job logs itself and how many are in flight. The fifth of each branch fails.
	order.Request.Code = fmt.Sprintf(`cd %q; mkdir -p flight/$$; echo %s $(ls flight | wc -l) >>log; sleep 0.02; rmdir flight/$$; test %d != 4`,
		dir, order.Name, number)
	if b.applies && number == 1 && branch < 2 {
		order.Command, order.Call.Title = wire.Apply, "apply catalog"
		order.Request.Code = fmt.Sprintf(`file { '%s': content => $word }`, filepath.Join(dir, order.Name))
	}
	if order.Targets, err = hosts.Select([]string{name}); err != nil {
		return store.NewPart{}, wire.Part{}, err
	}
	return (&step.Runner{Store: root.Store}).PreparePart(ctx, root, hosts, order)
}

// serveTree is a worker for the project in the working directory. It returns only an error.
func serveTree(ctx context.Context) error {
	given, _ := settings.Read(os.Getenv)
	at, err := site.Find("", given, nil)
	if err != nil {
		return err
	}
	records, err := at.OpenStore(ctx)
	if err != nil {
		return err
	}
	temporal, err := engine.Connect(ctx, engine.Options{StateDir: at.StateDir})
	if err != nil {
		return err
	}
	worker.SetBinaryChecksum("test")
	worker.SetStickyWorkflowCacheSize(100)
	polling := worker.New(temporal.Client, workflows.TaskQueue(at.Name), worker.Options{
		DeadlockDetectionTimeout: time.Minute, StickyScheduleToStartTimeout: time.Second, MaxHeartbeatThrottleInterval: time.Second,
	})
	workflows.Register(polling)
	polling.RegisterWorkflow(workflows.Tree)
	activities.New(activities.Config{Site: at, Store: records, Client: temporal.Client, Logger: slog.Default()}).Register(polling)
	branches{scopes: &scope.Scopes{Site: at, Store: records}, partsEach: 100, applies: true}.register(polling)
	return polling.Run(nil)
}
