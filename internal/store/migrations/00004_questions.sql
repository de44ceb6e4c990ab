-- +goose Up
-- A run's open questions, and who answered the others.

CREATE TABLE questions (
    root        TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    id          TEXT NOT NULL,
    run         TEXT NOT NULL,
    asked_at    BIGINT NOT NULL,
    answered_at BIGINT NOT NULL DEFAULT 0,
    content     BYTEA NOT NULL,
    answer      BYTEA,
    PRIMARY KEY (root, id)
);
