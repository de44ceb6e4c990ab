-- +goose Up
-- Long output, to which the log and the results both point. Attempts that overlap may store pieces
-- that overlap, with the same bytes.

CREATE TABLE output_pieces (
    run       TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    operation TEXT NOT NULL,
    stream    TEXT NOT NULL,
    starts_at BIGINT NOT NULL,
    ends_at   BIGINT NOT NULL,
    content   BYTEA NOT NULL,
    PRIMARY KEY (run, operation, stream, starts_at)
);
