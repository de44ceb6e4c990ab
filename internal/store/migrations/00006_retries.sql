-- +goose Up
-- A plan's retry reads the log and the results of the run that it takes up, which so outlives it.

CREATE TABLE plan_retries (
    run     TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    earlier TEXT NOT NULL UNIQUE REFERENCES runs
);
