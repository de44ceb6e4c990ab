package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/fault"
)

// Question is something that a run needs from a person: an approval, a choice or some text.
type Question struct {
	// ID is unique in the tree, and the same each time that the question is asked.
	ID   string `json:"id"`
	Text string `json:"text"`
	// Preface has lines to read first.
	Preface []string `json:"preface,omitempty"`
	// Review is set if the question is whether to apply a Terraform plan, or catalogs.
	Review *Review `json:"review,omitempty"`
	// Choices, if there are any, are the only answers.
	Choices []string `json:"choices,omitempty"`
	// Labels, if there are any, say what each choice stands for. One may be typed in its place.
	Labels []string `json:"labels,omitempty"`
	// Default, if set, stands in for an empty answer.
	Default *string `json:"default,omitempty"`
	// Sensitive answers are not shown, and are kept only until the run ends.
	Sensitive bool `json:"sensitive,omitempty"`
	// AtTerminal says that someone is there to answer, as for a key's passphrase, so nobody is notified.
	AtTerminal bool `json:"-"`

	AskedAt time.Time `json:"-"`
	// Answer is nil while the question is open.
	Answer *Answer `json:"-"`
}

// Answer is what was said, and by whom.
type Answer struct {
	Text    string    `json:"text"`
	By      string    `json:"by,omitempty"`
	Comment string    `json:"comment,omitempty"`
	At      time.Time `json:"-"`
}

// The answers to a Review.
const (
	Approved = "approved"
	Rejected = "rejected"
)

// Accept returns what a typed answer means. A choice may be given by its number.
func (q Question) Accept(typed string) (string, error) {
	if typed == "" && q.Default != nil {
		return *q.Default, nil
	}
	if len(q.Choices) == 0 {
		return typed, nil
	}
	typed = strings.TrimSpace(typed)
	if slices.Contains(q.Choices, typed) {
		return typed, nil
	}
	if at := slices.Index(q.Labels, typed); at >= 0 {
		return q.Choices[at], nil
	} else if len(q.Labels) > 0 {
		return "", fault.New(fault.Usage, "%q is not a choice. Answer with one of these: %s.", typed, strings.Join(q.Menu(), ", "))
	}
	if number, err := strconv.Atoi(typed); err == nil && number >= 1 && number <= len(q.Choices) {
		return q.Choices[number-1], nil
	}
	return "", fault.New(fault.Usage, "%q is not a choice. Answer with one of these, or its number: %s.", typed, strings.Join(q.Choices, ", "))
}

// Menu lists the choices, each after what to type for it.
func (q Question) Menu() []string {
	lines := make([]string, len(q.Choices))
	for i, choice := range q.Choices {
		if lines[i] = fmt.Sprintf("(%d) %s", i+1, choice); len(q.Labels) > 0 {
			lines[i] = fmt.Sprintf("(%s) %s", choice, q.Labels[i])
		}
	}
	return lines
}

// OpenPrompts picks the questions that wait for something other than an approval.
func OpenPrompts(all []Question) []Question {
	return slices.DeleteFunc(slices.Clone(all), func(q Question) bool { return q.Answer != nil || q.Review != nil })
}

// PickPrompt finds an open prompt by its ID. An empty ID means the only one.
func PickPrompt(all []Question, id string) (Question, error) {
	open := OpenPrompts(all)
	var listed []string
	for _, q := range open {
		if q.ID == id || (id == "" && len(open) == 1) {
			return q, nil
		}
		listed = append(listed, fmt.Sprintf("\n  %s: %s", q.ID, q.Text))
	}
	if len(open) == 0 {
		return Question{}, fault.New(fault.Usage, "The run has no open prompt.")
	}
	return Question{}, fault.New(fault.Usage, "Name one of the run's open prompts, with --question:%s", strings.Join(listed, ""))
}
