package render

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

const eraseLine = "\r\x1b[K"

// Progress shows a run as it goes: a live line on a terminal, and plain lines elsewhere.
type Progress struct {
	Out io.Writer
	// Width gives the terminal's. It is nil if Out is not one.
	Width func() int
	// Stream, if set, receives the targets' output.
	Stream io.Writer
	Since  time.Time
	// Verbose shows more of a plan's messages.
	Verbose bool
	// Story, if set, takes from Out the starts and ends of calls, and what a plan says with out::.
	Story io.Writer
	// Results, if set, writes those of a call that has ended.
	Results func(out io.Writer, call string)

	// Least, if set, is the console's level, which then decides what is said on Out.
	Least Threshold
	// Watch, if set, sees each event when it is its turn to be shown.
	Watch func(record.Event)

	// own is the run's own stage. A tree has one for each call that is running, and the titles of its groups.
	own           *stage
	calls         map[string]*stage
	groups        map[string]string
	finishedCalls int

	lines lineJoiner
	// drawn counts the live lines on the screen.
	drawn int
	// held has the events that came while a question was on the screen. It is nil otherwise.
	held []record.Event
}

// Hold keeps the screen as it is, for a question, until Release.
func (p *Progress) Hold() {
	p.Clear()
	p.held = append([]record.Event{}, p.held...)
}

// Release shows what has come since Hold.
func (p *Progress) Release() {
	held := p.held
	p.held = nil
	for _, event := range held {
		p.Add(event)
	}
}

// Add takes the run's next event.
func (p *Progress) Add(event record.Event) {
	if p.held != nil {
		p.held = append(p.held, event)
		return
	}
	if p.Watch != nil {
		defer p.Watch(event)
	}
	s := p.stageOf(event)
	// A call says when it starts and ends, and so not what each target does.
	plain := p.Width == nil && s.title == ""
	switch event.Kind {
	case record.EventOutput:
		// An apply says on stderr what it waits for. What its execs printed comes with its result.
		if p.Stream != nil || event.Terraform || (event.Step.RunsCatalog() && event.Stream == journal.Stderr) {
			p.lines.add(event, p.output)
		}
	case record.EventBegan:
		p.begin(event)
		p.tell(event, !event.Quiet)
	case record.EventEnded:
		if !event.Group {
			p.finishedCalls++
		}
		delete(p.calls, event.Part)
		delete(p.groups, event.Part)
		if p.Results != nil && !event.Group && !event.Quiet {
			p.Clear()
			p.Results(cmp.Or(p.Story, p.Out), event.Part)
		}
		p.tell(event, !event.Quiet)
	case record.EventStage:
		s.step, s.total, s.done, s.failed = string(event.Step), event.Count, 0, 0
		p.say(event, plain)
	case record.EventStarted:
		if event.Terraform {
			s.step, s.total, s.done, s.failed = "terraform "+string(event.Step), 1, 0, 0
		}
		_, again := s.running[event.Target]
		p.say(event, event.Terraform && plain && !again)
		s.running[event.Target] = event.At
	case record.EventFinished:
		p.finish(s, event, plain)
	case record.EventMessage:
		if shown := event.Level.IsShown(p.Verbose); event.Level.IsOutput() {
			p.tell(event, shown)
		} else {
			p.say(event, shown)
		}
	case record.EventWarning, record.EventNotice:
		p.say(event, true)
	}
}

func (p *Progress) finish(s *stage, event record.Event, plain bool) {
	const failuresShownLive = 10
	p.lines.finish(event, p.output)
	delete(s.running, event.Target)
	if event.Status == wire.Failure {
		s.failed++
	} else {
		s.done++
	}
	p.say(event, plain || (event.Status == wire.Failure && s.failed <= failuresShownLive))
}

func (p *Progress) output(from record.Event, line string) {
	switch {
	case p.Stream != nil:
		p.Clear()
		fmt.Fprintln(p.Stream, labelled(from.Target, from.Stream, line))
	case !from.Terraform:
		p.Println(labelled(from.Target, "", line))
	case from.Stream == journal.Stdout:
		if text, worthShowing := terraform.Progress(line); worthShowing {
			p.Println(Text(text))
		}
	}
}

func (p *Progress) say(event record.Event, wanted bool) {
	if event.Terraform {
		event.Target = ""
	}
	if p.Least != "" {
		wanted = p.Least.Takes(levelOf(event))
	}
	if wanted {
		p.Println(labelled(event.Target, "", sentence(event)))
	}
}

func (p *Progress) tell(event record.Event, wanted bool) {
	if p.Least != "" && p.Story == nil && !event.Level.IsOutput() {
		wanted = wanted && p.Least.Takes(levelOf(event))
	}
	if wanted {
		p.Clear()
		fmt.Fprintln(cmp.Or(p.Story, p.Out), Text(sentence(event)))
	}
}

// Println writes text that is already safe, above the live line.
func (p *Progress) Println(text string) {
	p.Clear()
	fmt.Fprintln(p.Out, text)
}
