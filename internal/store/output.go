package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/wire"
)

const pieceSize = 256 << 10

// Output names one stream of one operation. Run is the root run.
type Output struct {
	Run, Operation string
	Stream         journal.Stream
}

// OutputFrom is a stream from an offset on.
type OutputFrom struct {
	Output
	Offset int
}

// PutOutput stores a chunk of a stream. It returns once that is durable, which keeps a fast target
// from outrunning the store.
func (s *Store) PutOutput(ctx context.Context, at OutputFrom, chunk []byte) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		offset := at.Offset
		for piece := range slices.Chunk(chunk, pieceSize) {
			if _, err := tx.ExecContext(ctx, `
				INSERT INTO output_pieces (run, operation, stream, starts_at, ends_at, content) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (run, operation, stream, starts_at) DO UPDATE SET ends_at = excluded.ends_at, content = excluded.content
				WHERE excluded.ends_at > output_pieces.ends_at`,
				at.Run, at.Operation, at.Stream, offset, offset+len(piece),
				s.sealer.seal(outputContent.at(at.Run, at.Operation, at.Stream, offset), piece)); err != nil {
				return err
			}
			offset += len(piece)
		}
		return nil
	})
}

// OutputSize is how much of a stream has been stored.
func (s *Store) OutputSize(ctx context.Context, of Output) (int, error) {
	return one[int](ctx, s, `SELECT coalesce(max(ends_at), 0) FROM output_pieces WHERE run = $1 AND operation = $2 AND stream = $3`,
		of.Run, of.Operation, of.Stream)
}

func dropOutput(ctx context.Context, tx *sql.Tx, from OutputFrom) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM output_pieces WHERE run = $1 AND operation = $2 AND stream = $3 AND starts_at >= $4`,
		from.Run, from.Operation, from.Stream, from.Offset)
	return err
}

// piece returns a stream from an offset to the end of the piece that holds it.
func (s *Store) piece(ctx context.Context, at OutputFrom) ([]byte, error) {
	var start int
	var sealed []byte
	err := classify(s.reader.QueryRowContext(ctx, `
		SELECT starts_at, content FROM output_pieces WHERE run = $1 AND operation = $2 AND stream = $3 AND starts_at <= $4 AND ends_at > $4
		ORDER BY starts_at DESC LIMIT 1`, at.Run, at.Operation, at.Stream, at.Offset).Scan(&start, &sealed))
	if err != nil {
		return nil, fmt.Errorf("reading a target's output: %w", err)
	}
	content, err := s.sealer.open(outputContent.at(at.Run, at.Operation, at.Stream, start), sealed)
	if err == nil && at.Offset-start >= len(content) {
		err = ErrDamaged
	}
	if err != nil {
		return nil, err
	}
	return content[at.Offset-start:], nil
}

// OpenExcerpt reads a text a piece at a time.
func (s *Store) OpenExcerpt(ctx context.Context, excerpt record.Excerpt) io.Reader {
	return io.MultiReader(&spanReader{
		spans: slices.Clone(excerpt.Spans),
		fetch: func(span record.Span) ([]byte, error) {
			return s.piece(ctx, OutputFrom{Output{excerpt.Run, excerpt.Operation, span.Stream}, span.Offset})
		},
	}, strings.NewReader(excerpt.Suffix))
}

type spanReader struct {
	spans   []record.Span
	fetch   func(record.Span) ([]byte, error)
	fetched []byte
}

func (r *spanReader) Read(into []byte) (int, error) {
	for len(r.fetched) == 0 {
		if len(r.spans) == 0 {
			return 0, io.EOF
		}
		span := &r.spans[0]
		if span.Size == 0 {
			r.spans = r.spans[1:]
			continue
		}
		piece, err := r.fetch(*span)
		if err != nil {
			return 0, err
		}
		r.fetched = piece[:min(len(piece), span.Size)]
		span.Offset, span.Size = span.Offset+len(r.fetched), span.Size-len(r.fetched)
	}
	n := copy(into, r.fetched)
	r.fetched = r.fetched[n:]
	return n, nil
}

// StepResult returns the result of a step with its whole value, which can be large, if it is of
// the given try or a later one.
func (s *Store) StepResult(ctx context.Context, run string, position int, step wire.Step, try int) (record.Result, error) {
	result, err := s.LeanResult(ctx, run, position, step, try)
	if err != nil || len(result.Excerpts) == 0 {
		return result, err
	}
	var whole bytes.Buffer
	if err := result.WriteValue(&whole, func(excerpt record.Excerpt) io.Reader { return s.OpenExcerpt(ctx, excerpt) }); err != nil {
		return record.Result{}, err
	}
	result.Value, result.Excerpts = whole.Bytes(), nil
	return result, nil
}

// EventsWithOutput is Events for a reader who wants every Chunk, the long ones too.
func (s *Store) EventsWithOutput(ctx context.Context, run string, after int64, visit func(record.Event)) (int64, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failure error
	_, err := s.Events(ctx, run, after, func(event record.Event) {
		if failure != nil {
			return
		}
		if event.Size > 0 {
			span := record.Span{Stream: event.Stream, Offset: event.Offset, Size: event.Size}
			event.Chunk, failure = io.ReadAll(s.OpenExcerpt(ctx, record.Excerpt{Run: run, Operation: event.Operation, Spans: []record.Span{span}}))
		}
		// One attempt may have logged what another took for a task's result, and dropped.
		if failure != nil && !errors.Is(failure, ErrNotFound) {
			stop()
			return
		}
		failure, after = nil, event.Sequence
		visit(event)
	})
	if failure != nil {
		return after, failure
	}
	return after, err
}
