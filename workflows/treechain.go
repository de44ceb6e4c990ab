package workflows

import "github.com/rivet/rivet/internal/wire"

// chain leaves the next turn to a small part, if only that part's end can bring it about. Most calls
// of most plans are like that. A history that is long waits for an ordinary turn, to continue as new.
func (t *tree) chain(progress wire.Progress) {
	isAlone := len(t.Open) == 0 && len(progress.Parts) == 1 && progress.Parts[0].Small != nil
	t.chained = progress.Chains && isAlone && !t.news && !progress.Asking && progress.WakeAt.IsZero() && !t.isLong()
}

// withNextTurn is the input of a small part that has just been counted as open.
func (t *tree) withNextTurn(part wire.Part) wire.SmallPart {
	small := *part.Small
	if t.chained {
		then := t.nextTurn()
		then.Ended, then.Room = []string{part.ID}, then.Room+1
		small.Then, small.HomeQueue = &then, t.HomeQueue
	}
	return small
}

// awaitChained starts no turn beside the part's own. The part may wait for an answer, though.
func (t *tree) awaitChained() {
	for {
		t.until(func() bool { return !t.chained || t.stopped() || len(t.Answers) > 0 })
		if !t.chained || t.stopped() {
			return
		}
		delivery := t.nextTurn()
		delivery.OnlyAnswers, t.Answers = true, nil
		_, err := t.ask(delivery)
		t.accept(err, nil)
	}
}
