-- Times are milliseconds since 1970. Structured values are JSON.

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    created_at BIGINT NOT NULL,
    state TEXT NOT NULL,
    title TEXT NOT NULL,
    request TEXT NOT NULL,
    crew TEXT NOT NULL,
    usage TEXT NOT NULL,
    basis TEXT,
    push TEXT,

    -- Parts of the request, to search by. The first two are in lower case.
    repository TEXT NOT NULL,
    -- `owner/name#7`, for a server's runs. One run at a time works on each.
    thread TEXT,
    door TEXT NOT NULL,

    latest_order TEXT NOT NULL,
    actor TEXT NOT NULL,
    -- The delivery that gave it, so that handling one twice acts once.
    cause TEXT,
    -- 1 where it is to publish, which waits for no free worker.
    is_urgent BIGINT NOT NULL DEFAULT 0,
    -- Owners that died on it.
    crashes BIGINT NOT NULL DEFAULT 0,

    -- Each take-over raises the attempt, and an older attempt can no longer write.
    owner TEXT,
    attempt BIGINT NOT NULL,
    seen_at BIGINT NOT NULL
);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX runs_by_state ON runs (state, is_urgent, created_at);
CREATE INDEX runs_by_thread ON runs (thread, state);
CREATE INDEX runs_by_repository ON runs (repository);
CREATE INDEX runs_as_listed ON runs ((state = 'waiting') DESC, created_at DESC);

CREATE TABLE journal (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
);

CREATE TABLE conversation (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
);

-- A person's words to a working run, until its conversation holds them.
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
    pack BLOB NOT NULL,
    PRIMARY KEY (run_id, seq)
);

CREATE TABLE solutions (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    solution TEXT NOT NULL,
    submission TEXT,
    -- Exact bytes, binary files included, for `git apply`.
    patch BLOB NOT NULL,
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

-- Sessions, people's tokens and the App's keys, encrypted by the server.
CREATE TABLE vault (
    name TEXT PRIMARY KEY,
    sealed BLOB NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX vault_by_expiry ON vault (expires_at);
