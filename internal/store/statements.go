package store

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"modernc.org/sqlite"
)

// maxStatements is more than Rivet has, but for those that a search puts together.
const maxStatements = 200

// openSQLite returns a pool whose connections keep their statements. Parsing one costs SQLite more
// than running it, and neither database/sql nor the driver keeps any unasked.
func openSQLite(source string) *sql.DB { return sql.OpenDB(sqliteConnector(source)) }

type sqliteConnector string

func (sqliteConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (source sqliteConnector) Connect(context.Context) (driver.Conn, error) {
	opened, err := source.Driver().Open(string(source))
	if err != nil {
		return nil, err
	}
	return &keepingConn{sqliteConn: opened.(sqliteConn), idle: map[string]statement{}}, nil //nolint:forcetypeassert // The driver is ours.
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.SessionResetter
	driver.Validator
	backupSource
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// keepingConn has no ExecContext or QueryContext, so database/sql prepares each statement, and then closes it.
type keepingConn struct {
	sqliteConn
	idle map[string]statement
}

func (c *keepingConn) Prepare(query string) (driver.Stmt, error) {
	if kept := c.idle[query]; kept != nil {
		delete(c.idle, query)
		return keptStatement{kept, c, query}, nil
	}
	prepared, err := c.sqliteConn.Prepare(query)
	if err != nil {
		return nil, err
	}
	return keptStatement{prepared.(statement), c, query}, nil //nolint:forcetypeassert // The driver is ours.
}

func (c *keepingConn) Close() error {
	for _, kept := range c.idle {
		_ = kept.Close() // It would only repeat the error of its last use.
	}
	c.idle = nil
	return c.sqliteConn.Close()
}

type keptStatement struct {
	statement
	conn  *keepingConn
	query string
}

func (s keptStatement) Close() error {
	if idle := s.conn.idle; idle != nil && idle[s.query] == nil && len(idle) < maxStatements {
		idle[s.query] = s.statement
		return nil
	}
	return s.statement.Close()
}
