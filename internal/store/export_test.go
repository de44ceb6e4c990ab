package store

import (
	"context"
	"database/sql"

	"github.com/klauspost/compress/s2"

	"github.com/rivet/rivet/internal/record"
)

// SealedColumns lists TABLE.COLUMN.
func SealedColumns() (names []string) {
	for _, column := range sealedColumns {
		names = append(names, column.table+"."+column.name)
	}
	return names
}

// SealUnbound seals as the first format did.
func (s *Store) SealUnbound(plain string) []byte {
	return s.sealer.ciphers[0].Seal([]byte{formatUnbound}, nil, s2.Encode(nil, []byte(plain)), nil)
}

func (s *Store) Tamper(ctx context.Context, query string, args ...any) error {
	return s.exec(ctx, query, args...)
}

func (s *Store) Column(ctx context.Context, query string) ([]string, error) {
	return s.column(ctx, query)
}

// Fill writes finished roots in bulk, with only what a search reads.
func (s *Store) Fill(ctx context.Context, runs []record.Run, hosts func(number int) []string) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		addRun, err := tx.PrepareContext(ctx, `
			INSERT INTO runs (id, project, command, workflow_id, execution, root, schedule, request, status, created_at, finished_at, origin, started_by, effect, indexed)
			VALUES ($1, $2, $3, $1, '', $1, '', '', $4, $5, $5, $6, $7, $8, TRUE)`)
		if err != nil {
			return err
		}
		addHost, err := tx.PrepareContext(ctx, `INSERT INTO run_hosts (root, name, project, created_at, effect) VALUES ($1, $2, $3, $4, $5)`)
		for i := 0; i < len(runs) && err == nil; i++ {
			var origin []byte
			run, at := runs[i], runs[i].CreatedAt.UnixMicro()
			if origin, err = sealJSON(s.sealer, runOrigin.at(run.ID), run.Origin); err == nil {
				_, err = addRun.ExecContext(ctx, run.ID, s.project, run.Command, run.Status, at, origin, searchable(run.Origin.By), int(run.Effect))
			}
			for _, host := range hosts(i) {
				if err == nil {
					_, err = addHost.ExecContext(ctx, run.ID, host, s.project, at, int(run.Effect))
				}
			}
		}
		return err
	})
}

// Disconnect drops the connections, as an outage does.
func (s *Store) Disconnect() {
	s.reader.SetMaxIdleConns(0)
	s.writer.SetMaxIdleConns(0)
}

// ChangesBehindTheWriter counts those that will share the next commit. It is -1 until a first one
// waits for the writer.
func (s *Store) ChangesBehindTheWriter() int {
	if s.writer.Stats().WaitCount == 0 {
		return -1
	}
	return len(s.line.snapshot()) - 1
}
