package store

import (
	"context"

	"github.com/rivet/rivet/internal/record"
)

// Question is a worker's request for a secret from the person who follows a run.
type Question struct {
	store *Store
	run   string
	id    string
}

// Ask opens a question, and announces it in the run's log.
func (s *Store) Ask(ctx context.Context, run, message string) (Question, error) {
	question := Question{store: s, run: run, id: NewRequestID()}
	if err := s.PutBlob(ctx, Scratch(run), "question/"+question.id, nil); err != nil {
		return Question{}, err
	}
	s.Emit(record.Event{Run: run, Kind: record.EventQuestion, Operation: question.id, Text: message})
	return question, nil
}

// OpenQuestion returns the question that an event announced, if it still waits for an answer.
func (s *Store) OpenQuestion(ctx context.Context, event record.Event) (Question, bool) {
	_, err := s.Blob(ctx, Scratch(event.Run), "question/"+event.Operation)
	return Question{store: s, run: event.Run, id: event.Operation}, err == nil
}

// Answer stores the answer.
func (q Question) Answer(ctx context.Context, answer string) error {
	return q.store.PutBlob(ctx, Scratch(q.run), "answer/"+q.id, []byte(answer))
}

// Answered returns the answer, or ErrNotFound.
func (q Question) Answered(ctx context.Context) (string, error) {
	answer, err := q.store.Blob(ctx, Scratch(q.run), "answer/"+q.id)
	return string(answer), err
}

// Withdraw removes the question and its answer.
func (q Question) Withdraw(ctx context.Context) error {
	return q.store.exec(ctx, `DELETE FROM blobs WHERE owner = $1 AND name IN ($2, $3)`, Scratch(q.run), "question/"+q.id, "answer/"+q.id)
}
