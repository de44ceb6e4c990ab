-- +goose Up
-- How roots have ended, in totals that outlive pruning; and what receivers are to be told.

CREATE TABLE outcomes (
    project       TEXT NOT NULL,
    command       TEXT NOT NULL,
    schedule      TEXT NOT NULL,
    status        TEXT NOT NULL,
    cause         TEXT NOT NULL,
    runs          BIGINT NOT NULL,
    duration      BIGINT NOT NULL,
    last_at       BIGINT NOT NULL,
    last_duration BIGINT NOT NULL,
    PRIMARY KEY (project, command, schedule, status, cause)
);
INSERT INTO outcomes (project, command, schedule, status, cause, runs, duration, last_at, last_duration)
SELECT project, command, schedule, status, '', count(*), sum(took), max(finished_at), max(CASE WHEN recency = 1 THEN took END)
FROM (
    SELECT project, command, schedule, status, finished_at, finished_at - created_at AS took,
        row_number() OVER (PARTITION BY project, command, schedule, status ORDER BY finished_at DESC) AS recency
    FROM runs WHERE root = id AND finished_at > 0) AS ended
GROUP BY project, command, schedule, status;

-- A root's ending, or else one of its questions. Its work is empty until it has been routed.
CREATE TABLE notices (
    run        TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    question   TEXT NOT NULL,
    project    TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    work       TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (run, question)
);
CREATE INDEX notices_by_work ON notices (project, work, created_at);

-- One event for one receiver. The event itself is a blob of its run.
CREATE TABLE deliveries (
    event      TEXT NOT NULL,
    receiver   TEXT NOT NULL,
    run        TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    project    TEXT NOT NULL,
    kind       TEXT NOT NULL,
    label      TEXT NOT NULL,
    own_worker BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    state      TEXT NOT NULL,
    attempts   INTEGER NOT NULL DEFAULT 0,
    due_at     BIGINT NOT NULL,
    held_until BIGINT NOT NULL DEFAULT 0,
    tried_at   BIGINT NOT NULL DEFAULT 0,
    problem    TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (event, receiver)
);
CREATE INDEX deliveries_by_state ON deliveries (project, state, created_at);
CREATE INDEX deliveries_by_run ON deliveries (run);
