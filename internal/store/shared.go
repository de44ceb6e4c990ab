package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
)

// minShared is the size from which a group's data is worth a row, and a read, of its own.
const minShared = 512

func sharedName(digest string) string { return "shared/" + digest }

// targetSealer seals the targets of one run. It stores each large group's data once for the run's
// whole tree, as a blob of the root.
type targetSealer struct {
	store *Store
	tx    *sql.Tx
	run   string
	// digests has "" for data that is small.
	digests map[*target.Data]string
}

func (s *Store) newTargetSealer(tx *sql.Tx, run string) targetSealer {
	return targetSealer{store: s, tx: tx, run: run, digests: map[*target.Data]string{}}
}

func (s targetSealer) seal(ctx context.Context, t *target.Target) ([]byte, error) {
	if t == nil || t.Inherited == nil {
		return sealJSON(s.store.sealer, t)
	}
	inherited, shares, err := s.share(ctx, *t.Inherited)
	if err != nil {
		return nil, err
	}
	if !shares {
		return sealJSON(s.store.sealer, t.Whole())
	}
	stored := *t
	stored.Inherited = &inherited
	return sealJSON(s.store.sealer, stored)
}

// share returns a copy of the layer with digests for its large data, and whether there is any.
func (s targetSealer) share(ctx context.Context, layer target.Layer) (stored target.Layer, shares bool, err error) {
	if stored.Digest, err = s.digest(ctx, layer.Data); err != nil {
		return stored, false, err
	}
	if shares = stored.Digest != ""; !shares {
		stored.Data = layer.Data
	}
	for _, subgroup := range layer.Subgroups {
		below, sharesBelow, err := s.share(ctx, subgroup)
		if err != nil {
			return stored, false, err
		}
		stored.Subgroups, shares = append(stored.Subgroups, below), shares || sharesBelow
	}
	return stored, shares, nil
}

func (s targetSealer) digest(ctx context.Context, shared *target.Data) (string, error) {
	if digest, known := s.digests[shared]; known {
		return digest, nil
	}
	text, err := data.Encode(shared)
	if s.digests[shared] = ""; err != nil || len(text) < minShared {
		return "", err
	}
	s.digests[shared] = s.store.Fingerprint(text)
	_, err = s.tx.ExecContext(ctx, `
		INSERT INTO blobs (owner, name, content) VALUES ('run/' || (SELECT root FROM runs WHERE id = $1), $2, $3)
		ON CONFLICT DO NOTHING`, s.run, sharedName(s.digests[shared]), s.store.sealer.seal(text))
	return s.digests[shared], err
}

// loadShared fills in the data that the entries' layers name, reading each once.
func (s *Store) loadShared(ctx context.Context, run string, entries ...record.Entry) error {
	loaded := map[string]*target.Data{}
	var load func(*target.Layer) error
	load = func(layer *target.Layer) (err error) {
		if layer.Digest != "" {
			if loaded[layer.Digest] == nil {
				loaded[layer.Digest], err = s.sharedData(ctx, run, layer.Digest)
			}
			layer.Data, layer.Digest = loaded[layer.Digest], ""
		}
		for i := 0; i < len(layer.Subgroups) && err == nil; i++ {
			err = load(&layer.Subgroups[i])
		}
		return err
	}
	for _, entry := range entries {
		if entry.Target != nil && entry.Target.Inherited != nil {
			if err := load(entry.Target.Inherited); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) sharedData(ctx context.Context, run, digest string) (*target.Data, error) {
	shared, err := oneSealed[*target.Data](ctx, s,
		`SELECT content FROM blobs WHERE owner = 'run/' || (SELECT root FROM runs WHERE id = $1) AND name = $2`, run, sharedName(digest))
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("%w: the data of a target's group is missing", ErrDamaged)
	}
	return shared, err
}

// whole completes an entry that has just been read.
func (s *Store) whole(ctx context.Context, run string, entry record.Entry) (record.Entry, error) {
	if err := s.loadShared(ctx, run, entry); err != nil || entry.Target == nil {
		return entry, err
	}
	entry.Target = entry.Target.Whole()
	return entry, nil
}
