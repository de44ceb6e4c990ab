-- +goose Up
-- What finds a root by its hosts, its user and what it changed. Working these out takes the key,
-- so a root that an earlier release recorded is not `indexed` until a search first needs it.

ALTER TABLE runs ADD COLUMN indexed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN started_by TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN effect INTEGER NOT NULL DEFAULT 0;

-- One narrow index answers every mix of filters, without reading a run's row.
CREATE INDEX roots_by_age ON runs (project, created_at, id, status, command, schedule, started_by, effect, root) WHERE root = id;
CREATE INDEX roots_open ON runs (project, created_at) WHERE root = id AND finished_at = 0;
CREATE INDEX roots_to_index ON runs (project, created_at) WHERE root = id AND NOT indexed;

-- A row is a host of a root or of any of its parts. The project and the time are the root's.
CREATE TABLE run_hosts (
    root       TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    name       TEXT NOT NULL,
    project    TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    effect     INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (root, name)
);
CREATE INDEX run_hosts_by_name ON run_hosts (project, name, created_at, root, effect);

-- The last apply that changed the target, and its root.
ALTER TABLE facts ADD COLUMN applied_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE facts ADD COLUMN applied_by TEXT NOT NULL DEFAULT '';
