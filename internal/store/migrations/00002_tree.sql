-- +goose Up
-- A run is a tree: parts with parents, which share pinned files and one window.

ALTER TABLE runs ADD COLUMN parent TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_cancelled ON runs (root) WHERE cancel_requested;

-- A row is one place in a root's window, taken by a step until it has its result.
CREATE TABLE slots (
    run      TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    root     TEXT NOT NULL,
    PRIMARY KEY (run, position)
);
CREATE INDEX slots_by_root ON slots (root);

-- Files by a keyed digest. A row names its pieces only once they are all written and checked.
CREATE TABLE contents (
    digest  TEXT PRIMARY KEY,
    pieces  TEXT NOT NULL,
    held_at BIGINT NOT NULL
);

CREATE TABLE pieces (
    id         TEXT NOT NULL,
    number     INTEGER NOT NULL,
    written_at BIGINT NOT NULL,
    content    BYTEA NOT NULL,
    PRIMARY KEY (id, number)
);
CREATE INDEX contents_by_pieces ON contents (pieces);

-- The holder is a run or another content. A content that nothing holds is pruned.
CREATE TABLE holds (
    holder TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (holder, digest)
);
CREATE INDEX holds_by_digest ON holds (digest);
