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

// minShared is the size from which what targets have in common is worth a row, and a read, of its own.
const minShared = 512

func sharedName(digest string) string { return "shared/" + digest }

// sharedSecrets is the rest of what can be large in a target, and is mostly its groups'.
type sharedSecrets struct {
	KeyData string   `json:"key-data,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
}

// targetSealer seals the targets of one run. It stores what they have in common once for the
// run's whole tree, as blobs of the root.
type targetSealer struct {
	store     *Store
	tx        *sql.Tx
	run, root string
	// digests has "" for data that is small.
	digests map[*target.Data]string
	stored  map[string]bool
}

func (s *Store) newTargetSealer(tx *sql.Tx, run, root string) targetSealer {
	return targetSealer{store: s, tx: tx, run: run, root: root, digests: map[*target.Data]string{}, stored: map[string]bool{}}
}

func (s targetSealer) seal(ctx context.Context, position int, t *target.Target) (sealed []byte, err error) {
	at := targetContent.at(s.run, position)
	if t == nil {
		return sealJSON(s.store.sealer, at, t)
	}
	row := *t
	if t.Inherited != nil {
		inherited, shares, err := s.share(ctx, *t.Inherited)
		if err != nil {
			return nil, err
		}
		if row.Inherited = &inherited; !shares {
			row = *t.Whole()
		}
	}
	if row.SecretsDigest, err = s.put(ctx, sharedSecrets{t.Options.KeyData, t.Secrets}); err != nil {
		return nil, err
	}
	if row.SecretsDigest != "" {
		row.Options.KeyData, row.Secrets = "", nil
	}
	return sealJSON(s.store.sealer, at, row)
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

func (s targetSealer) digest(ctx context.Context, shared *target.Data) (digest string, err error) {
	if _, known := s.digests[shared]; !known {
		s.digests[shared], err = s.put(ctx, shared)
	}
	return s.digests[shared], err
}

// put stores a value under its digest, or returns "" for one that is small.
func (s targetSealer) put(ctx context.Context, value any) (digest string, err error) {
	text, err := data.Encode(value)
	if err != nil || len(text) < minShared {
		return "", err
	}
	if digest = s.store.Fingerprint(text); !s.stored[digest] {
		s.stored[digest] = true
		_, err = s.tx.ExecContext(ctx, `INSERT INTO blobs (owner, name, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			OfRun(s.root), sharedName(digest), s.store.sealer.seal(blobContent.at(OfRun(s.root), sharedName(digest)), text))
	}
	return digest, err
}

// loadShared fills in what the entries name by a digest, reading each once.
func (s *Store) loadShared(ctx context.Context, run string, entries ...record.Entry) error {
	groupData, secrets := sharedReader[target.Data](ctx, s, run), sharedReader[sharedSecrets](ctx, s, run)
	for _, entry := range entries {
		t := entry.Target
		if t != nil && t.Inherited != nil {
			if err := loadLayer(t.Inherited, groupData); err != nil {
				return err
			}
		}
		if t != nil && t.SecretsDigest != "" {
			found, err := secrets(t.SecretsDigest)
			if err != nil {
				return err
			}
			t.Options.KeyData, t.Secrets, t.SecretsDigest = found.KeyData, found.Secrets, ""
		}
	}
	return nil
}

func loadLayer(layer *target.Layer, read func(digest string) (*target.Data, error)) (err error) {
	if layer.Digest != "" {
		layer.Data, err = read(layer.Digest)
		layer.Digest = ""
	}
	for i := 0; i < len(layer.Subgroups) && err == nil; i++ {
		err = loadLayer(&layer.Subgroups[i], read)
	}
	return err
}

func sharedReader[T any](ctx context.Context, s *Store, run string) func(digest string) (*T, error) {
	loaded := map[string]*T{}
	return func(digest string) (_ *T, err error) {
		if loaded[digest] == nil {
			var owner Owner
			var sealed []byte
			if err = classify(s.reader.QueryRowContext(ctx,
				`SELECT owner, content FROM blobs WHERE owner = 'run/' || (SELECT root FROM runs WHERE id = $1) AND name = $2`,
				run, sharedName(digest)).Scan(&owner, &sealed)); err == nil {
				loaded[digest], err = openJSON[*T](s.sealer, blobContent.at(owner, sharedName(digest)), sealed)
			}
		}
		if errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("%w: what a target shares with others is missing", ErrDamaged)
		}
		return loaded[digest], err
	}
}

// whole completes an entry that has just been read.
func (s *Store) whole(ctx context.Context, run string, entry record.Entry) (record.Entry, error) {
	if err := s.loadShared(ctx, run, entry); err != nil || entry.Target == nil {
		return entry, err
	}
	entry.Target = entry.Target.Whole()
	return entry, nil
}
