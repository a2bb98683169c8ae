-- The words that went out: the branch, the commit's message, and the pull request's.
ALTER TABLE runs ADD COLUMN published TEXT;

-- A person's changes to the words, until they approve. Each field is JSON, or NULL where it was never edited.
CREATE TABLE edits (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    version BIGINT NOT NULL,
    title TEXT,
    summary TEXT,
    commit_message TEXT,
    branch TEXT,
    draft TEXT
);

-- The idempotency keys of the orders that were carried out.
CREATE TABLE order_keys (
    name TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    used_at BIGINT NOT NULL
);
CREATE INDEX order_keys_by_run ON order_keys (run_id);

-- What a search looks up. A run with is_indexed = 0 has yet to get its present terms.
CREATE TABLE search_terms (
    term TEXT NOT NULL,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (term, run_id)
) WITHOUT ROWID;
CREATE INDEX search_terms_by_run ON search_terms (run_id);
ALTER TABLE runs ADD COLUMN is_indexed BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_to_index ON runs (id) WHERE is_indexed = 0;
