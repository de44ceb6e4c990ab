-- +goose Up
-- One schema for SQLite and PostgreSQL. Times are Unix microseconds. BYTEA columns are sealed.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE requests (
    id         TEXT PRIMARY KEY,
    project    TEXT NOT NULL,
    schedule   TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    content    BYTEA NOT NULL
);

CREATE TABLE runs (
    id               TEXT PRIMARY KEY,
    project          TEXT NOT NULL,
    command          TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    execution        TEXT NOT NULL,
    root             TEXT NOT NULL,
    schedule         TEXT NOT NULL,
    request          TEXT NOT NULL,
    status           TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    finished_at      BIGINT NOT NULL DEFAULT 0,
    target_count     INTEGER NOT NULL DEFAULT 0,
    resolved         BOOLEAN NOT NULL DEFAULT FALSE,
    cancel_requested BOOLEAN NOT NULL DEFAULT FALSE,
    last_event       BIGINT NOT NULL DEFAULT 0,
    origin           BYTEA NOT NULL,
    spec             BYTEA,
    review           BYTEA,
    ending           BYTEA
);
CREATE INDEX runs_by_age ON runs (project, created_at);
CREATE INDEX runs_by_workflow ON runs (workflow_id);
CREATE INDEX runs_by_root ON runs (root);

CREATE TABLE targets (
    run        TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position   INTEGER NOT NULL,
    name       TEXT NOT NULL,
    proxy_only BOOLEAN NOT NULL,
    at_home    BOOLEAN NOT NULL,
    proxy      INTEGER NOT NULL,
    content    BYTEA NOT NULL,
    PRIMARY KEY (run, position)
);

CREATE TABLE steps (
    run         TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position    INTEGER NOT NULL,
    step        TEXT NOT NULL,
    try         INTEGER NOT NULL,
    status      TEXT NOT NULL,
    finished_at BIGINT NOT NULL,
    result      BYTEA NOT NULL,
    PRIMARY KEY (run, position, step)
);

CREATE TABLE events (
    run      TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    sequence BIGINT NOT NULL,
    content  BYTEA NOT NULL,
    PRIMARY KEY (run, sequence)
);

CREATE TABLE claims (
    run        TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position   INTEGER NOT NULL,
    step       TEXT NOT NULL,
    try        INTEGER NOT NULL,
    token      TEXT NOT NULL,
    claimed_at BIGINT NOT NULL,
    PRIMARY KEY (run, position, step, try)
);

-- The owner is a run or a request.
CREATE TABLE blobs (
    owner   TEXT NOT NULL,
    name    TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (owner, name)
);

CREATE TABLE turns (
    run    TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    state  TEXT NOT NULL,
    ticket BIGINT NOT NULL
);

CREATE TABLE facts (
    project     TEXT NOT NULL,
    inventory   TEXT NOT NULL,
    target      TEXT NOT NULL,
    gathered_at BIGINT NOT NULL DEFAULT 0,
    version     TEXT NOT NULL DEFAULT '',
    failed_at   BIGINT NOT NULL DEFAULT 0,
    failure     BYTEA,
    content     BYTEA,
    PRIMARY KEY (project, inventory, target)
);

CREATE TABLE fact_history (
    project     TEXT NOT NULL,
    inventory   TEXT NOT NULL,
    target      TEXT NOT NULL,
    gathered_at BIGINT NOT NULL,
    content     BYTEA NOT NULL,
    PRIMARY KEY (project, inventory, target, gathered_at)
);
