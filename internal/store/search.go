package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// RunFilter narrows Runs. A list matches by any of its items, and an empty one matches all.
type RunFilter struct {
	Schedule string
	Statuses []wire.RunStatus
	Commands []wire.Command
	Since    time.Time
	Limit    int

	// The rest find an earlier release's runs only after Index.

	// Users are logins, with or without their machine. Under sudo a run has two.
	Users []string
	// Hosts are targets of the run or of its parts.
	Hosts []string
	// Changed keeps the runs that have changed something, or may have. With Hosts, it must be one of those.
	Changed bool
}

// hit is a root that a search has found.
type hit struct {
	id        string
	createdAt int64
}

// Runs lists the newest runs that are not part of another, and all of those that are open.
func (s *Store) Runs(ctx context.Context, filter RunFilter) ([]record.Run, error) {
	// The open runs come first, so that one which ends meanwhile is not missed.
	open, err := s.hits(ctx, filter.openQuery(s.project))
	if err == nil {
		open, err = s.withHosts(ctx, open, filter, len(open))
	}
	if err != nil {
		return nil, err
	}
	newest, err := s.newest(ctx, filter)
	if err != nil {
		return nil, err
	}
	var runs []record.Run
	for _, found := range merged(open, newest) {
		run, err := s.Run(ctx, found.id)
		if err == nil {
			runs = append(runs, run)
		} else if !errors.Is(err, ErrNotFound) { // It has just been pruned.
			return nil, err
		}
	}
	return runs, nil
}

func (s *Store) newest(ctx context.Context, filter RunFilter) ([]hit, error) {
	if len(filter.Hosts) == 0 || filter.Limit == 0 {
		return s.hits(ctx, filter.ageQuery(s.project, filter.Limit))
	}
	// If few runs pass the other filters, asking each for its hosts beats reading each host's past.
	const few = 100
	if passed, err := s.hits(ctx, filter.ageQuery(s.project, few)); err != nil {
		return nil, err
	} else if len(passed) < few {
		return s.withHosts(ctx, passed, filter, filter.Limit)
	}
	var newest []hit
	for _, host := range filter.Hosts {
		found, err := s.hits(ctx, filter.hostQuery(s.project, host))
		if err != nil {
			return nil, err
		}
		if newest = merged(newest, found); len(newest) >= filter.Limit {
			newest = newest[:filter.Limit]
			filter.Since = timeOf(newest[filter.Limit-1].createdAt) // No older run can get in.
		}
	}
	return newest, nil
}

func merged(a, b []hit) []hit {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y hit) int { return cmp.Or(cmp.Compare(y.createdAt, x.createdAt), cmp.Compare(y.id, x.id)) })
	return slices.Compact(all)
}

func (s *Store) hits(ctx context.Context, q *query) (hits []hit, err error) {
	err = s.each(ctx, func(row scanner) error {
		var found hit
		err := row.Scan(&found.id, &found.createdAt)
		hits = append(hits, found)
		return err
	}, q.text, q.args...)
	return hits, err
}

// withHosts keeps the first runs that have one of the filter's hosts.
func (s *Store) withHosts(ctx context.Context, runs []hit, filter RunFilter, limit int) (kept []hit, err error) {
	if len(filter.Hosts) == 0 {
		return runs, nil
	}
	for _, run := range runs {
		if len(kept) == limit {
			break
		}
		if effects, err := s.HostEffects(ctx, run.id, filter.Hosts); err != nil {
			return nil, err
		} else if len(effects) > 0 && (!filter.Changed || slices.Max(effects) > record.Unchanged) {
			kept = append(kept, run)
		}
	}
	return kept, nil
}

// HostEffects returns what a root did to those of the named hosts that it has, each effect once.
func (s *Store) HostEffects(ctx context.Context, root string, hosts []string) (effects []record.Effect, err error) {
	const mostInAQuery = 500
	for some := range slices.Chunk(hosts, mostInAQuery) {
		q := &query{}
		q.add(`SELECT DISTINCT effect FROM run_hosts WHERE root = %s`, root)
		oneOf(q, "name", some)
		if err := s.each(ctx, func(row scanner) error {
			var effect record.Effect
			err := row.Scan(&effect)
			if !slices.Contains(effects, effect) {
				effects = append(effects, effect)
			}
			return err
		}, q.text, q.args...); err != nil {
			return nil, err
		}
	}
	return effects, nil
}

// CountHosts counts the targets of a root and its parts, each once.
func (s *Store) CountHosts(ctx context.Context, root string) (int, error) {
	return one[int](ctx, s, `SELECT count(*) FROM run_hosts WHERE root = $1`, root)
}

// hostsQuery steps from each name to the next, past all the runs that have it.
const hostsQuery = `
	WITH RECURSIVE hosts (name) AS (
		SELECT min(name) FROM run_hosts WHERE project = $1
		UNION ALL
		SELECT (SELECT min(name) FROM run_hosts WHERE project = $1 AND name > hosts.name) FROM hosts WHERE name IS NOT NULL)
	SELECT name FROM hosts WHERE name IS NOT NULL`

// Hosts names the targets of the project's indexed runs.
func (s *Store) Hosts(ctx context.Context) ([]string, error) {
	return s.column(ctx, hostsQuery, s.project)
}

// query is SQL whose values are all bound.
type query struct {
	text string
	args []any
}

// add appends a clause, with a placeholder for each %s.
func (q *query) add(clause string, values ...any) *query {
	marks := make([]any, len(values))
	for i, value := range values {
		q.args = append(q.args, value)
		marks[i] = fmt.Sprint("$", len(q.args))
	}
	q.text += fmt.Sprintf(clause, marks...)
	return q
}

func oneOf[T ~string](q *query, column string, values []T) {
	if len(values) == 0 {
		return
	}
	q.add(` AND `+column+` IN (%s`, values[0])
	for _, value := range values[1:] {
		q.add(`, %s`, value)
	}
	q.add(`)`)
}

func (f RunFilter) openQuery(project string) *query {
	q := (&query{}).add(`SELECT id, created_at FROM runs WHERE finished_at = 0`)
	return f.narrow(q, project)
}

func (f RunFilter) ageQuery(project string, limit int) *query {
	q := (&query{}).add(`SELECT id, created_at FROM runs WHERE TRUE`)
	return f.narrow(q, project).add(` ORDER BY created_at DESC LIMIT %s`, limit)
}

func (f RunFilter) hostQuery(project, host string) *query {
	// CROSS JOIN has SQLite start from the host.
	q := (&query{}).add(`SELECT id, runs.created_at FROM run_hosts AS hosts CROSS JOIN runs
		WHERE hosts.project = %s AND name = %s AND hosts.created_at >= %s AND id = hosts.root AND runs.created_at = hosts.created_at`,
		project, host, f.Since.UnixMicro())
	if f.Changed {
		q.add(` AND hosts.effect > 0`)
	}
	return f.narrow(q, project).add(` ORDER BY hosts.created_at DESC LIMIT %s`, f.Limit)
}

// narrow adds the conditions on a run's own row.
func (f RunFilter) narrow(q *query, project string) *query {
	q.add(` AND runs.project = %s AND runs.root = id AND runs.created_at >= %s`, project, f.Since.UnixMicro())
	oneOf(q, "status", f.Statuses)
	oneOf(q, "command", f.Commands)
	if f.Schedule != "" {
		q.add(` AND schedule = %s`, f.Schedule)
	}
	if f.Changed {
		q.add(` AND runs.effect > 0`)
	}
	if len(f.Users) > 0 {
		q.add(` AND (FALSE`)
		for _, user := range f.Users {
			name := strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`).Replace(searchable(user))
			for _, pattern := range []string{name, name + "@%", name + " as %", "% as " + name, "% as " + name + "@%"} {
				q.add(` OR started_by LIKE %s ESCAPE '!'`, pattern)
			}
		}
		q.add(`)`)
	}
	return q
}
