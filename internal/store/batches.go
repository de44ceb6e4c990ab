package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/rivet/rivet/internal/record"
)

func (s *Store) putBatches(ctx context.Context, tx *sql.Tx, run string, batches []record.Batch) error {
	for _, batch := range batches {
		name := fmt.Sprintf("batch/%09d", batch.Number)
		sealed, err := sealJSON(s.sealer, blobContent.at(OfRun(run), name), batch)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO blobs (owner, name, content) VALUES ($1, $2, $3) ON CONFLICT (owner, name) DO UPDATE SET content = excluded.content`,
			OfRun(run), name, sealed); err != nil {
			return err
		}
	}
	return nil
}

// Batches lists those of a rolled plan, in order.
func (s *Store) Batches(ctx context.Context, run string) (batches []record.Batch, err error) {
	err = s.each(ctx, func(row scanner) error {
		var name string
		var sealed []byte
		if err := row.Scan(&name, &sealed); err != nil {
			return classify(err)
		}
		batch, err := openJSON[record.Batch](s.sealer, blobContent.at(OfRun(run), name), sealed)
		batches = append(batches, batch)
		return err
	}, `SELECT name, content FROM blobs WHERE owner = $1 AND name LIKE 'batch/%' ORDER BY name`, OfRun(run))
	return batches, err
}
