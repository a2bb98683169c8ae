-- The same tables as in ../sqlite, where they are explained.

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
    repository TEXT NOT NULL,
    thread TEXT,
    door TEXT NOT NULL,

    latest_order TEXT NOT NULL,
    actor TEXT NOT NULL,
    cause TEXT,
    is_urgent BIGINT NOT NULL DEFAULT 0,
    crashes BIGINT NOT NULL DEFAULT 0,
    owner TEXT,
    attempt BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    round BIGINT NOT NULL DEFAULT 0,
    queued_at BIGINT NOT NULL DEFAULT 0,
    machine TEXT,
    verdict TEXT
);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX runs_in_line ON runs (state, is_urgent, round, created_at);
CREATE INDEX runs_by_state ON runs (state, created_at);
CREATE INDEX runs_by_thread ON runs (thread, state);
CREATE INDEX runs_by_repository ON runs (repository, state, round);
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
    pack BYTEA NOT NULL,
    PRIMARY KEY (run_id, seq)
);

CREATE TABLE solutions (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    solution TEXT NOT NULL,
    submission TEXT,
    patch BYTEA NOT NULL,
    PRIMARY KEY (run_id, seq)
);

CREATE TABLE deliveries (
    guid TEXT PRIMARY KEY,
    trigger_key TEXT NOT NULL UNIQUE,
    received_at BIGINT NOT NULL,
    repository TEXT NOT NULL,
    thread TEXT NOT NULL,
    content TEXT NOT NULL,
    is_urgent BIGINT NOT NULL,
    tries BIGINT NOT NULL DEFAULT 0,
    retry_at BIGINT NOT NULL DEFAULT 0,
    outcome TEXT
);
CREATE INDEX deliveries_pending ON deliveries (is_urgent DESC, received_at) WHERE outcome IS NULL;
CREATE INDEX deliveries_by_thread ON deliveries (thread, outcome, received_at);
CREATE INDEX deliveries_by_repository ON deliveries (repository, outcome, received_at);
CREATE TABLE replies (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    shown_seq BIGINT NOT NULL,
    reply TEXT NOT NULL
);

CREATE TABLE spending (
    day TEXT PRIMARY KEY,
    microdollars BIGINT NOT NULL
);
CREATE TABLE vault (
    name TEXT PRIMARY KEY,
    sealed BYTEA NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX vault_by_expiry ON vault (expires_at);

CREATE TABLE claims (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    seen_at BIGINT NOT NULL
);

CREATE TABLE tallies (
    name TEXT NOT NULL,
    labels TEXT NOT NULL,
    total DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name, labels)
);

CREATE VIEW clock AS SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT) AS now;
