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
	// Settled holds the steps that are already over when the run begins.
	Settled []StepResult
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
			for _, settled := range entry.Settled {
				settled.Position = entry.Position
				if _, err := s.insertStep(ctx, tx, run, settled); err != nil {
					return err
				}
			}
		}
		return nil
	})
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

// Pending lists the targets in a span that are due for its step: those that have not taken it,
// and have not dropped out. Only targets with a hook are due for an install, proxies among them.
func (s *Store) Pending(ctx context.Context, span work.Span) (members []work.Member, err error) {
	const own = `SELECT 1 FROM steps WHERE steps.run = targets.run AND steps.position = targets.position AND `
	due := `NOT proxy_only`
	if span.Step == work.StepInstall {
		due = `EXISTS (` + own + `step = '` + string(work.StepHook) + `')`
	}
	err = s.each(ctx, func(row scanner) error {
		var member work.Member
		err := row.Scan(&member.Position, &member.Name, &member.AtHome)
		members = append(members, member)
		return err
	}, `SELECT position, name, at_home FROM targets
		WHERE run = $1 AND position >= $2 AND position < $3 AND `+due+`
		AND NOT EXISTS (`+own+`(step = $4 OR status <> $5)) ORDER BY position`,
		span.Run, span.From, span.To, span.Step, work.Success)
	return members, err
}
