//go:build linux

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

const (
	// roundPatience is longer than Rivet's own wait for a lost host.
	roundPatience = 6 * time.Minute
	glance        = 50 * time.Millisecond
)

// round is one run, with what was done to it and what came of it.
type round struct {
	plan

	rig   *rig
	began time.Time
	took  time.Duration

	mutex sync.Mutex
	parts map[string]*sync.Mutex
	// hits are the faults that were injected. The check drops those that missed the open run.
	hits []hit

	printed harness.Run
	// changed and stored are the witness's lines and the store's rows, as the run left them.
	changed, stored []string
	violations      []violation
	logs            string
}

type hit struct {
	strike

	part, host string
	from, to   time.Time // The injection began and was complete.
}

func (r *rig) play(p plan) *round {
	o := &round{plan: p, rig: r, began: time.Now(), parts: map[string]*sync.Mutex{}}
	require.NoError(r.t, os.WriteFile(filepath.Join(r.witness, p.id), nil, 0o600))
	require.NoError(r.t, os.Chmod(filepath.Join(r.witness, p.id), 0o666))

	open, end := context.WithTimeout(r.t.Context(), roundPatience)
	defer end()
	var faults sync.WaitGroup
	for _, s := range p.strikes {
		faults.Go(func() { o.strike(open, s) })
	}
	ended := o.operate(open)
	end()
	faults.Wait()
	o.took = time.Since(o.began)

	if o.checkProcesses(); ended {
		o.check()
	} else {
		o.violate(runEnds, "it is still open after %s", roundPatience)
	}
	r.history = append(r.history, o)
	return o
}

func (o *round) arguments() []string {
	seconds := fmt.Sprint(o.length.Seconds())
	if o.work == terraform {
		return []string{
			"terraform", "apply", "--run-id", o.id, "--dir", "infra", "--return-output",
			"--var", "run=" + o.id, "--var", "seconds=" + seconds, "--var", "witness=" + o.rig.witness,
		}
	}
	words := []string{"command", "run", shellquote.Join("sh", "-c", fixture(o.rig.t, "change.sh"), "change.sh", o.id, seconds)}
	if o.asScript {
		words = []string{"script", "run", "./change.sh", o.id, seconds}
	}
	if o.strict {
		words = append(words, "--max-failures", "0")
	}
	return append(words, "--run-id", o.id, "--targets", "all", "--concurrency", strconv.Itoa(window))
}

// operate does what the manual tells an operator to: start the run, and attach to it whenever the
// starter ends without its result.
func (o *round) operate(open context.Context) (ended bool) {
	for arguments := o.arguments(); ; time.Sleep(restartPause) {
		process := o.rig.starter.launch(o.rig.command(arguments...))
		if !until(open, process.HasEnded) {
			return false
		}
		run := harness.Run{Outcome: process.Wait()}
		_ = json.Unmarshal([]byte(run.Stdout), &run) // A killed starter prints nothing, or a part.
		if run.ID == o.id && run.Status != "running" {
			o.printed = run
			return true
		}
		if arguments = []string{"run", "attach", o.id}; run.Error != nil && run.Error.Kind == client.KindUnknownRun {
			arguments = o.arguments()
		}
	}
}

func (o *round) strike(open context.Context, s strike) {
	if !until(open, func() bool { return o.hasReached(s.afterChanges) }) {
		return
	}
	time.Sleep(s.delay)
	fault := o.rig.prepare(s, o.work)
	part := o.part(fault.part)
	part.Lock()
	defer part.Unlock()

	var heal func()
	var from time.Time
	// The victim may be between two lives.
	if !until(open, func() bool { from, heal = time.Now(), fault.inject(); return heal != nil }) {
		return
	}
	defer heal()
	o.mutex.Lock()
	o.hits = append(o.hits, hit{strike: s, part: fault.part, host: fault.host, from: from, to: time.Now()})
	o.mutex.Unlock()

	if s.kind == freezeWorker { // What it does on waking matters, even after the run has ended.
		open = context.WithoutCancel(open)
	}
	select {
	case <-time.After(s.length):
	case <-open.Done():
	}
}

func (o *round) hasReached(changes int) bool {
	if begun := len(o.rig.changes(o.id)); begun > 0 || changes > 0 {
		return begun >= changes
	}
	// Before the first change, only the starter's first line shows that the run is open.
	starter := o.rig.starter.current()
	if starter == nil {
		return false
	}
	_, stderr := starter.Output()
	return strings.Contains(stderr, "Run "+o.id)
}

func (o *round) part(name string) *sync.Mutex {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.parts[name] == nil {
		o.parts[name] = &sync.Mutex{}
	}
	return o.parts[name]
}

// until reports whether something happened before ctx ended.
func until(ctx context.Context, happened func() bool) bool {
	for ; ctx.Err() == nil; time.Sleep(glance) {
		if happened() {
			return true
		}
	}
	return false
}

// suffered reports whether a host had a fault of a certain sort.
func (o *round) suffered(host string, sort func(kind) bool) bool {
	return slices.ContainsFunc(o.hits, func(h hit) bool { return h.host == host && sort(h.kind) })
}

func (o *round) summary() string {
	return fmt.Sprintf("%s (%s): %d faults, %d changes, %s in %s",
		o.id, o.work, len(o.hits), len(o.changed), o.printed.Status, o.took.Round(time.Second))
}

func (o *round) report() string {
	var text strings.Builder
	for _, v := range o.violations {
		fmt.Fprintf(&text, "VIOLATION in %s, seed %d, of %q: %s\n", o.id, *seed, v.rule, v.detail)
	}
	fmt.Fprintf(&text, "began at %s; changes: %v\n", o.began.Format(time.StampMilli), o.rig.changes(o.id))
	for _, h := range o.hits {
		fmt.Fprintf(&text, "%s  %s (%s) for %s\n", h.from.Format(time.StampMilli), h.kind, h.part, h.length)
	}
	return text.String() + o.logs
}
