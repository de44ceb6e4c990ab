package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/rivet/rivet/internal/fault"
)

// FactKey names a target's facts within the project.
type FactKey struct {
	Inventory, Target string
}

// Gathering is one attempt to collect a target's facts.
type Gathering struct {
	FactKey
	// At is when the attempt began. An earlier one never overwrites a later one.
	At    time.Time
	Facts json.RawMessage
	// Version stays the same while only volatile facts change. A new one makes history, unless
	// IsLike is set and finds that the earlier facts only had another form.
	Version string
	IsLike  func(earlier json.RawMessage) bool
	Error   *fault.Error
}

// Facts is what is known of a target.
type Facts struct {
	Target string
	// Values are the last good facts. They are nil if no attempt has succeeded.
	Values     json.RawMessage
	GatheredAt time.Time
	// Error is that of the last attempt, if it failed.
	Error    *fault.Error
	FailedAt time.Time
	// BeforeApply is set if the values were gathered before an apply that changed the target, or may have.
	BeforeApply *Applied
}

// Applied is an apply on one target, as part of the root Run.
type Applied struct {
	Run string    `json:"run_id"`
	At  time.Time `json:"at"`
}

const factKeyIs = `project = $1 AND inventory = $2 AND target = $3`

// storedFacts is a row of the facts table, as a change finds it.
type storedFacts struct {
	version    string
	gatheredAt int64
	sealed     []byte
	base       base
}

// recordGathering returns the facts as it has kept them. Without a base it has not.
func (s *Store) recordGathering(ctx context.Context, tx *sql.Tx, g Gathering) (baseID string, held []byte, err error) {
	var was storedFacts
	// The update changes nothing, but locks the row and returns it.
	if err := tx.QueryRowContext(ctx, `
		INSERT INTO facts (project, inventory, target) VALUES ($1, $2, $3)
		ON CONFLICT (project, inventory, target) DO UPDATE SET version = facts.version
		RETURNING version, gathered_at, content, base, (SELECT content FROM fact_bases WHERE id = base)`,
		s.project, g.Inventory, g.Target).Scan(&was.version, &was.gatheredAt, &was.sealed, &was.base.id, &was.base.sealed); err != nil {
		return "", nil, err
	}
	switch at := g.At.UnixMicro(); {
	case at <= was.gatheredAt:
		return "", nil, nil
	case g.Error != nil:
		sealed, err := sealJSON(s.sealer, factsFailure.at(s.project, g.Inventory, g.Target), g.Error)
		if err == nil {
			_, err = tx.ExecContext(ctx, `UPDATE facts SET failure = $4, failed_at = $5 WHERE `+factKeyIs+` AND failed_at < $5`,
				s.project, g.Inventory, g.Target, sealed, at)
		}
		return "", nil, err
	}
	return s.replaceFacts(ctx, tx, g, was)
}

// replaceFacts takes earlier facts that are damaged for none.
func (s *Store) replaceFacts(ctx context.Context, tx *sql.Tx, g Gathering, was storedFacts) (baseID string, held []byte, err error) {
	place, at := factsContent.at(s.project, g.Inventory, g.Target), g.At.UnixMicro()
	changed := g.Version != was.version
	if changed && g.IsLike != nil {
		earlier, err := s.openFacts(place, was.sealed, was.base)
		changed = err != nil || !g.IsLike(earlier)
	}
	var whole []byte
	if !changed {
		whole, _ = s.openBase(was.base, nil)
	}
	if whole == nil {
		baseID, err = s.addBase(ctx, tx, g.Facts)
	} else {
		baseID = was.base.id
		held, err = difference(whole, g.Facts)
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE facts SET content = $4, gathered_at = $5, version = $6, base = $7 WHERE `+factKeyIs,
			s.project, g.Inventory, g.Target, s.sealer.seal(place, held), at, g.Version, baseID)
	}
	if err == nil && changed {
		_, err = tx.ExecContext(ctx, `INSERT INTO fact_history (project, inventory, target, gathered_at, content, base) VALUES ($1, $2, $3, $4, $5, $6)`,
			s.project, g.Inventory, g.Target, at, s.sealer.seal(pastFacts.at(s.project, g.Inventory, g.Target, at), held), baseID)
	}
	return baseID, held, err
}

func (s *Store) outdateFacts(ctx context.Context, tx *sql.Tx, key FactKey, root string) error {
	_, err := tx.ExecContext(ctx, `UPDATE facts SET applied_at = $4, applied_by = $5 WHERE `+factKeyIs,
		s.project, key.Inventory, key.Target, time.Now().UnixMicro(), root)
	return err
}

// Facts returns what is known of one target, which may be nothing.
func (s *Store) Facts(ctx context.Context, key FactKey) (Facts, error) {
	facts := Facts{Target: key.Target}
	var gatheredAt, failedAt, appliedAt int64
	var appliedBy string
	var content, failure []byte
	var from base
	err := s.reader.QueryRowContext(ctx,
		`SELECT gathered_at, failed_at, failure, applied_at, applied_by, facts.content, `+baseColumns+` FROM facts`+withBase+` WHERE `+factKeyIs,
		s.project, key.Inventory, key.Target).Scan(&gatheredAt, &failedAt, &failure, &appliedAt, &appliedBy, &content, &from.id, &from.sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return facts, nil
	}
	if err == nil && content != nil {
		facts.GatheredAt = timeOf(gatheredAt)
		facts.Values, err = s.openFacts(factsContent.at(s.project, key.Inventory, key.Target), content, from)
		if appliedAt > gatheredAt {
			facts.BeforeApply = &Applied{Run: appliedBy, At: timeOf(appliedAt)}
		}
	}
	if err == nil && failedAt > gatheredAt {
		facts.FailedAt = timeOf(failedAt)
		facts.Error, err = openJSON[*fault.Error](s.sealer, factsFailure.at(s.project, key.Inventory, key.Target), failure)
	}
	return facts, err
}

// FactAges returns when the facts of each target were gathered, unless an apply has outdated them.
func (s *Store) FactAges(ctx context.Context, inventory string) (map[string]time.Time, error) {
	ages := map[string]time.Time{}
	return ages, s.each(ctx, func(row scanner) error {
		var name string
		var at int64
		err := row.Scan(&name, &at)
		ages[name] = timeOf(at)
		return err
	}, `SELECT target, gathered_at FROM facts WHERE project = $1 AND inventory = $2 AND gathered_at > 0 AND gathered_at >= applied_at`, s.project, inventory)
}

// FactTargets names, in order, the targets that have facts, and with failures also those that have only an error.
func (s *Store) FactTargets(ctx context.Context, inventory string, withFailures bool) ([]string, error) {
	names, err := s.column(ctx, `SELECT target FROM facts WHERE project = $1 AND inventory = $2 AND (gathered_at > 0 OR $3)`,
		s.project, inventory, withFailures)
	slices.Sort(names)
	return names, err
}

// ForgetFacts removes all that is known of the targets, or nothing. Their runs keep their results.
func (s *Store) ForgetFacts(ctx context.Context, inventory string, targets []string) error {
	err := s.transact(ctx, func(tx *sql.Tx) error {
		for _, target := range targets {
			for _, table := range []string{"facts", "fact_history"} {
				if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE `+factKeyIs, s.project, inventory, target); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.pruneBases(ctx)
}

// FactVersions returns the times at which a target's facts changed, oldest first.
func (s *Store) FactVersions(ctx context.Context, key FactKey) (times []time.Time, err error) {
	err = s.each(ctx, func(row scanner) error {
		var at int64
		err := row.Scan(&at)
		times = append(times, timeOf(at))
		return err
	}, `SELECT gathered_at FROM fact_history WHERE `+factKeyIs+` ORDER BY gathered_at`, s.project, key.Inventory, key.Target)
	return times, err
}

// FactsAt returns the version from one of the times that FactVersions gave.
func (s *Store) FactsAt(ctx context.Context, key FactKey, at time.Time) (json.RawMessage, error) {
	var sealed []byte
	var from base
	if err := s.reader.QueryRowContext(ctx,
		`SELECT fact_history.content, `+baseColumns+` FROM fact_history`+withBase+` WHERE `+factKeyIs+` AND gathered_at = $4`,
		s.project, key.Inventory, key.Target, at.UnixMicro()).Scan(&sealed, &from.id, &from.sealed); err != nil {
		return nil, classify(err)
	}
	return s.openFacts(pastFacts.at(s.project, key.Inventory, key.Target, at.UnixMicro()), sealed, from)
}
