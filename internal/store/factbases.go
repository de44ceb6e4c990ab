package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A base is a target's facts, in Zstandard. A difference is other facts, compressed with the base for
// a dictionary, or nothing if they are the same. Neither ever changes.

// The options are fixed, so these cannot fail.
var (
	baseEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
		return encoder
	})
	baseDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil)
		return decoder
	})
	differenceDecoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return &differenceDecoder{Decoder: decoder}
	}}
)

// differenceDecoder keeps the room for a base, which a query would otherwise allocate for each target.
type differenceDecoder struct {
	*zstd.Decoder
	whole []byte
}

const baseDictionary = 1

// baseColumns follow a sealed value in a query that ends in withBase.
const (
	baseColumns = `base, fact_bases.content`
	withBase    = ` LEFT JOIN fact_bases ON fact_bases.id = base`
)

// base is as a row names it. Its id is empty for a row that holds its value whole.
type base struct {
	id     string
	sealed []byte
}

func (s *Store) addBase(ctx context.Context, tx *sql.Tx, facts []byte) (id string, err error) {
	const enough = 16
	id = rand.Text()[:enough]
	_, err = tx.ExecContext(ctx, `INSERT INTO fact_bases (id, content) VALUES ($1, $2)`,
		id, s.sealer.seal(baseContent.at(id), baseEncoder().EncodeAll(facts, nil)))
	return id, err
}

func (s *Store) openBase(from base, room []byte) ([]byte, error) {
	packed, err := s.sealer.open(baseContent.at(from.id), from.sealed)
	if err != nil {
		return nil, err
	}
	return damagedUnless(baseDecoder().DecodeAll(packed, room[:0]))
}

func damagedUnless(facts []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return facts, nil
}

func difference(whole, facts []byte) ([]byte, error) {
	if bytes.Equal(whole, facts) {
		return nil, nil
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(baseDictionary, whole), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(facts, nil), nil
}

// expand returns the value that a row stands for.
func (s *Store) expand(from base, held []byte) ([]byte, error) {
	if from.id == "" {
		return held, nil
	}
	if len(held) == 0 {
		return s.openBase(from, nil)
	}
	decoder := differenceDecoders.Get().(*differenceDecoder) //nolint:forcetypeassert // The pool makes nothing else.
	defer differenceDecoders.Put(decoder)
	whole, err := s.openBase(from, decoder.whole)
	if err != nil {
		return nil, err
	}
	decoder.whole = whole
	if err := decoder.ResetWithOptions(nil, zstd.WithDecoderDictRaw(baseDictionary, whole)); err != nil {
		return nil, err
	}
	return damagedUnless(decoder.DecodeAll(held, nil))
}

func (s *Store) openFacts(at cell, sealed []byte, from base) ([]byte, error) {
	held, err := s.sealer.open(at, sealed)
	if err != nil {
		return nil, err
	}
	return s.expand(from, held)
}

// pruneBases removes those that no row names. A new row takes its base only from a row that has it.
func (s *Store) pruneBases(ctx context.Context) error {
	unused, err := s.column(ctx, `SELECT id FROM fact_bases
		EXCEPT SELECT base FROM fact_history EXCEPT SELECT base FROM facts EXCEPT SELECT base FROM steps WHERE base <> ''`)
	if err != nil {
		return err
	}
	writes := &writeQueue{store: s}
	for _, id := range unused {
		if err := writes.push(ctx, func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM fact_bases WHERE id = $1`, id)
			return err
		}); err != nil {
			return err
		}
	}
	return writes.commit(ctx)
}
