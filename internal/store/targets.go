package store

import (
	"context"
	"database/sql"

	"github.com/rivet/rivet/internal/target"
	"github.com/rivet/rivet/internal/work"
)

// NoProxy is the Proxy of a target that is not a device.
const NoProxy = -1

// Entry is a target's place in a run.
type Entry struct {
	work.Member
	Target *target.Target
	// ProxyOnly marks a host that is in the run only to serve devices.
	ProxyOnly bool
	// Proxy is the position of a device's proxy.
	Proxy int
	// Inherits, if set, carries preparation over from an earlier run.
	Inherits *Inheritance
	// Skip, if set, is the result of a step that the target will not take.
	Skip *StepResult
}

// Inheritance names a target of an earlier run.
type Inheritance struct {
	Run      string
	Position int
	// Failures carries those over too. Otherwise the steps that failed are taken again.
	Failures bool
}

// FixTargets stores a run's targets, unless an earlier attempt has.
func (s *Store) FixTargets(ctx context.Context, run string, entries []Entry) error {
	count := 0
	for _, entry := range entries {
		if !entry.ProxyOnly {
			count++
		}
	}
	return s.transact(ctx, func(tx *sql.Tx) error {
		first, err := changedRows(tx.ExecContext(ctx,
			`UPDATE runs SET resolved = TRUE, target_count = $2 WHERE id = $1 AND NOT resolved`, run, count))
		if err != nil || !first {
			return err
		}
		insert, err := tx.PrepareContext(ctx, `INSERT INTO targets VALUES ($1, $2, $3, $4, $5, $6, $7)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, entry := range entries {
			sealed, err := sealJSON(s.sealer, entry.Target)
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
		return nil
	})
}

// settle stores the steps that are already over when a run begins.
func (s *Store) settle(ctx context.Context, tx *sql.Tx, run string, entry Entry) (err error) {
	if from := entry.Inherits; from != nil {
		// Hooks and catalogs are not carried over, so that a retry sees a mended project.
		_, err = tx.ExecContext(ctx, `
			INSERT INTO steps SELECT $1, $2, step, try, status, finished_at, result FROM steps
			WHERE run = $3 AND position = $4 AND ((status = $5 AND step IN ($6, $7)) OR (status <> $5 AND $8))`,
			run, entry.Position, from.Run, from.Position, work.Success, work.StepInstall, work.StepFacts, from.Failures)
	}
	if entry.Skip != nil && err == nil {
		_, err = s.insertStep(ctx, tx, run, *entry.Skip)
	}
	return err
}

const entryColumns = `position, name, proxy_only, at_home, proxy, content`

func (s *Store) scanEntry(row scanner) (entry Entry, err error) {
	var sealed []byte
	if err := row.Scan(&entry.Position, &entry.Name, &entry.ProxyOnly, &entry.AtHome, &entry.Proxy, &sealed); err != nil {
		return Entry{}, notFound(err)
	}
	entry.Target, err = openJSON[*target.Target](s.sealer, sealed)
	return entry, err
}

// Entry returns the target at a position.
func (s *Store) Entry(ctx context.Context, run string, position int) (Entry, error) {
	return s.scanEntry(s.reader.QueryRowContext(ctx,
		`SELECT `+entryColumns+` FROM targets WHERE run = $1 AND position = $2`, run, position))
}

// Entries returns all of a run's targets and proxies, in order.
func (s *Store) Entries(ctx context.Context, run string) (entries []Entry, err error) {
	err = s.each(ctx, func(row scanner) error {
		entry, err := s.scanEntry(row)
		entries = append(entries, entry)
		return err
	}, `SELECT `+entryColumns+` FROM targets WHERE run = $1 ORDER BY position`, run)
	return entries, err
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
	}, `SELECT position FROM steps WHERE run = $1 AND step NOT IN ($2, $3)`, run, work.StepHook, work.StepWait)
}

// dueFor selects the targets that are due for step $2 of run $1: those that have not taken it, and
// have not dropped out. Only targets with a hook are due for an install, proxies among them.
func dueFor(step work.Step) string {
	const own = `SELECT 1 FROM steps WHERE steps.run = targets.run AND steps.position = targets.position AND `
	eligible := `NOT proxy_only`
	if step == work.StepInstall {
		eligible = `EXISTS (` + own + `step = '` + string(work.StepHook) + `')`
	}
	return ` FROM targets WHERE run = $1 AND ` + eligible +
		` AND NOT EXISTS (` + own + `(step = $2 OR status <> '` + string(work.Success) + `'))`
}

// Pending lists the targets in a span that are due for its step.
func (s *Store) Pending(ctx context.Context, span work.Span) (members []work.Member, err error) {
	err = s.each(ctx, func(row scanner) error {
		var member work.Member
		err := row.Scan(&member.Position, &member.Name, &member.AtHome)
		members = append(members, member)
		return err
	}, `SELECT position, name, at_home`+dueFor(span.Step)+` AND position >= $3 AND position < $4 ORDER BY position`,
		span.Run, span.Step, span.From, span.To)
	return members, err
}

// CountPending counts the targets that are due for a stage.
func (s *Store) CountPending(ctx context.Context, stage work.Stage) (int, error) {
	return one[int](ctx, s, `SELECT count(*)`+dueFor(stage.Step), stage.Run, stage.Step)
}
