-- Its place in the queue. Each repository has one run in each round.
ALTER TABLE runs ADD COLUMN round BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN queued_at BIGINT NOT NULL DEFAULT 0;
-- Where several machines share the database: the one that has the run's folder.
ALTER TABLE runs ADD COLUMN machine TEXT;
-- Of its latest solution.
ALTER TABLE runs ADD COLUMN verdict TEXT;

DROP INDEX runs_by_state;
DROP INDEX runs_by_repository;
CREATE INDEX runs_in_line ON runs (state, is_urgent, round, created_at);
CREATE INDEX runs_by_state ON runs (state, created_at);
CREATE INDEX runs_by_repository ON runs (repository, state, round);

-- A duty that one process has at a time, for as long as it gives signs of life.
CREATE TABLE claims (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    seen_at BIGINT NOT NULL
);

-- Running totals, which outlive the runs that they count.
CREATE TABLE tallies (
    name TEXT NOT NULL,
    labels TEXT NOT NULL,
    total DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name, labels)
);

-- Signs of life go by one clock, whatever the machines' own say.
CREATE VIEW clock AS SELECT CAST(unixepoch('subsec') * 1000 AS BIGINT) AS now;
