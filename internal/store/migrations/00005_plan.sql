-- +goose Up
-- A row is the entries that a plan's log gained in one commit.

CREATE TABLE plan_log (
    run      TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    content  BYTEA NOT NULL,
    PRIMARY KEY (run, sequence)
);
