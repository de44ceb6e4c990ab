package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
)

// console is the process's streams, and the person behind them if there is one.
type console struct {
	// calledAs is the name that the program was started by.
	calledAs string

	in          io.Reader
	out, errOut io.Writer
	// keyboard is nil if nobody can be asked.
	keyboard *os.File
	// onScreen says that errOut is a terminal, and so is not being kept in a log.
	onScreen bool
	// width is nil unless errOut is a terminal that can redraw a line.
	width func() int

	// typed delivers the line that a read in progress will get.
	typed chan typedLine
}

type typedLine struct {
	text string
	err  error
}

func newConsole() *console {
	c := &console{calledAs: filepath.Base(os.Args[0]), in: os.Stdin, out: os.Stdout, errOut: os.Stderr}
	c.onScreen = term.IsTerminal(int(os.Stderr.Fd()))
	if term.IsTerminal(int(os.Stdin.Fd())) {
		c.keyboard = os.Stdin
	} else if c.onScreen {
		c.keyboard, _ = os.Open("/dev/tty") // Stdin may be a list of targets. Nil, if this fails, is right.
	}
	if c.onScreen && os.Getenv("TERM") != "dumb" {
		c.width = func() int {
			const usual = 80
			if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
				return width
			}
			return usual
		}
	}
	return c
}

// nextLine starts to read a line, unless a read is waiting already. A read cannot be called off,
// so one that lost its purpose serves the next question. Call lineTaken after receiving.
func (c *console) nextLine() <-chan typedLine {
	if c.typed == nil {
		c.typed = make(chan typedLine, 1)
		go func(typed chan<- typedLine) {
			// A terminal delivers one line per read, so the buffer takes nothing beyond it.
			text, err := bufio.NewReader(c.keyboard).ReadString('\n')
			typed <- typedLine{text: strings.TrimRight(text, "\r\n"), err: err}
		}(c.typed)
	}
	return c.typed
}

func (c *console) lineTaken() { c.typed = nil }

// dropLateLine forgets a line that was typed for a question which had already gone.
func (c *console) dropLateLine() {
	if len(c.typed) > 0 {
		c.lineTaken()
	}
}

// askSecret reads a line without showing it.
func (c *console) askSecret(ctx context.Context, message string) (string, error) {
	if c.keyboard == nil {
		return "", fault.New(fault.Usage, "There is no terminal on which to ask %q. Run the command in one, or supply the value another way.", message)
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	restore, err := hideTyping(c.keyboard)
	if err != nil {
		return "", err
	}
	defer restore()
	fmt.Fprint(c.errOut, render.Line(strings.TrimRight(message, ": "))+": ")
	defer fmt.Fprintln(c.errOut)

	select {
	case line := <-c.nextLine():
		if c.lineTaken(); line.err == nil {
			return line.text, nil
		}
	case <-ctx.Done():
	}
	return "", fault.New(fault.Cancelled, "No answer was given to %q.", message)
}
