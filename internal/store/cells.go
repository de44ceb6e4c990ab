package store

import (
	"encoding/binary"
	"fmt"
)

// sealedColumn is a column of sealed values, and the columns that tell its rows apart.
type sealedColumn struct {
	table, name string
	key         []string
}

// sealedColumns is what a rotation goes through. A test compares it with the schema.
var sealedColumns []sealedColumn

// These names are sealed into each value, so renaming a table or a column would take a migration of the values.
var (
	requestContent  = sealedIn("requests", "content", "id")
	runOrigin       = sealedIn("runs", "origin", "id")
	runSpec         = sealedIn("runs", "spec", "id")
	runReview       = sealedIn("runs", "review", "id")
	runEnding       = sealedIn("runs", "ending", "id")
	targetContent   = sealedIn("targets", "content", "run", "position")
	stepResult      = sealedIn("steps", "result", "run", "position", "step")
	eventContent    = sealedIn("events", "content", "run", "sequence")
	blobContent     = sealedIn("blobs", "content", "owner", "name")
	factsContent    = sealedIn("facts", "content", "project", "inventory", "target")
	factsFailure    = sealedIn("facts", "failure", "project", "inventory", "target")
	pastFacts       = sealedIn("fact_history", "content", "project", "inventory", "target", "gathered_at")
	baseContent     = sealedIn("fact_bases", "content", "id")
	pieceContent    = sealedIn("pieces", "content", "id", "number")
	outputContent   = sealedIn("output_pieces", "content", "run", "operation", "stream", "starts_at")
	questionContent = sealedIn("questions", "content", "root", "id")
	questionAnswer  = sealedIn("questions", "answer", "root", "id")
	planLogContent  = sealedIn("plan_log", "content", "run", "sequence")
)

func sealedIn(table, name string, key ...string) sealedColumn {
	column := sealedColumn{table: table, name: name, key: key}
	sealedColumns = append(sealedColumns, column)
	return column
}

// cell names the one place where a sealed value opens, so that it cannot be moved to another.
type cell []byte

// at takes the row's key, as a query would.
func (c sealedColumn) at(key ...any) cell {
	if len(key) != len(c.key) {
		panic("the key of " + c.table + " has other parts")
	}
	name := cell(c.table + "." + c.name)
	for _, part := range key {
		text := fmt.Sprint(part)
		name = append(binary.BigEndian.AppendUint32(name, uint32(len(text))), text...) //nolint:gosec // No key nears 4 GiB.
	}
	return name
}
