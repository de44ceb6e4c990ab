package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
)

// Tally counts sealed values.
type Tally struct {
	Values int `json:"values"`
	// Damaged ones open with no key.
	Damaged int `json:"damaged"`
}

// ChangeKey makes a new key the only one that opens the store, which nobody else may have open. An
// empty key means a random one, for a store whose key is in its directory. The values stay under
// the old key until Reseal. A kill leaves the store whole, and it is safe to repeat.
func ChangeKey(ctx context.Context, config Config, key string) error {
	inFile := config.Key == ""
	if key == "" && !inFile {
		return fault.New(fault.Usage, "The key comes from RIVET_STORE_KEY, so you must choose the new one. "+
			"Save the output of `openssl rand -base64 32` in a file, and name that with --new-key-file.")
	}
	key = strings.TrimSpace(cmp.Or(key, newKey()))
	next, err := sealerOf(key)
	if err != nil {
		return err
	}
	if !inFile {
		changed := config
		changed.Key = key
		if s, err := Open(ctx, changed); err == nil {
			return s.Close() // An earlier try got this far.
		}
	}
	config.alone = true
	s, err := Open(ctx, config)
	if err != nil {
		return err
	}
	defer s.Close()
	if inFile {
		if err := writeKey(filepath.Join(config.Dir, NextKeyFile), key); err != nil {
			return fault.New(fault.File, "Could not save the new key, so the old one stays: %v.", err)
		}
	}
	if err := s.transact(ctx, func(tx *sql.Tx) error { return s.switchKey(ctx, tx, next) }); err != nil || !inFile {
		return err
	}
	return promoteNextKey(config.Dir)
}

func (s *Store) switchKey(ctx context.Context, tx *sql.Tx, next *sealer) error {
	if s.users == nil {
		err := awaitAlone(ctx, s.Location, func() (alone bool, err error) {
			err = tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($1)`, usersLock).Scan(&alone)
			return alone, err
		})
		if err != nil {
			return err
		}
	}
	changed, err := changedRows(tx.ExecContext(ctx, `UPDATE settings SET value = $2 WHERE name = $1 AND value = $3`,
		keyCheckSetting, next.checkValue(), *s.keyCheck.Load()))
	if err != nil {
		return err
	} else if !changed {
		return fault.New(KindStore, "Someone else has just rotated the key of %s.", s.Location)
	}
	return s.putKeyring(ctx, tx, next, append(s.formerKeys, s.key))
}

// Reseal puts every value under the store's key, bound to its row, and then forgets the former
// keys. Others may use the store meanwhile.
func (s *Store) Reseal(ctx context.Context) (Tally, error) {
	tally, err := s.walkValues(ctx, true)
	if err == nil {
		err = s.transact(ctx, func(tx *sql.Tx) error { return s.putKeyring(ctx, tx, s.sealer, nil) })
	}
	if err != nil {
		return tally, err
	}
	// The database's unused space still has values under the old key.
	if s.writer.door == "" {
		_, err = s.shrink(ctx, true)
	} else if _, err = s.rebuild(ctx); err == nil {
		s.emptyLog(ctx)
	}
	return tally, err
}

// CheckValues opens every sealed value.
func (s *Store) CheckValues(ctx context.Context) (Tally, error) { return s.walkValues(ctx, false) }

func (s *Store) walkValues(ctx context.Context, reseal bool) (tally Tally, err error) {
	for _, column := range sealedColumns {
		for after := []any(nil); ; {
			page, err := s.readValues(ctx, column, after)
			if err != nil {
				return tally, err
			} else if len(page) == 0 {
				break
			}
			writes := writeQueue{store: s}
			for _, value := range page {
				tally.Values, after = tally.Values+1, value.key
				at := column.at(value.key...)
				if plain, isCurrent, err := s.sealer.openAny(at, value.sealed); err != nil {
					tally.Damaged++
				} else if reseal && !isCurrent {
					writes.add(column.replacement(), append(slices.Clip(value.key), s.sealer.seal(at, plain), value.sealed)...)
				}
			}
			if err := writes.commit(ctx); err != nil {
				return tally, err
			}
		}
	}
	return tally, nil
}

type storedValue struct {
	key    []any
	sealed []byte
}

// readValues returns a page of a column's values, from after a key or from the start.
func (s *Store) readValues(ctx context.Context, column sealedColumn, after []any) (page []storedValue, err error) {
	const maxRows, maxBytes = 128, 16 << 20
	key, past, size, errFull := strings.Join(column.key, ", "), "", 0, errors.New("the page is full")
	if after != nil {
		past = " AND " + column.keyIs(">")
	}
	err = s.each(ctx, func(row scanner) error {
		value := storedValue{key: make([]any, len(column.key))}
		into := []any{&value.sealed}
		for i := range value.key {
			into = append(into, &value.key[i])
		}
		if err := row.Scan(into...); err != nil {
			return classify(err)
		}
		if page, size = append(page, value), size+len(value.sealed); size > maxBytes {
			return errFull
		}
		return nil
	}, fmt.Sprintf(`SELECT %s, %s FROM %s WHERE %[1]s IS NOT NULL%[4]s ORDER BY %[2]s LIMIT %[5]d`, column.name, key, column.table, past, maxRows), after...)
	if errors.Is(err, errFull) {
		err = nil
	}
	return page, err
}

// keyIs compares a row's key with a statement's first parameters.
func (c sealedColumn) keyIs(operator string) string {
	parameters := make([]string, len(c.key))
	for i := range c.key {
		parameters[i] = fmt.Sprint("$", i+1)
	}
	return fmt.Sprintf("(%s) %s (%s)", strings.Join(c.key, ", "), operator, strings.Join(parameters, ", "))
}

// replacement takes a key, a new value and the old one. It spares a value that has changed meanwhile.
func (c sealedColumn) replacement() string {
	return fmt.Sprintf(`UPDATE %s SET %s = $%d WHERE %s AND %[2]s = $%[5]d`, c.table, c.name, len(c.key)+1, c.keyIs("="), len(c.key)+2)
}
