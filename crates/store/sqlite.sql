-- Generated from migrations/sqlite. Do not edit.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    created_at BIGINT NOT NULL,
    state TEXT NOT NULL,
    title TEXT NOT NULL,
    spec TEXT NOT NULL,
    usage TEXT NOT NULL,
    base TEXT,
    push TEXT,

    -- Parts of the request, to search by. The first two are in lower case.
    repository TEXT NOT NULL,
    -- `owner/name#7`, for a server's runs. One run at a time works on each.
    thread TEXT,
    door TEXT NOT NULL,

    phase TEXT NOT NULL,
    actor TEXT NOT NULL,
    -- The delivery that gave it, so that handling one twice acts once.
    cause TEXT,
    -- 1 where it is to publish, which waits for no free worker.
    is_urgent BIGINT NOT NULL DEFAULT 0,
    -- Owners that died on it.
    owner TEXT,
    epoch BIGINT NOT NULL,
    seen_at BIGINT NOT NULL
, round BIGINT NOT NULL DEFAULT 0, queued_at BIGINT NOT NULL DEFAULT 0, machine TEXT, verdict TEXT, pushed TEXT, pull TEXT, review TEXT, purpose TEXT NOT NULL DEFAULT 'change', thread_order TEXT NOT NULL DEFAULT 'free', version BIGINT NOT NULL DEFAULT 0, owner_kind TEXT, owner_pid BIGINT, job BIGINT, published TEXT, is_indexed BIGINT NOT NULL DEFAULT 0, issue TEXT, plan TEXT, is_plan_approved BIGINT NOT NULL DEFAULT 0, attempts BIGINT NOT NULL DEFAULT 1, chosen BIGINT NOT NULL DEFAULT 1);
CREATE TABLE journal (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
);
CREATE TABLE conversation (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    entry TEXT NOT NULL, candidate BIGINT NOT NULL DEFAULT 1,
    PRIMARY KEY (run_id, seq)
);
CREATE TABLE guidance (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
);
CREATE TABLE checkpoints (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    snapshot TEXT NOT NULL,
    -- A git pack of the objects that are new since the checkpoint before.
    pack BLOB NOT NULL, candidate BIGINT NOT NULL DEFAULT 1,
    PRIMARY KEY (run_id, seq)
);
CREATE TABLE solutions (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    solution TEXT NOT NULL,
    submission TEXT,
    -- Exact bytes, binary files included, for `git apply`.
    candidate BIGINT NOT NULL DEFAULT 1, is_offered BIGINT NOT NULL DEFAULT 1,
    PRIMARY KEY (run_id, seq)
);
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
, asked_at BIGINT NOT NULL DEFAULT 0, kind TEXT NOT NULL DEFAULT 'command');
CREATE TABLE replies (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    shown_seq BIGINT NOT NULL,
    reply TEXT NOT NULL
);
CREATE TABLE vault (
    name TEXT PRIMARY KEY,
    sealed BLOB NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE TABLE claims (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    seen_at BIGINT NOT NULL
);
CREATE TABLE candidates (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    number BIGINT NOT NULL,
    -- What its engine is to be told, until the conversation holds it.
    instruction TEXT,
    -- How its engine last stopped.
    outcome TEXT,
    -- What it has used since a person last gave an order, and the run's totals at that order.
    turns BIGINT NOT NULL DEFAULT 0,
    repairs BIGINT NOT NULL DEFAULT 0,
    worked_millis BIGINT NOT NULL DEFAULT 0,
    usage_before TEXT, usage TEXT, heard BIGINT NOT NULL DEFAULT 0, standing TEXT, base TEXT,
    PRIMARY KEY (run_id, number)
);
CREATE TABLE admissions (
    repository TEXT NOT NULL,
    admitted_at BIGINT NOT NULL
);
CREATE TABLE metrics (
    name TEXT NOT NULL,
    labels TEXT NOT NULL,
    shard BIGINT NOT NULL,
    total DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name, labels, shard)
);
CREATE TABLE daily_costs (
    -- In UTC, such as 2026-01-31.
    day TEXT NOT NULL,
    shard BIGINT NOT NULL,
    microdollars BIGINT NOT NULL,
    PRIMARY KEY (day, shard)
);
CREATE TABLE patches (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    solution BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    part BLOB NOT NULL,
    PRIMARY KEY (run_id, solution, seq)
);
CREATE TABLE edits (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    version BIGINT NOT NULL,
    title TEXT,
    summary TEXT,
    commit_message TEXT,
    branch TEXT,
    draft TEXT
);
CREATE TABLE order_keys (
    name TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    used_at BIGINT NOT NULL
);
CREATE TABLE search_terms (
    term TEXT NOT NULL,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (term, run_id)
) WITHOUT ROWID;
CREATE TABLE uncommitted (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    parent TEXT NOT NULL,
    pack BLOB NOT NULL
);
CREATE TABLE measurements (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX runs_by_thread ON runs (thread, state);
CREATE INDEX runs_as_listed ON runs ((state = 'waiting') DESC, created_at DESC);
CREATE INDEX deliveries_pending ON deliveries (is_urgent DESC, received_at) WHERE outcome IS NULL;
CREATE INDEX deliveries_by_thread ON deliveries (thread, outcome, received_at);
CREATE INDEX deliveries_by_repository ON deliveries (repository, outcome, received_at);
CREATE INDEX vault_by_expiry ON vault (expires_at);
CREATE INDEX runs_in_line ON runs (state, is_urgent, round, created_at);
CREATE INDEX runs_by_state ON runs (state, created_at);
CREATE VIEW clock AS SELECT CAST(unixepoch('subsec') * 1000 AS BIGINT) AS now;
CREATE INDEX runs_by_door ON runs (door, (state = 'waiting') DESC, created_at DESC);
CREATE INDEX runs_of_repository ON runs (repository, (state = 'waiting') DESC, created_at DESC);
CREATE INDEX runs_in_rounds ON runs (state, repository, round);
CREATE INDEX runs_by_commit ON runs (pushed) WHERE pushed IS NOT NULL;
CREATE INDEX runs_by_pull ON runs (pull) WHERE pull IS NOT NULL;
CREATE VIEW ready_runs AS
SELECT id, is_urgent, round, created_at, machine, job FROM runs AS run
WHERE state = 'queued' AND owner IS NULL AND (is_urgent = 1 OR NOT EXISTS (
    SELECT 1 FROM runs AS other
    WHERE other.thread = run.thread AND other.state IN ('queued', 'working', 'waiting') AND CASE
        WHEN other.state = 'working'
            THEN other.owner_kind = 'server' OR other.seen_at > (SELECT now FROM clock) - 60000
        WHEN run.purpose = 'review' OR other.created_at >= run.created_at OR other.thread_order <> run.thread_order
            THEN FALSE
        ELSE other.thread_order = 'after_approval' OR other.state = 'queued' AND other.owner IS NULL END));
CREATE INDEX admissions_by_repository ON admissions (repository, admitted_at);
CREATE INDEX order_keys_by_run ON order_keys (run_id);
CREATE INDEX search_terms_by_run ON search_terms (run_id);
CREATE INDEX runs_to_index ON runs (id) WHERE is_indexed = 0;
CREATE INDEX runs_by_issue ON runs (issue, created_at) WHERE issue IS NOT NULL;
