-- +goose Up
-- A target's facts are kept whole once for each version. A row that names such a base holds only
-- its own difference from it.

CREATE TABLE fact_bases (
    id      TEXT PRIMARY KEY,
    content BYTEA NOT NULL
);

ALTER TABLE facts ADD COLUMN base TEXT NOT NULL DEFAULT '';
ALTER TABLE fact_history ADD COLUMN base TEXT NOT NULL DEFAULT '';
ALTER TABLE steps ADD COLUMN base TEXT NOT NULL DEFAULT '';
CREATE INDEX steps_by_base ON steps (base) WHERE base <> '';
