package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/chunked"
)

// Digest is the SHA-256 of a content, in hexadecimal.
type Digest string

// DigestOf reads content to its end.
func DigestOf(content io.Reader) (Digest, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return Digest(hex.EncodeToString(hash.Sum(nil))), err
}

// Content is a file that is stored once, however many runs use it.
type Content struct {
	Digest Digest
	// Open is called only if the store lacks the content.
	Open func() (io.ReadCloser, error)
}

// ContentOf describes bytes that are already in memory.
func ContentOf(whole []byte) Content {
	digest, _ := DigestOf(bytes.NewReader(whole)) // Reading memory cannot fail.
	return Content{Digest: digest, Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(whole)), nil }}
}

// ErrChanged says that a content did not have the digest that it was given with.
var ErrChanged = errors.New("it changed while it was being read")

// OfContent holds contents for as long as another is kept, such as a list of them.
func (s *Store) OfContent(digest Digest) Owner { return Owner("content/" + s.keyOf(digest)) }

// keyOf hides a digest, from which a guess at the content could be checked.
func (s *Store) keyOf(digest Digest) string { return s.Fingerprint([]byte(digest)) }

// Hold stores the contents that are new, and keeps all of them for as long as their holder, which
// is OfRun or OfContent.
func (s *Store) Hold(ctx context.Context, holder Owner, contents ...Content) error {
	held, err := s.column(ctx, `SELECT digest FROM holds WHERE holder = $1`, holder)
	if err != nil {
		return err
	}
	settled := make(map[string]bool, len(held))
	for _, key := range held {
		settled[key] = true
	}
	contents = slices.DeleteFunc(slices.Clone(contents), func(content Content) bool {
		key := s.keyOf(content.Digest)
		already := settled[key]
		settled[key] = true
		return already
	})
	const batchSize = 256
	for batch := range slices.Chunk(contents, batchSize) {
		if err := s.holdBatch(ctx, holder, batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) holdBatch(ctx context.Context, holder Owner, batch []Content) error {
	var missing []Content
	if err := s.transact(ctx, func(tx *sql.Tx) error {
		for _, content := range batch {
			// The update's lock keeps a prune from taking the content just now.
			present, err := changedRows(tx.ExecContext(ctx, `UPDATE contents SET held_at = $2 WHERE digest = $1`,
				s.keyOf(content.Digest), time.Now().UnixMicro()))
			if present {
				_, err = tx.ExecContext(ctx, insertHold, holder, s.keyOf(content.Digest))
			} else {
				missing = append(missing, content)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	writes := writeQueue{store: s}
	for _, content := range missing {
		if err := s.writeContent(ctx, &writes, holder, content); err != nil {
			return err
		}
	}
	return writes.commit(ctx)
}

const insertHold = `INSERT INTO holds (holder, digest) VALUES ($1, $2) ON CONFLICT DO NOTHING`

func (s *Store) writeContent(ctx context.Context, writes *writeQueue, holder Owner, content Content) error {
	file, err := content.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	key, hash, now := s.keyOf(content.Digest), sha256.New(), time.Now().UnixMicro()
	id := key + "/" + NewRequestID()
	var piece bytes.Buffer
	for number := 0; number == 0 || piece.Len() == partSize; number++ {
		piece.Reset()
		if _, err := io.CopyN(io.MultiWriter(&piece, hash), file, partSize); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		writes.add(`INSERT INTO pieces (id, number, written_at, content) VALUES ($1, $2, $3, $4)`,
			id, number, now, s.sealer.seal(pieceContent.at(id, number), piece.Bytes()))
		if writes.size += piece.Len(); writes.size > 4*partSize {
			if err := writes.commit(ctx); err != nil {
				return err
			}
		}
	}
	if Digest(hex.EncodeToString(hash.Sum(nil))) != content.Digest {
		return ErrChanged
	}
	writes.add(`INSERT INTO contents (digest, pieces, held_at) VALUES ($1, $2, $3)
		ON CONFLICT (digest) DO UPDATE SET held_at = excluded.held_at`, key, id, now)
	writes.add(insertHold, holder, key)
	return nil
}

// writeQueue lets many small files share a commit, while no transaction waits for a disk to be read.
type writeQueue struct {
	store      *Store
	statements []func(context.Context, *sql.Tx) error
	size       int
}

func (q *writeQueue) add(query string, args ...any) {
	q.statements = append(q.statements, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, query, args...)
		return err
	})
}

func (q *writeQueue) commit(ctx context.Context) error {
	statements := q.statements
	if q.statements, q.size = nil, 0; len(statements) == 0 {
		return nil
	}
	return q.store.transact(ctx, func(tx *sql.Tx) error {
		for _, statement := range statements {
			if err := statement(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// OpenContent reads what Hold stored, a piece at a time.
func (s *Store) OpenContent(ctx context.Context, digest Digest) io.Reader {
	return chunked.NewReader(partSize, func(number int) ([]byte, error) {
		var id string
		var sealed []byte
		err := classify(s.reader.QueryRowContext(ctx, `
			SELECT id, content FROM contents JOIN pieces ON pieces.id = contents.pieces WHERE digest = $1 AND number = $2`,
			s.keyOf(digest), number).Scan(&id, &sealed))
		if errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("%w: a stored file is missing", ErrDamaged)
		} else if err != nil {
			return nil, err
		}
		// Pieces are bound to their ID, and that to their file. The first format's IDs name no file.
		if key, _, names := strings.Cut(id, "/"); key != s.keyOf(digest) && names {
			return nil, fmt.Errorf("%w: a stored file has another's pieces", ErrDamaged)
		}
		return s.sealer.open(pieceContent.at(id, number), sealed)
	})
}

// pruneContents removes what no run holds, directly or through other contents.
func (s *Store) pruneContents(ctx context.Context) (removed bool, err error) {
	began := time.Now()
	if err := s.exec(ctx, `DELETE FROM holds WHERE holder LIKE 'run/%' AND NOT EXISTS (SELECT 1 FROM runs WHERE id = substr(holder, 5))`); err != nil {
		return false, err
	}
	const unheld = ` FROM contents WHERE held_at < $1 AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.digest = contents.digest)`
	for {
		keys, err := s.column(ctx, `SELECT digest`+unheld+` LIMIT 64`, began.UnixMicro())
		if err != nil {
			return removed, err
		} else if len(keys) == 0 {
			break
		}
		removed = true
		if err := s.transact(ctx, func(tx *sql.Tx) error {
			for _, key := range keys {
				var pieces string
				err := tx.QueryRowContext(ctx, `DELETE`+unheld+` AND digest = $2 RETURNING pieces`, began.UnixMicro(), key).Scan(&pieces)
				if err == nil {
					_, err = tx.ExecContext(ctx, `DELETE FROM pieces WHERE id = $1`, pieces)
				}
				if err == nil {
					_, err = tx.ExecContext(ctx, `DELETE FROM holds WHERE holder = $1`, "content/"+key)
				}
				if err != nil && !errors.Is(err, sql.ErrNoRows) {
					return err
				}
			}
			return nil
		}); err != nil {
			return removed, err
		}
	}
	// These are what an interrupted or outrun write left.
	return removed, s.exec(ctx, `DELETE FROM pieces WHERE written_at < $1 AND NOT EXISTS (SELECT 1 FROM contents WHERE contents.pieces = pieces.id)`,
		began.Add(-24*time.Hour).UnixMicro())
}
