-- Times are milliseconds since 1970. Structured values are JSON.

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    created_at BIGINT NOT NULL,
    state TEXT NOT NULL,
    -- Who works on it. Each take-over raises the attempt, and an older attempt can no longer write.
    owner TEXT,
    attempt BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    title TEXT NOT NULL,
    request TEXT NOT NULL,
    crew TEXT NOT NULL,
    latest_order TEXT NOT NULL,
    usage TEXT NOT NULL,
    basis TEXT,
    push TEXT
);
CREATE INDEX runs_by_age ON runs (created_at);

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
