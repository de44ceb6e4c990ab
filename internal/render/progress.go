package render

import (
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

	step         string
	total        int
	done, failed int
	running      map[string]bool
	lines        lineJoiner
	drawn        bool
}

// Add takes the run's next event.
func (p *Progress) Add(event record.Event) {
	if p.running == nil {
		p.running = map[string]bool{}
	}
	live := p.Width != nil
	switch event.Kind {
	case record.EventOutput:
		// An apply says on stderr what it waits for. What its execs printed comes with its result.
		if p.Stream != nil || event.Terraform || (event.Step == wire.StepApply && event.Stream == journal.Stderr) {
			p.lines.add(event, p.output)
		}
	case record.EventStage:
		p.step, p.total, p.done, p.failed = string(event.Step), event.Count, 0, 0
		p.say(event, !live)
	case record.EventStarted:
		if event.Terraform {
			p.step, p.total, p.done, p.failed = "terraform "+string(event.Step), 1, 0, 0
		}
		p.say(event, event.Terraform && !live && !p.running[event.Target])
		p.running[event.Target] = true
	case record.EventFinished:
		p.finish(event)
	case record.EventWarning, record.EventNotice:
		p.say(event, true)
	}
}

func (p *Progress) finish(event record.Event) {
	const failuresShownLive = 10
	p.lines.finish(event.Target, p.output)
	delete(p.running, event.Target)
	if event.Status == wire.Failure {
		p.failed++
	} else {
		p.done++
	}
	p.say(event, p.Width == nil || (event.Status == wire.Failure && p.failed <= failuresShownLive))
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
	if wanted {
		p.Println(labelled(event.Target, "", sentence(event)))
	}
}

// Println writes text that is already safe, above the live line.
func (p *Progress) Println(text string) {
	p.Clear()
	fmt.Fprintln(p.Out, text)
}

// Clear removes the live line.
func (p *Progress) Clear() {
	if p.drawn {
		fmt.Fprint(p.Out, eraseLine)
	}
	p.drawn = false
}

// Draw updates the live line.
func (p *Progress) Draw() {
	if p.Width == nil {
		return
	}
	const barWidth = 16
	elapsed := time.Since(p.Since).Round(time.Second)
	line := fmt.Sprintf("starting · %s", elapsed)
	if p.step != "" {
		line = fmt.Sprintf("%s %s %d/%d done, %d failed, %d running · %s",
			p.step, Bar(p.done+p.failed, p.total, barWidth), p.done, p.total, p.failed, len(p.running), elapsed)
	}
	// A line that wrapped could not be erased.
	fmt.Fprint(p.Out, eraseLine+wire.Shorten(line, max(p.Width()-1, barWidth)))
	p.drawn = true
}
