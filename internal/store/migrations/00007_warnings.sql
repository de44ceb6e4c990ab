-- +goose Up
-- A run's JSON lists its warnings, which must be found without opening every event.

ALTER TABLE events ADD COLUMN warning BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX events_warnings ON events (run, sequence) WHERE warning;
