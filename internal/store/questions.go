package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// Ask opens a question, unless it has been asked before. The run and its root then wait.
func (s *Store) Ask(ctx context.Context, run record.Run, question record.Question) error {
	sealed, err := sealJSON(s.sealer, questionContent.at(run.Root, question.ID), question)
	if err != nil {
		return err
	}
	return s.changeQuestions(ctx, run, func(tx *sql.Tx) (events []record.Event, err error) {
		asked, err := changedRows(tx.ExecContext(ctx, `
			INSERT INTO questions (root, id, run, asked_at, content) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			run.Root, question.ID, run.ID, time.Now().UnixMicro(), sealed))
		if asked && question.Review == nil {
			events = append(events, record.Event{Run: run.Root, Kind: record.EventQuestion, Operation: question.ID, Text: question.Text})
		}
		if asked && !question.AtTerminal {
			err = s.leaveNotice(ctx, tx, run.Root, question.ID)
		}
		return events, err
	})
}

// Answer closes a question, and reports whether this answer was the first.
func (s *Store) Answer(ctx context.Context, run record.Run, question record.Question, answer record.Answer) (first bool, err error) {
	text := answer.Text
	if question.Sensitive {
		answer.Text = ""
	}
	sealed, err := sealJSON(s.sealer, questionAnswer.at(run.Root, question.ID), answer)
	if err != nil {
		return false, err
	}
	err = s.changeQuestions(ctx, run, func(tx *sql.Tx) (events []record.Event, err error) {
		if first, err = changedRows(tx.ExecContext(ctx,
			`UPDATE questions SET answered_at = $3, answer = $4 WHERE root = $1 AND id = $2 AND answered_at = 0`,
			run.Root, question.ID, time.Now().UnixMicro(), sealed)); first && question.Sensitive {
			_, err = tx.ExecContext(ctx, `INSERT INTO blobs (owner, name, content) VALUES ($1, $2, $3)`,
				Scratch(run.Root), "answer/"+question.ID, s.sealer.seal(blobContent.at(Scratch(run.Root), "answer/"+question.ID), []byte(text)))
		}
		return nil, err
	})
	return first, err
}

// AnswerPrompt checks an answer as it was typed, and stores it. An empty ID means the one open prompt.
func (s *Store) AnswerPrompt(ctx context.Context, root record.Run, id string, answer record.Answer) error {
	all, err := s.Questions(ctx, root.ID)
	if err != nil {
		return err
	}
	question, err := record.PickPrompt(all, id)
	if err == nil {
		answer.Text, err = question.Accept(answer.Text)
	}
	if err != nil {
		return err
	}
	if first, err := s.Answer(ctx, root, question, answer); first || err != nil {
		return err
	}
	return fault.New(fault.Usage, "Someone else has just answered %q.", question.Text)
}

// Answered returns the text of a question's answer, sensitive or not, or ErrNotFound.
func (s *Store) Answered(ctx context.Context, root string, question record.Question) (string, error) {
	if question.Sensitive {
		text, err := s.Blob(ctx, Scratch(root), "answer/"+question.ID)
		return string(text), err
	}
	answer, err := oneSealed[record.Answer](ctx, s, questionAnswer.at(root, question.ID),
		`SELECT answer FROM questions WHERE root = $1 AND id = $2 AND answered_at > 0`, root, question.ID)
	return answer.Text, err
}

// Withdraw removes a question that is still open, and whose answer is of no more use.
func (s *Store) Withdraw(ctx context.Context, run record.Run, id string) error {
	return s.changeQuestions(ctx, run, func(tx *sql.Tx) ([]record.Event, error) {
		_, err := tx.ExecContext(ctx, `DELETE FROM questions WHERE root = $1 AND id = $2 AND answered_at = 0`, run.Root, id)
		return nil, err
	})
}

// Questions lists those of a tree, oldest first.
func (s *Store) Questions(ctx context.Context, root string) (questions []record.Question, err error) {
	err = s.each(ctx, func(row scanner) error {
		var id string
		var asked, answered int64
		var content, answer []byte
		if err := row.Scan(&id, &asked, &answered, &content, &answer); err != nil {
			return classify(err)
		}
		question, err := openJSON[record.Question](s.sealer, questionContent.at(root, id), content)
		if question.AskedAt = timeOf(asked); err == nil {
			question.Answer, err = openJSON[*record.Answer](s.sealer, questionAnswer.at(root, id), answer)
		}
		if question.Answer != nil {
			question.Answer.At = timeOf(answered)
		}
		questions = append(questions, question)
		return err
	}, `SELECT id, asked_at, answered_at, content, answer FROM questions WHERE root = $1 ORDER BY asked_at, id`, root)
	return questions, err
}

// changeQuestions keeps the status of a run and its root, and the Terraform plan that they show,
// in step with their open questions.
func (s *Store) changeQuestions(ctx context.Context, run record.Run, change func(*sql.Tx) ([]record.Event, error)) error {
	return s.transactWithEvents(ctx, func(tx *sql.Tx) ([]record.Event, error) {
		if err := lockRun(ctx, tx, run.Root); err != nil {
			return nil, err
		}
		events, err := change(tx)
		if err == nil && run.ID != run.Root {
			err = s.showWaiting(ctx, tx, run.Root, run.ID)
		}
		if err == nil {
			err = s.showWaiting(ctx, tx, run.Root, run.Root)
		}
		return events, err
	})
}

func (s *Store) showWaiting(ctx context.Context, tx *sql.Tx, root, run string) error {
	var id string
	var content, review []byte
	status := wire.Waiting
	err := tx.QueryRowContext(ctx, `
		SELECT id, content FROM questions WHERE root = $1 AND $2 IN (root, run) AND answered_at = 0 ORDER BY asked_at LIMIT 1`, root, run).Scan(&id, &content)
	if errors.Is(err, sql.ErrNoRows) {
		status = wire.Running
	} else if err != nil {
		return err
	}
	oldest, err := openJSON[record.Question](s.sealer, questionContent.at(root, id), content)
	if err == nil && oldest.Review != nil {
		review, err = sealJSON(s.sealer, runReview.at(run), oldest.Review)
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE runs SET status = $2, review = $3 WHERE id = $1 AND finished_at = 0`, run, status, review)
	}
	return err
}

// lockRun makes the transactions that begin with it follow one another, on PostgreSQL too.
func lockRun(ctx context.Context, tx *sql.Tx, run string) error {
	_, err := tx.ExecContext(ctx, `UPDATE runs SET last_event = last_event WHERE id = $1`, run)
	return err
}
