package record

import (
	"cmp"
	"time"
)

// Checkout is the state of a project's git repository.
type Checkout struct {
	Commit string `json:"commit"`
	// Dirty is nil if git took too long to say.
	Dirty *bool `json:"dirty"`
}

func (c Checkout) String() string {
	switch {
	case c.Dirty == nil:
		return c.Commit + ", not checked for changes"
	case *c.Dirty:
		return c.Commit + ", with uncommitted changes"
	}
	return c.Commit
}

// Checkouts returns the run's checkout, and the worker's if that is another. Either may be nil.
func (o Origin) Checkouts() (own, workers *Checkout) {
	if o.Git != nil && o.WorkerGit != nil && o.Git.String() != o.WorkerGit.String() {
		return o.Git, o.WorkerGit
	}
	return cmp.Or(o.Git, o.WorkerGit), nil
}

// RetryOf names the run that `run retry` started this one for, if it did.
func (o Origin) RetryOf() string {
	if words := o.Arguments; o.TakesUp == "" && len(words) > 2 && words[0] == "run" && words[1] == "retry" {
		return words[2]
	}
	return o.TakesUp
}

// Approval is the answer to a Review.
type Approval struct {
	// Decision is Approved or Rejected.
	Decision string    `json:"decision"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Comment  string    `json:"comment,omitempty"`
}

// Approvals picks the reviews that have been answered.
func Approvals(all []Question) (approvals []Approval) {
	for _, q := range all {
		if q.Review != nil && q.Answer != nil {
			approvals = append(approvals, Approval{Decision: q.Answer.Text, By: q.Answer.By, At: q.Answer.At, Comment: q.Answer.Comment})
		}
	}
	return approvals
}
