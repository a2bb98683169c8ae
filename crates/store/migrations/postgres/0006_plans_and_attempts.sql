-- `owner/name#7` for a run from any door, so that a later run there can read what it said.
ALTER TABLE runs ADD COLUMN issue TEXT;
UPDATE runs SET issue = thread WHERE thread IS NOT NULL;
CREATE INDEX runs_by_issue ON runs (issue, created_at) WHERE issue IS NOT NULL;

-- The plan that was last offered for approval.
ALTER TABLE runs ADD COLUMN plan TEXT;
ALTER TABLE runs ADD COLUMN is_plan_approved BIGINT NOT NULL DEFAULT 0;

-- How many candidates it has, and the one that its orders are for.
ALTER TABLE runs ADD COLUMN attempts BIGINT NOT NULL DEFAULT 1;
ALTER TABLE runs ADD COLUMN chosen BIGINT NOT NULL DEFAULT 1;

-- A candidate's own totals, the last guidance that it holds, and how far it has come beside the others.
ALTER TABLE candidates ADD COLUMN usage TEXT;
UPDATE candidates SET usage = (SELECT usage FROM runs WHERE id = run_id);
ALTER TABLE candidates ADD COLUMN heard BIGINT NOT NULL DEFAULT 0;
ALTER TABLE candidates ADD COLUMN standing TEXT;
-- The base that its checkpoints are on, while another candidate is the chosen one.
ALTER TABLE candidates ADD COLUMN base TEXT;

-- The commit of a working tree that a run starts from: a git pack of what its parent lacks.
CREATE TABLE uncommitted (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    parent TEXT NOT NULL,
    pack BYTEA NOT NULL
);

-- What `eval` has found so far, so that it goes on where it was stopped.
CREATE TABLE measurements (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
