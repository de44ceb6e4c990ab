package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/record"
)

// NewRequestID returns an ID for PutRequest.
func NewRequestID() string { return strings.ToLower(rand.Text()) }

// PutRequest stores the private part of an input. One that a schedule uses is never pruned.
func (s *Store) PutRequest(ctx context.Context, id, schedule string, request record.Request) error {
	return s.transact(ctx, func(tx *sql.Tx) error { return s.insertRequest(ctx, tx, id, schedule, request) })
}

func (s *Store) insertRequest(ctx context.Context, tx *sql.Tx, id, schedule string, request record.Request) error {
	sealed, err := sealJSON(s.sealer, requestContent.at(id), request)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO requests (id, project, schedule, created_at, content) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		id, s.project, schedule, time.Now().UnixMicro(), sealed)
	return err
}

// Request returns a stored request. The empty ID gives an empty one.
func (s *Store) Request(ctx context.Context, id string) (record.Request, error) {
	if id == "" {
		return record.Request{}, nil
	}
	return oneSealed[record.Request](ctx, s, requestContent.at(id), `SELECT content FROM requests WHERE id = $1 AND project = $2`, id, s.project)
}

// DropRequest removes a request that no run will use, with its blobs.
func (s *Store) DropRequest(ctx context.Context, id string) error {
	return s.deleteWithBlobs(ctx, id, `DELETE FROM blobs WHERE owner = 'request/' || $1`, `DELETE FROM requests WHERE id = $1`)
}

// ReleaseRequests lets a schedule's requests be pruned, all but the one that it still uses.
func (s *Store) ReleaseRequests(ctx context.Context, schedule, inUse string) error {
	return s.exec(ctx, `UPDATE requests SET schedule = '' WHERE project = $1 AND schedule = $2 AND id <> $3`,
		s.project, schedule, inUse)
}

// Schedules names the schedules that hold a request.
func (s *Store) Schedules(ctx context.Context) ([]string, error) {
	return s.column(ctx, `SELECT DISTINCT schedule FROM requests WHERE project = $1 AND schedule <> ''`, s.project)
}
