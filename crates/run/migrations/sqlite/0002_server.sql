ALTER TABLE runs ADD COLUMN actor TEXT NOT NULL DEFAULT '"operator"';
-- The delivery that gave the latest order, so that handling it twice acts once.
ALTER TABLE runs ADD COLUMN cause TEXT;
-- `owner/name#7` in lower case. One run at a time works on each.
ALTER TABLE runs ADD COLUMN thread TEXT;
-- 1 while the order is to publish, which waits for no free worker.
ALTER TABLE runs ADD COLUMN is_urgent BIGINT NOT NULL DEFAULT 0;
-- Owners that died on the latest order.
ALTER TABLE runs ADD COLUMN crashes BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_by_state ON runs (state, is_urgent, created_at);
CREATE INDEX runs_by_thread ON runs (thread, state);

CREATE TABLE deliveries (
    guid TEXT PRIMARY KEY,
    -- Two deliveries can tell of one comment.
    trigger_key TEXT NOT NULL UNIQUE,
    -- In microseconds, since it orders a thread's deliveries.
    received_at BIGINT NOT NULL,
    repository TEXT NOT NULL,
    thread TEXT NOT NULL,
    content TEXT NOT NULL,
    -- 1 for an approval or a cancel, which go first.
    is_urgent BIGINT NOT NULL,
    tries BIGINT NOT NULL DEFAULT 0,
    retry_at BIGINT NOT NULL DEFAULT 0,
    -- NULL until it is handled.
    outcome TEXT
);
CREATE INDEX deliveries_pending ON deliveries (is_urgent DESC, received_at) WHERE outcome IS NULL;
CREATE INDEX deliveries_by_thread ON deliveries (thread, outcome, received_at);
CREATE INDEX deliveries_by_repository ON deliveries (repository, outcome, received_at);

-- A run's comment on GitHub, until it shows the run's end.
CREATE TABLE replies (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    shown_seq BIGINT NOT NULL,
    reply TEXT NOT NULL
);

CREATE TABLE spending (
    -- In UTC, such as 2026-01-31.
    day TEXT PRIMARY KEY,
    microdollars BIGINT NOT NULL
);
