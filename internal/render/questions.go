package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
)

type jsonQuestion struct {
	ID         string    `json:"id"`
	Text       string    `json:"text"`
	Preface    []string  `json:"preface,omitempty"`
	Choices    []string  `json:"choices,omitempty"`
	Labels     []string  `json:"labels,omitempty"`
	AskedAt    time.Time `json:"asked_at"`
	Answer     *string   `json:"answer"`
	AnsweredBy string    `json:"answered_by,omitempty"`
	AnsweredAt time.Time `json:"answered_at,omitzero"`
	Comment    string    `json:"comment,omitempty"`
}

func jsonQuestions(questions []record.Question) []jsonQuestion {
	listed := make([]jsonQuestion, len(questions))
	for i, q := range questions {
		listed[i] = jsonQuestion{ID: q.ID, Text: q.Text, Preface: q.Preface, Choices: q.Choices, Labels: q.Labels, AskedAt: q.AskedAt}
		if q.Answer != nil {
			listed[i].Answer, listed[i].AnsweredBy, listed[i].AnsweredAt = new(answerOf(q)), q.Answer.By, q.Answer.At
			listed[i].Comment = q.Answer.Comment
		}
	}
	return listed
}

func answerOf(q record.Question) string {
	if q.Sensitive {
		return data.Redacted
	}
	return q.Answer.Text
}

// Questions writes what a run has asked, and who answered.
func Questions(out io.Writer, shown *report.Report) {
	for _, q := range shown.Questions {
		state := "not answered"
		if q.Answer != nil {
			said := answerOf(q)
			if at := slices.Index(q.Choices, said); at >= 0 && len(q.Labels) > 0 {
				said = q.Menu()[at]
			}
			state = fmt.Sprintf("%s, by %s at %s", said, cmp.Or(q.Answer.By, "someone who gave no name"), Time(q.Answer.At))
		} else if len(q.Choices) > 0 {
			state += ", of " + strings.Join(q.Menu(), ", ")
		}
		for _, line := range q.Preface {
			fmt.Fprintln(out, Line(line))
		}
		fmt.Fprintln(out, Line(fmt.Sprintf("Question %s: %s — %s", q.ID, q.Text, state)))
		if q.Answer != nil && q.Answer.Comment != "" {
			fmt.Fprintln(out, "  Comment:", Line(q.Answer.Comment))
		}
	}
	if len(shown.Questions) > 0 {
		fmt.Fprintln(out)
	}
}

// Prompt is a question as it is put on a terminal, ending where the answer is typed.
func Prompt(q record.Question) string {
	var text strings.Builder
	for _, line := range slices.Concat(q.Preface, q.Menu()) {
		fmt.Fprintln(&text, Line(line))
	}
	text.WriteString(Line(strings.TrimRight(q.Text, ": ")))
	if q.Default != nil && !q.Sensitive {
		text.WriteString(" [" + Line(*q.Default) + "]")
	}
	return text.String() + ": "
}
