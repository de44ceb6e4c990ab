package retry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan/retry"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// try is one run of a plan. Each word of the plan is a line: [BRANCH:]COMMAND[=ARGUMENT]@TARGETS, with
// a ? if it catches errors. The argument is not in the line's text, as if it came from a variable.
// "now" reads the clock, "stop" is fail_plan, and "cancel" a cancel.
type try struct {
	plan string
	// fails and loses list work as COMMAND@TARGET. It fails once for each mention, or has an unknown outcome.
	fails, loses string
	moved        string
	yes, unknown bool
	// does is the work that is done, and "ask:" the calls that need consent.
	does string
}

type project struct {
	try
	lines []string
}

func textOf(word string) string {
	call := word[strings.Index(word, ":")+1:]
	command, targets, _ := strings.Cut(call, "@")
	command, _, _ = strings.Cut(command, "=")
	return command + "@" + targets
}

func (p project) Copies(_, text string) (count int) {
	for _, word := range p.lines {
		if textOf(word) == text {
			count++
		}
	}
	return count
}

func (p project) HasMoved(target string, _ record.Kept) bool { return target == p.moved }

func (p project) entry(number int) record.PlanEntry {
	word := p.lines[number]
	trace := &record.Trace{Role: record.RoleChange, Text: textOf(word), Copies: p.Copies("", textOf(word)), Kin: len(p.lines)}
	if branch, rest, has := strings.Cut(word, ":"); has {
		trace.Strand, word = "/"+branch, rest
	}
	word, trace.Caught = strings.CutSuffix(word, "?")
	command, targets, _ := strings.Cut(word, "@")
	entry := record.PlanEntry{Kind: record.PlanCall, ID: fmt.Sprint(number), Function: "run_command", Digest: command, Targets: strings.Split(targets, ""), Trace: trace}
	if command == "now" {
		entry.Kind, entry.Function, trace.Role = record.PlanRecord, "Timestamp", record.RoleValue
	}
	return entry
}

func (p project) run(id string, before []retry.Earlier) (run retry.Earlier, did []string) {
	ledger := &retry.Ledger{IncludeUnknown: p.unknown}
	for _, earlier := range append([]retry.Earlier{{}}, before...) {
		ledger.Add(earlier)
	}
	run = retry.Earlier{ID: id, Parts: map[string]record.Run{}, Ends: map[string][]retry.End{}}
	log := func(entry record.PlanEntry) { run.Entries = append(run.Entries, entry); ledger.Note(entry) }
	fails := strings.Fields(p.fails)
	for number, word := range p.lines {
		if word == "stop" {
			run.Outcome = &record.PlanOutcome{Error: fault.New("bolt/plan-failure", "")}
		}
		if word == "stop" || word == "cancel" {
			break
		}
		entry := p.entry(number)
		if decided := ledger.Decide(entry, false, p); decided.Repeats() {
			allowed := &record.Reuse{}
			for _, repeat := range ledger.Repeats([]retry.Decision{decided}, p) {
				did, allowed.Allowed = append(did, "ask:"+repeat.Title+"@"+strings.Join(repeat.Targets, "")), append(allowed.Allowed, repeat.Key)
			}
			if !p.yes {
				run.Outcome = &record.PlanOutcome{Error: fault.New(retry.KindUnconfirmed, "")}
				break
			}
			log(record.PlanEntry{Kind: record.PlanAnswer, ID: entry.ID, Reuse: allowed})
		}
		entry.Reuse = new(ledger.Decide(entry, false, p).Reuse)
		if entry.Kind == record.PlanRecord && entry.KeptAt(0) == nil {
			did = append(did, "now")
		}
		part, failures := id+"."+entry.ID, record.Document{}
		run.Parts[part] = record.Run{Origin: record.Origin{Call: &record.Call{Title: entry.Digest}}}
		for i, name := range entry.Targets {
			end := retry.End{Kept: record.Kept{Status: wire.Success, Run: part, Step: wire.StepCommand}}
			if work := entry.Digest + "@" + name; entry.KeptAt(i) != nil {
				end.Kept = *entry.KeptAt(i)
			} else {
				if at := slices.Index(fails, work); at >= 0 {
					end.Status, fails = wire.Failure, slices.Delete(fails, at, at+1)
				} else if work == p.loses {
					end.Status, end.Kind = wire.Failure, fault.OutcomeUnknown
				}
				did, run.Ends[part], entry.Part = append(did, work), append(run.Ends[part], end), &wire.Part{ID: part}
			}
			if end.Status == wire.Failure && !entry.Trace.Caught {
				failures = append(failures, record.Piece{Target: name, Status: end.Status, Run: end.Run})
			}
		}
		if log(entry); entry.Part != nil {
			log(record.PlanEntry{Kind: record.PlanAnswer, ID: entry.ID})
		}
		if len(failures) > 0 {
			run.Outcome = &record.PlanOutcome{Error: fault.New(fault.RunFailure, ""), Details: failures}
			break
		}
	}
	return run, did
}

func TestARetryNeitherRepeatsNorSkipsAChangeUnasked(t *testing.T) {
	for name, tries := range map[string][]try{
		"the failed call on its unfinished targets": {
			{plan: "x@ab y@abc z@ab", fails: "y@b y@c"}, {fails: "y@c", does: "y@b y@c"}, {does: "y@c z@a z@b"},
		},
		"identical calls count one by one":    {{plan: "r@a r@a x@a r@a", fails: "x@a"}, {does: "x@a r@a"}},
		"one of two identical calls, removed": {{plan: "r@a c@b r=2@a", fails: "r=2@a"}, {plan: "c@b r@a", does: "ask:r@a"}},
		"a branch does not take another's":    {{plan: "1:x@a 1:r@c 2:x@b 2:r@c", fails: "x@b"}, {plan: "2:x@b 2:r@c", does: "x@b ask:r@c"}},
		"a call that is put in":               {{plan: "x@a y@ab", fails: "y@b"}, {plan: "new@a x@a fix@ab y@ab", does: "new@a fix@a fix@b y@b"}},
		"a call that is taken out":            {{plan: "x@a y@a z@a", fails: "y@a"}, {plan: "y@a z@a", does: "y@a z@a"}},
		"calls that change places":            {{plan: "x@a y@a z@a", fails: "z@a"}, {plan: "y@a x@a z@a", does: "z@a"}},
		"a target that joins":                 {{plan: "x@a y@a", fails: "y@a"}, {plan: "x@ba y@ba", does: "x@b y@b y@a"}},
		"edited calls are listed together": {
			{plan: "x@a y@a k@a z@a", fails: "z@a"}, {plan: "X@a Y@a k@a z@a", does: "ask:x@a ask:y@a"},
			{yes: true, fails: "z@a", does: "ask:x@a ask:y@a X@a Y@a z@a"}, {fails: "z@a", does: "z@a"},
			{plan: "x@a Y@a k@a z@a", does: "ask:X@a ask:x@a"},
		},
		"a variable that has changed":       {{plan: "x=1@a z@a", fails: "z@a"}, {plan: "x=2@a z@a", does: "ask:x=1@a"}},
		"the failed call, mended":           {{plan: "x@a y@ab z@a", fails: "y@b"}, {plan: "x@a Y@ab z@a", does: "Y@b z@a"}},
		"mended, or a new call before it":   {{plan: "y@ab", fails: "y@b"}, {plan: "fix@ab Y@ab", does: "ask:y@a"}},
		"an item put into a loop":           {{plan: "i=1@ab i=2@ab", fails: "i=2@b"}, {plan: "i=1@ab i=3@ab", does: "ask:i=2@a"}},
		"a retry that gets nowhere":         {{plan: "now x@a y@a", fails: "y@a"}, {plan: "stop"}, {plan: "now cancel"}, {plan: "now x@a y@a", does: "y@a"}},
		"a failure that the plan got past":  {{plan: "probe@a? x@a y@a", fails: "probe@a y@a"}, {does: "y@a"}},
		"a caught failure that stopped it":  {{plan: "x@ab? stop", fails: "x@b"}, {plan: "x@ab? y@a", does: "x@b y@a"}},
		"polling that came right":           {{plan: "up@a? up@a? up@a? x@a? stop", fails: "up@a up@a x@a"}, {does: "x@a"}},
		"a failure that is no more caught":  {{plan: "x@a? y@a", fails: "x@a y@a"}, {plan: "x@a y@a", does: "x@a y@a"}},
		"a cancel after a failure":          {{plan: "p@a? x@ab? cancel", fails: "p@a x@b"}, {plan: "p@a? x@ab?", does: "x@b"}},
		"a clock on which nothing depended": {{plan: "now x@a now stop"}, {plan: "now x@a now y@a", does: "now y@a"}},
		"an unknown outcome": {
			{plan: "x@ab y@a", loses: "x@a", fails: "x@b"}, {does: "x@b"}, {plan: "X@ab y@a"}, {plan: "new@c Z@ab y@a", does: "new@c ask:X@ab"},
			{plan: "X@ab y@a", unknown: true, does: "X@a y@a"},
		},
		"a target with another address": {
			{plan: "x@ab y@ab z@ab", fails: "z@b"}, {moved: "b", does: "ask:x@b ask:y@b"}, {moved: "b", yes: true, does: "ask:x@b ask:y@b x@b y@b z@b"},
		},
		"another address for work that had failed": {{plan: "x@ab", fails: "x@b"}, {moved: "b", does: "x@b"}},
	} {
		t.Run(name, func(t *testing.T) {
			var chain []retry.Earlier
			var lines []string
			for i, c := range tries {
				if c.plan != "" {
					lines = strings.Fields(c.plan)
				}
				run, did := project{c, lines}.run(fmt.Sprint("run", i), chain)
				if chain = append(chain, run); i > 0 {
					assert.Equal(t, c.does, strings.Join(did, " "), "retry %d", i)
				}
			}
		})
	}
}
