//go:build linux

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/wire"
)

const (
	// roundPatience is longer than Rivet's own wait for a lost host, and an outage of the store besides.
	roundPatience = 8 * time.Minute
	glance        = 50 * time.Millisecond
)

// round is one run, with what was done to it and what came of it.
type round struct {
	recipe

	rig   *rig
	began time.Time
	took  time.Duration
	// patience ends when the round has taken too long.
	patience context.Context
	// release lets the run go on from the state at which it stands.
	release func()
	// undo is called once the run has ended.
	undo []func()
	// company is whatever goes on beside the run. The checks wait for it.
	company sync.WaitGroup
	cancel  atomic.Pointer[cancellation]

	mutex sync.Mutex
	parts map[string]*sync.Mutex
	// hits are the faults that were injected. The check drops those that missed the open run.
	hits []hit
	// neighbours are the other runs of the round, as they ended.
	neighbours []harness.Run
	// stopped are the targets of a part that was terminated or cancelled alone.
	stopped []string

	printed harness.Run
	items   []harness.Item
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

func (r *rig) play(decided recipe) *round {
	patience, giveUp := context.WithTimeout(r.t.Context(), roundPatience)
	defer giveUp()
	o := &round{recipe: decided, rig: r, began: time.Now(), patience: patience, release: func() {}, parts: map[string]*sync.Mutex{}}
	arguments := o.arrange()

	open, end := context.WithCancel(patience)
	var faults sync.WaitGroup
	for _, s := range o.strikes {
		faults.Go(func() { o.strike(open, s) })
	}
	var ended bool
	o.printed, ended = r.operate(open, r.starter, o.id, arguments)
	end()
	faults.Wait()
	for _, undo := range append(o.undo, o.release) {
		undo()
	}
	o.company.Wait()
	o.took = time.Since(o.began)

	if o.checkProcesses(); ended {
		o.check()
	} else {
		o.violate(runEnds, "it is still open after %s", roundPatience)
	}
	r.history = append(r.history, o)
	return o
}

// arrange prepares the round, and returns the run's command line.
func (o *round) arrange() []string {
	o.rig.witness.expect(o.id)
	o.rig.witness.write("current", o.id)
	arguments := o.work.begin(o)
	if o.at == nil {
		return arguments
	}
	if o.at.step != "" {
		o.release = o.rig.witness.hold(o.id, o.at.step)
	} else if o.at.arrange != nil {
		o.release = sync.OnceFunc(o.at.arrange(o))
	}
	return append(arguments, o.at.flags...)
}

// window is one for a run that stands still, so that there is always a next target that must wait.
func (o *round) window() int {
	if o.at != nil {
		return 1
	}
	return window
}

// hosts are those that the round uses. Two are enough to show that a run has stopped.
func (o *round) hosts() []*host {
	if o.at != nil {
		return o.rig.hosts[:2]
	}
	return o.rig.hosts
}

// hostFlags take the hosts one at a time.
func (o *round) hostFlags() []string {
	return []string{"--concurrency", "1", "--targets", strings.Join(slices.Sorted(maps.Keys(eachHost(o))), ",")}
}

// operate does what the manual tells an operator to: start the run, and attach to it whenever the
// starter ends without its result.
func (r *rig) operate(open context.Context, starter *slot, id string, command []string) (printed harness.Run, ended bool) {
	command = append(command, "--run-id", id)
	for arguments := command; ; time.Sleep(restartPause) {
		process := starter.launch(r.command(arguments...))
		if !until(open, process.HasEnded) {
			return harness.Run{ID: id}, false
		}
		run := harness.Run{Outcome: process.Wait()}
		_ = json.Unmarshal([]byte(run.Stdout), &run) // A killed starter prints nothing, or a part.
		if run.ID == id && !wire.RunStatus(run.Status).IsOpen() {
			return run, true
		}
		if arguments = []string{"run", "attach", id}; run.Error != nil && run.Error.Kind == client.KindUnknownRun {
			arguments = command
		}
	}
}

// alongside starts another run, whose starter no fault aims at.
func (o *round) alongside(id string, command []string) (hasEnded func() bool) {
	var ended atomic.Bool
	o.rig.witness.expect(id)
	o.company.Go(func() {
		defer ended.Store(true)
		printed, _ := o.rig.operate(o.patience, &slot{t: o.rig.t, name: id}, id, command)
		o.mutex.Lock()
		defer o.mutex.Unlock()
		o.neighbours = append(o.neighbours, printed)
	})
	return ended.Load
}

func (o *round) strike(open context.Context, s strike) {
	if !until(open, func() bool { return o.isDue(s) }) {
		return
	}
	time.Sleep(s.delay)
	fault := o.prepare(s)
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

	if o.goesOn {
		o.release()
	}
	if s.kind == freezeWorker { // What it does on waking matters, even after the run has ended.
		open = context.WithoutCancel(open)
	}
	select {
	case <-time.After(s.length):
	case <-open.Done():
	}
}

func (o *round) isDue(s strike) bool {
	switch begun := len(o.rig.witness.changes(o.id)); {
	case o.at != nil && o.at.step != "":
		return o.rig.witness.hasReached(o.id, o.at.step)
	case o.at != nil:
		return o.shows(o.at.shows)
	case begun > 0 || s.afterChanges > 0:
		return begun >= s.afterChanges
	}
	// Before the first change, only the starter's first line shows that the run is open.
	return o.shows("Run " + o.id)
}

// shows reports whether the starter that is running has printed something.
func (o *round) shows(text string) bool {
	starter := o.rig.starter.current()
	if starter == nil {
		return false
	}
	_, stderr := starter.Output()
	return strings.Contains(stderr, text)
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

func (o *round) had(k kind) bool {
	return slices.ContainsFunc(o.hits, func(h hit) bool { return h.kind == k })
}

func (o *round) summary() string {
	var faults []string
	for _, h := range o.hits {
		faults = append(faults, string(h.kind))
	}
	return fmt.Sprintf("%s (%s): %d changes, %s in %s, after: %s",
		o.id, o.work.name, len(o.changed), o.printed.Status, o.took.Round(time.Second), strings.Join(faults, ", "))
}

func (o *round) report() string {
	var text strings.Builder
	for _, v := range o.violations {
		fmt.Fprintf(&text, "VIOLATION in %s, seed %d, of %q: %s\n", o.id, *seed, v.rule, v.detail)
	}
	fmt.Fprintf(&text, "began at %s; changes: %v\n", o.began.Format(time.StampMilli), o.rig.witness.changes(o.id))
	for _, h := range o.hits {
		fmt.Fprintf(&text, "%s  %s (%s) for %s\n", h.from.Format(time.StampMilli), h.kind, h.part, h.length)
	}
	return text.String() + o.logs
}
