package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// FixTargets stores a run's targets, unless an earlier attempt has.
func (s *Store) FixTargets(ctx context.Context, run string, entries []record.Entry) error {
	return s.transact(ctx, func(tx *sql.Tx) error { return s.fixTargets(ctx, tx, run, entries) })
}

func (s *Store) fixTargets(ctx context.Context, tx *sql.Tx, run string, entries []record.Entry) error {
	count := 0
	for _, entry := range entries {
		if !entry.ProxyOnly {
			count++
		}
	}
	var root string
	err := tx.QueryRowContext(ctx, `UPDATE runs SET resolved = TRUE, target_count = $2 WHERE id = $1 AND NOT resolved RETURNING root`, run, count).Scan(&root)
	if errors.Is(err, sql.ErrNoRows) {
		return nil // They are fixed already.
	} else if err != nil {
		return err
	}
	insert, err := tx.PrepareContext(ctx, `INSERT INTO targets (run, position, name, proxy_only, at_home, proxy, content) VALUES ($1, $2, $3, $4, $5, $6, $7)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	targets := s.newTargetSealer(tx, run, root)
	for _, entry := range entries {
		sealed, err := targets.seal(ctx, entry.Position, entry.Target)
		if err != nil {
			return err
		}
		if _, err := insert.ExecContext(ctx, run, entry.Position, entry.Name, entry.ProxyOnly, entry.AtHome, entry.Proxy, sealed); err != nil {
			return err
		}
		if err := s.settle(ctx, tx, run, entry); err != nil {
			return err
		}
	}
	return indexHosts(ctx, tx, run)
}

// settle stores the steps that are already over when a run begins.
func (s *Store) settle(ctx context.Context, tx *sql.Tx, run string, entry record.Entry) (err error) {
	if entry.Inherits != nil {
		err = s.inherit(ctx, tx, run, entry)
	}
	if entry.Skips != "" && err == nil {
		_, err = s.insertStep(ctx, tx, run, StepResult{Position: entry.Position, Step: entry.Skips, Result: record.Result{Status: wire.Skipped}})
	}
	return err
}

// inherit copies results from an earlier run, each sealed for its new row.
func (s *Store) inherit(ctx context.Context, tx *sql.Tx, run string, entry record.Entry) error {
	from, copied := entry.Inherits, map[wire.Step][]byte{}
	if err := eachIn(ctx, tx, func(row scanner) error {
		var step wire.Step
		var sealed []byte
		err := row.Scan(&step, &sealed)
		copied[step] = sealed
		return err
	}, `
		INSERT INTO steps (run, position, step, try, status, finished_at, result, base)
		SELECT $1, $2, step, try, status, finished_at, result, base FROM steps
		WHERE run = $3 AND position = $4
		AND ((status = $5 AND step = $6 AND finished_at > $7) OR ($8 AND (status <> $5 OR step = $9)))
		RETURNING step, result`,
		run, entry.Position, from.Run, from.Position, wire.Success, wire.StepInstall, from.Since.UnixMicro(),
		from.Everything, wire.StepFacts); err != nil {
		return err
	}
	for step, sealed := range copied {
		result, err := s.sealer.open(stepResult.at(from.Run, from.Position, step), sealed)
		if err != nil {
			continue // A damaged value fails its own target, when it is read.
		}
		if _, err := tx.ExecContext(ctx, `UPDATE steps SET result = $4 WHERE run = $1 AND position = $2 AND step = $3`,
			run, entry.Position, step, s.sealer.seal(stepResult.at(run, entry.Position, step), result)); err != nil {
			return err
		}
	}
	return nil
}

const entryColumns = `position, name, proxy_only, at_home, proxy, content`

func (s *Store) scanEntry(run string, row scanner) (entry record.Entry, err error) {
	var sealed []byte
	if err := row.Scan(&entry.Position, &entry.Name, &entry.ProxyOnly, &entry.AtHome, &entry.Proxy, &sealed); err != nil {
		return record.Entry{}, classify(err)
	}
	entry.Target, err = openJSON[*target.Target](s.sealer, targetContent.at(run, entry.Position), sealed)
	return entry, err
}

// Entry returns the target at a position.
func (s *Store) Entry(ctx context.Context, run string, position int) (record.Entry, error) {
	entry, err := s.scanEntry(run, s.reader.QueryRowContext(ctx,
		`SELECT `+entryColumns+` FROM targets WHERE run = $1 AND position = $2`, run, position))
	if err != nil {
		return entry, err
	}
	return s.whole(ctx, run, entry)
}

// Entries returns all of a run's targets and proxies, in order. They may share what they inherit,
// so call Whole on one whose vars or facts are wanted.
func (s *Store) Entries(ctx context.Context, run string) (entries []record.Entry, err error) {
	err = s.each(ctx, func(row scanner) error {
		entry, err := s.scanEntry(run, row)
		entries = append(entries, entry)
		return err
	}, `SELECT `+entryColumns+` FROM targets WHERE run = $1 ORDER BY position`, run)
	if err != nil {
		return nil, err
	}
	return entries, s.loadShared(ctx, run, entries...)
}

// Positions counts a run's targets and proxies.
func (s *Store) Positions(ctx context.Context, run string) (int, error) {
	return one[int](ctx, s, `SELECT count(*) FROM targets WHERE run = $1`, run)
}

// BeyondHooks returns the positions that have a result other than that of finding a hook.
func (s *Store) BeyondHooks(ctx context.Context, run string) (map[int]bool, error) {
	positions := map[int]bool{}
	return positions, s.each(ctx, func(row scanner) error {
		var position int
		err := row.Scan(&position)
		positions[position] = true
		return err
	}, `SELECT position FROM steps WHERE run = $1 AND step NOT IN ($2, $3)`, run, wire.StepHook, wire.StepWait)
}

// dueFor selects the targets that are due for step $2 of run $1: those that have not taken it, and
// have not dropped out. Only targets with a hook are due for an install, proxies among them.
func dueFor(step wire.Step) string {
	const own = `SELECT 1 FROM steps WHERE steps.run = targets.run AND steps.position = targets.position AND `
	eligible := `NOT proxy_only`
	if step == wire.StepInstall {
		eligible = `EXISTS (` + own + `step = '` + string(wire.StepHook) + `')`
	}
	return ` FROM targets WHERE run = $1 AND ` + eligible +
		` AND NOT EXISTS (` + own + `(step = $2 OR status <> '` + string(wire.Success) + `'))`
}

// Pending lists the targets in a span that are due for its step.
func (s *Store) Pending(ctx context.Context, span wire.Span) (members []wire.Member, err error) {
	err = s.each(ctx, func(row scanner) error {
		var member wire.Member
		err := row.Scan(&member.Position, &member.Name, &member.AtHome)
		members = append(members, member)
		return err
	}, `SELECT position, name, at_home`+dueFor(span.Step)+` AND position >= $3 AND position < $4 ORDER BY position`,
		span.Run, span.Step, span.From, span.To)
	return members, err
}

// CountPending counts the targets that are due for a stage.
func (s *Store) CountPending(ctx context.Context, stage wire.Stage) (int, error) {
	return one[int](ctx, s, `SELECT count(*)`+dueFor(stage.Step), stage.Run, stage.Step)
}
