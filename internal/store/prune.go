package store

import (
	"context"
	"database/sql"
	"time"
)

// Retention says what Prune keeps. Open runs and each target's latest facts always stay.
type Retention struct {
	// Age applies to finished runs and to fact history.
	Age time.Duration
	// ScheduledRuns is the most runs kept for one schedule, since each holds a fleet's facts.
	ScheduledRuns int
}

// Pruned counts what Prune removed.
type Pruned struct {
	Runs         int `json:"runs"`
	FactVersions int `json:"fact_versions"`
	// Postponed says that the store was too busy for its file to be shrunk.
	Postponed bool `json:"-"`
}

// Prune removes what is past its retention and gives its space back, in steps short enough not to hold up runs.
func (s *Store) Prune(ctx context.Context, keep Retention) (Pruned, error) {
	cutoff := time.Now().Add(-keep.Age).UnixMicro()
	runs, err := s.pruneRuns(ctx, cutoff, keep.ScheduledRuns)
	if err != nil {
		return Pruned{}, err
	}
	if err := s.pruneRequests(ctx, cutoff); err != nil {
		return Pruned{}, err
	}
	freed, err := s.pruneContents(ctx)
	if err != nil {
		return Pruned{}, err
	}
	result, err := s.writer.ExecContext(ctx, `DELETE`+spentFacts, s.project, cutoff)
	if err != nil {
		return Pruned{}, err
	}
	versions, err := result.RowsAffected()
	pruned := Pruned{Runs: runs, FactVersions: int(versions)}
	if err == nil {
		err = s.pruneBases(ctx)
	}
	if err == nil {
		pruned.Postponed, err = s.shrink(ctx, freed || pruned != Pruned{})
	}
	return pruned, err
}

// Prunable returns what Prune would remove: the roots, newest first, and a count of fact versions.
func (s *Store) Prunable(ctx context.Context, keep Retention) (runs []string, factVersions int, err error) {
	cutoff := time.Now().Add(-keep.Age).UnixMicro()
	if runs, err = s.spentRuns(ctx, cutoff, keep.ScheduledRuns); err == nil {
		factVersions, err = one[int](ctx, s, `SELECT count(*)`+spentFacts, s.project, cutoff)
	}
	return runs, factVersions, err
}

// spentFacts leaves the last version before the cutoff: it is what the facts were at that time.
const spentFacts = ` FROM fact_history WHERE project = $1 AND gathered_at < (
	SELECT max(gathered_at) FROM fact_history AS later
	WHERE later.project = fact_history.project AND later.inventory = fact_history.inventory
	AND later.target = fact_history.target AND later.gathered_at <= $2)`

// spentRuns has a plan's run only after its retry, which would otherwise still need it.
func (s *Store) spentRuns(ctx context.Context, cutoff int64, scheduled int) (runs []string, err error) {
	goes := map[string]bool{"": true}
	err = s.each(ctx, func(row scanner) error {
		var run, retry string
		err := row.Scan(&run, &retry)
		if goes[retry] {
			runs, goes[run] = append(runs, run), true
		}
		return err
	}, `SELECT id, coalesce((SELECT run FROM plan_retries WHERE earlier = id), '') FROM (
			SELECT id, schedule, created_at, finished_at, row_number() OVER (PARTITION BY schedule ORDER BY created_at DESC) AS recency
			FROM runs WHERE project = $1 AND root = id) AS ranked
		WHERE finished_at > 0 AND (finished_at < $2 OR (schedule <> '' AND recency > $3))
		AND id NOT IN (SELECT run FROM notices WHERE project = $1 AND work = '' UNION SELECT run FROM deliveries WHERE project = $1 AND state = 'pending')
		ORDER BY created_at DESC`, s.project, cutoff, scheduled)
	return runs, err
}

func (s *Store) pruneRuns(ctx context.Context, cutoff int64, scheduled int) (count int, err error) {
	runs, err := s.spentRuns(ctx, cutoff, scheduled)
	for _, run := range runs {
		if err == nil {
			err = s.deleteWithBlobs(ctx, run,
				`DELETE FROM blobs WHERE owner IN (SELECT 'run/' || id FROM runs WHERE root = $1 UNION SELECT 'scratch/' || id FROM runs WHERE root = $1)`,
				`DELETE FROM runs WHERE root = $1`)
		}
	}
	return len(runs), err
}

func (s *Store) pruneRequests(ctx context.Context, cutoff int64) error {
	// A request is stored a moment before the run that uses it.
	cutoff = min(cutoff, time.Now().Add(-time.Hour).UnixMicro())
	requests, err := s.column(ctx, `
		SELECT id FROM requests WHERE project = $1 AND schedule = '' AND created_at < $2
		AND id NOT IN (SELECT request FROM runs)`, s.project, cutoff)
	for _, request := range requests {
		if err == nil {
			err = s.DropRequest(ctx, request)
		}
	}
	return err
}

func (s *Store) deleteWithBlobs(ctx context.Context, id, deleteBlobs, deleteOwner string) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, deleteBlobs, id); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, deleteOwner, id)
		return err
	})
}

func (s *Store) column(ctx context.Context, query string, args ...any) (values []string, err error) {
	err = s.each(ctx, func(row scanner) error {
		var value string
		err := row.Scan(&value)
		values = append(values, value)
		return err
	}, query, args...)
	return values, err
}

// PruneIfDue prunes at most once an hour, across all processes.
func (s *Store) PruneIfDue(ctx context.Context, keep Retention) error {
	name, hour := "pruned "+s.project, time.Now().UTC().Format("2006-01-02T15")
	if last, _ := s.setting(ctx, name); last == hour { // Any error shows again just below.
		return nil
	}
	due, err := changedRows(s.writer.ExecContext(ctx, `
		INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value
		WHERE settings.value <> excluded.value`, name, hour))
	if due {
		_, err = s.Prune(ctx, keep)
	}
	return err
}
