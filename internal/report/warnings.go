package report

import (
	"context"
	"fmt"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const maxWarnings, maxWarningLength = 100, 2000

// warning is one text, however many targets gave it.
type warning struct {
	text, firstTarget string
	others            map[string]bool
}

func (w warning) String() string {
	switch {
	case w.firstTarget == "":
		return w.text
	case len(w.others) == 0:
		return fmt.Sprintf("%s (on %s)", w.text, w.firstTarget)
	}
	return fmt.Sprintf("%s (on %s and %d more)", w.text, w.firstTarget, len(w.others))
}

// warnings are those of a whole tree for its root, and a part's own for a part.
func warnings(ctx context.Context, records *store.Store, run record.Run) (texts []string, err error) {
	var listed []*warning
	byText, unlisted := map[string]*warning{}, 0
	err = records.Warnings(ctx, run.Root, func(event record.Event) {
		text := wire.Shorten(event.Text, maxWarningLength)
		switch known := byText[text]; {
		case run.ID != run.Root && event.Part != run.ID:
		case known == nil && len(listed) == maxWarnings:
			unlisted++
		case known == nil:
			byText[text] = &warning{text: text, firstTarget: event.Target, others: map[string]bool{}}
			listed = append(listed, byText[text])
		case event.Target != known.firstTarget:
			known.others[event.Target] = true
		}
	})
	for _, w := range listed {
		texts = append(texts, w.String())
	}
	if unlisted > 0 {
		texts = append(texts, fmt.Sprintf("And %d more. See them with: starter run logs %s", unlisted, run.Root))
	}
	return texts, err
}
