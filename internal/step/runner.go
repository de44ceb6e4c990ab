// Package step takes the steps of a run: what each kind does on a target, and what a run needs
// before its first. It knows nothing of Temporal.
//
// Every step is safe to take again. A failure of the user's input or of a target is stored and
// returned as data; an error means that the step should be taken again.
package step

import (
	"context"
	"sync"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Runner is what the steps of one worker share.
type Runner struct {
	Store   *store.Store
	Pool    *transport.Pool
	Journal *journal.Runner
	// HomeQueue reaches this machine's workers only.
	HomeQueue string
	// HasEnded notices a run whose workflow ended without closing it.
	HasEnded func(context.Context, record.Run) bool
	// Count is told of each result, for metrics.
	Count func(ctx context.Context, step wire.Step, outcome string)

	// parsing admits one large result of a task at a time, since it must be read whole.
	parsing sync.Mutex
}

// Attempt is one of the times that a step of a run is taken.
type Attempt struct {
	*scope.Part
	// Number counts from 1.
	Number int
	// Due is when the step was asked for. It is the same for all attempts, on all workers.
	Due time.Time
}

// kind is what one kind of step does.
type kind struct {
	// check, if set, loads what the step needs, so that a fault in it shows before any host is touched.
	check func(*scope.Part) error
	// pin, if set, records the version of an input that is too big to keep.
	pin func(context.Context, *scope.Part) error
	// take keeps its own result. A fault that it returns becomes the target's failure.
	take func(context.Context, *visit) error
	// onHostsOnly refuses devices.
	onHostsOnly bool
}

func kindOf(step wire.Step) kind {
	return map[wire.Step]kind{
		wire.StepWait:     {take: waitForSSH},
		wire.StepInstall:  {take: runHook},
		wire.StepFacts:    {take: runFactsTask},
		wire.StepCompile:  {take: compileCatalog},
		wire.StepPreview:  {take: applyCatalog},
		wire.StepApply:    {take: applyCatalog, check: loading(readManifest)},
		wire.StepQuery:    {take: queryResources},
		wire.StepLookup:   {take: lookUp, check: checkLookup},
		wire.StepTask:     {take: runTask, check: loading(bindTask)},
		wire.StepCommand:  {take: runCommand, check: checkCommand, onHostsOnly: true},
		wire.StepScript:   {take: runScript, check: loading(readScript), onHostsOnly: true},
		wire.StepUpload:   {take: uploadFile, pin: checkUpload, onHostsOnly: true},
		wire.StepDownload: {take: downloadFile, check: checkDownload, onHostsOnly: true},
		wire.StepReboot:   {take: rebootHost, check: checkReboot, onHostsOnly: true},
	}[step]
}

func loading[T any](load func(*scope.Part) (T, error)) func(*scope.Part) error {
	return func(part *scope.Part) error {
		_, err := scope.Once(part, load)
		return err
	}
}
