package webui

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const (
	// A page has this much of each end of a target's output, and of a run's other texts.
	shortEnd, longEnd = 8 << 10, 128 << 10
	// maxText bounds a text that is served by itself. It has room for both streams of one job.
	maxText = 40 << 20
)

// The names of a run's texts. A target's is its number among the items.
const (
	textSubject   = "subject"
	textError     = "error"
	textQuestions = "questions"
	textValue     = "value"
	textFailure   = "terraform-error"
	textChanges   = "changes"
	textPlan      = "terraform-plan"
	textOutput    = "terraform-output"
	textOutputs   = "outputs"
)

// block is a text, or its two ends if it is long.
type block struct {
	Head, Tail string
	// Whole is the path of the whole text, if this is not it.
	Whole string
}

func (v *visit) block(name, text string, end int) block {
	if len(text) <= 2*end {
		return block{Head: text}
	}
	head, tail := text[:end], text[len(text)-end:]
	// Whole lines read better, and split no character.
	if at := strings.LastIndexByte(head, '\n'); at > end/2 {
		head = head[:at]
	}
	if at := strings.IndexByte(tail, '\n'); at >= 0 && at < end/2 {
		tail = tail[at+1:]
	}
	return block{Head: strings.Clone(head), Tail: strings.Clone(tail), Whole: v.textPath(name)}
}

func (v *visit) textPath(name string) string { return pathOf(v.run.ID) + "/text/" + name }

var errFull = errors.New("the text is past its limit")

// limited takes only so much.
type limited struct {
	out  io.Writer
	left int
}

func (l *limited) Write(text []byte) (int, error) {
	fits := text[:min(len(text), max(l.left, 0))]
	written, err := l.out.Write(fits)
	if l.left -= len(text); err == nil && l.left < 0 {
		err = errFull
	}
	return written, err
}

// plainText begins a response that a browser shows as it is. End says if it was cut.
func plainText(w http.ResponseWriter, rest string) (out *limited, end func(error)) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	buffered := bufio.NewWriter(w)
	out = &limited{buffered, maxText}
	return out, func(err error) {
		if out.left < 0 {
			fmt.Fprintf(buffered, "\n[cut at %d MiB: `%s` has the rest]\n", maxText>>20, render.Line(rest))
		} else if err != nil {
			fmt.Fprintf(buffered, "\n[cut, as the rest could not be read: %s]\n", render.Line(err.Error()))
		}
		_ = buffered.Flush() // The browser has gone.
	}
}

func serveText(v *visit, w http.ResponseWriter, r *http.Request) error {
	ctx, name := r.Context(), r.PathValue("name")
	shown, err := v.outline(ctx)
	if err != nil {
		return err
	}
	text, err := v.text(ctx, shown, name)
	if err != nil {
		return err
	}
	out, end := plainText(w, "starter run show "+v.run.ID)
	end(record.EachPiece(strings.NewReader(text), func(piece []byte) error {
		_, err := io.WriteString(out, render.Text(string(piece)))
		return err
	}))
	return nil
}

func (v *visit) text(ctx context.Context, shown *report.Report, name string) (string, error) {
	switch name {
	case textSubject:
		return report.Subject(ctx, v.Store, v.run), nil
	case textQuestions:
		return v.questions(ctx, shown)
	case textError:
		return errorText(v.run), nil
	case textValue:
		value, _, err := planValue(ctx, shown, maxText+1)
		return value, err
	case textFailure, textChanges, textPlan, textOutput, textOutputs:
		texts, err := v.terraformTexts(ctx, shown)
		return texts[name], err
	}
	number, err := strconv.Atoi(name)
	if err != nil || number < 0 || number >= len(shown.Items) {
		return "", fmt.Errorf("the text %q is %w", name, store.ErrNotFound)
	}
	return render.Gist(ctx, shown, shown.Items[number])
}

// planValue is what a plan returned, up to a limit.
func planValue(ctx context.Context, shown *report.Report, limit int) (text string, cut bool, err error) {
	var value strings.Builder
	if err = render.PlanValue(ctx, &limited{&value, limit}, shown); errors.Is(err, errFull) {
		return value.String(), true, nil
	} else if err != nil || value.Len() == 0 || value.String() == "null" {
		return "", false, err
	}
	return render.Pretty(json.RawMessage(value.String())), false, nil
}

// serveLog prints what `starter run logs` does.
func serveLog(v *visit, w http.ResponseWriter, r *http.Request) error {
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	out, end := plainText(w, "starter run logs "+v.run.ID)
	log := &render.Log{Target: v.query.Get("target"), Emit: func(line render.LogLine) {
		if line.Print(out); out.left < 0 {
			stop()
		}
	}}
	wholeTree := v.run.ID == v.run.Root || v.run.Command == wire.Group
	_, err := v.Store.EventsWithOutput(ctx, v.run.Root, 0, func(event record.Event) {
		if wholeTree || event.Part == v.run.ID {
			log.Add(event)
		}
	})
	end(err)
	return nil
}
