-- For the list's filters: `owner/name` in lower case, or a folder; and the door, as JSON.
ALTER TABLE runs ADD COLUMN repository TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN door TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_by_repository ON runs (repository);
CREATE INDEX runs_as_listed ON runs ((state = 'waiting') DESC, created_at DESC);

-- A person's words to a working run, until its conversation holds them.
CREATE TABLE guidance (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
);

-- Sessions, people's tokens and the App's keys, encrypted by the server.
CREATE TABLE vault (
    name TEXT PRIMARY KEY,
    sealed BLOB NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX vault_by_expiry ON vault (expires_at);
