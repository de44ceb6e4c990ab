package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
)

// prompter is the state of putting a run's prompts to the person who follows it, one at a time.
type prompter struct {
	question record.Question
	// typed is set while the question is on the screen.
	typed      <-chan typedLine
	keyboard   *os.File
	showTyping func()
	announced  []string
}

// close takes the question off the screen. Half of an answer to it, which may be a secret, must go
// neither to the next question nor to the shell.
func (p *prompter) close() {
	if p.typed != nil {
		discardTyping(p.keyboard)
	}
	if p.showTyping != nil {
		p.showTyping()
	}
	p.typed, p.showTyping = nil, nil
}

// offerPrompt asks the oldest open prompt, or says how to answer it if there is nobody to ask.
func (f *follower) offerPrompt(ctx context.Context) (err error) {
	var open []record.Question
	if f.run.Status == wire.Waiting && !f.cancelling {
		all, err := f.client.Store.Questions(ctx, f.run.Root)
		if err != nil {
			return nil //nolint:nilerr // The next poll asks again.
		}
		open = record.OpenPrompts(all)
	}
	p := &f.prompt
	if p.typed != nil && !slices.ContainsFunc(open, func(q record.Question) bool { return q.ID == p.question.ID }) {
		p.close()
		fmt.Fprintln(f.errOut) // It was answered elsewhere.
	}
	if p.showTyping != nil {
		_, _ = hideTyping(f.keyboard) // After Ctrl-Z, the shell has turned the echo on again.
	}
	for _, q := range open {
		switch {
		case f.keyboard == nil && !slices.Contains(p.announced, q.ID):
			p.announced = append(p.announced, q.ID)
			f.progress.Println(render.Line(fmt.Sprintf(f.hint("Waiting for an answer to %q. Give it with: starter run answer %s ANSWER --question %s"), q.Text, f.run.ID, q.ID)))
			for _, line := range slices.Concat(q.Preface, q.Menu()) {
				f.progress.Println("  " + render.Line(line))
			}
		case f.keyboard != nil && p.typed == nil && f.review.typed == nil:
			f.dropLateLine()
			if q.Sensitive {
				p.showTyping, err = hideTyping(f.keyboard)
			}
			f.progress.Release()
			f.progress.Hold()
			fmt.Fprint(f.errOut, render.Prompt(q))
			p.question, p.keyboard, p.typed = q, f.keyboard, f.nextLine()
		}
	}
	if p.typed == nil {
		f.progress.Release()
	}
	return err
}

func (f *follower) takePromptAnswer(ctx context.Context, line typedLine) *departure {
	f.lineTaken()
	f.prompt.typed = nil // What is typed ahead is for the next question.
	if f.prompt.close(); f.prompt.question.Sensitive || line.err != nil {
		fmt.Fprintln(f.errOut)
	}
	if line.err != nil { // Ctrl-D, or the terminal has gone.
		return &departure{served: true}
	}
	// After a mistake the question is still open, and is put again.
	if err := f.client.AnswerPrompt(ctx, f.run, f.prompt.question.ID, line.text); err != nil {
		fmt.Fprint(f.errOut, render.Indent(fault.From(err).Msg, ""))
	}
	return nil
}

func runAnswerCommand(a *app) *cobra.Command {
	var question string
	command := steeringCommand(a, "answer", "Answer a run's prompt. ANSWER may be @FILE, or - for stdin", "",
		func(ctx context.Context, run record.Run, arguments []string) error {
			if len(arguments) == 1 {
				if a.keyboard == nil {
					return fault.New(fault.Usage, "ANSWER is missing, and there is no terminal on which to ask.")
				}
				return nil // The follower asks.
			}
			text, err := a.argumentText(arguments[1])
			if err != nil {
				return err
			}
			if text != arguments[1] {
				text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
			}
			return a.client.AnswerPrompt(ctx, run, question, text)
		})
	command.Use, command.Example = "answer RUN_ID [ANSWER]", "  starter run answer plan-run-20270105-093000-k3f7q yes"
	command.Args = func(command *cobra.Command, given []string) error {
		return takes([]string{"RUN_ID", "ANSWER"}[:max(min(len(given), 2), 1)]...)(command, given)
	}
	command.Flags().StringVar(&question, "question", "", "the `ID` of the prompt, if several are open")
	return command
}
