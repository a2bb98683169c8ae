-- A run's spec and phase are stored whole, and each run has a candidate.
--
-- The JSON is joined as text, since PostgreSQL's own functions refuse a string that holds a NUL. Inside a
-- string every quote is escaped, so no pattern below can match a person's words.

-- What differs between doors becomes the spec's policy.
ALTER TABLE runs ADD COLUMN purpose TEXT NOT NULL DEFAULT 'change';
ALTER TABLE runs ADD COLUMN thread_order TEXT NOT NULL DEFAULT 'free';
-- Raised by each transition, which is applied only to the version that it was worked out from.
ALTER TABLE runs ADD COLUMN version BIGINT NOT NULL DEFAULT 0;
-- `terminal` or `server`, and its process id.
ALTER TABLE runs ADD COLUMN owner_kind TEXT;
ALTER TABLE runs ADD COLUMN owner_pid BIGINT;
-- On PostgreSQL: the ticket of the job that hands it to a worker.
ALTER TABLE runs ADD COLUMN job BIGINT;

UPDATE runs SET
    request = substr(request, 1, length(request) - 1) || ',"policy":' || CASE door
        WHEN '"app"' THEN '{"thread_order":"after_approval","is_capped_hourly":true,"task_stands_alone":true,'
            || '"adds_to_own_pull":true,"drops_unposted_review":true,"commits_as_app":true}'
        WHEN '"web"' THEN '{"thread_order":"after_work","commits_as_app":true}'
        ELSE '{}' END || ',' || substr(crew, 2),
    purpose = CASE
        WHEN request LIKE '%"purpose":"review"%' THEN 'review'
        WHEN request LIKE '%"purpose":"follow_up"%' THEN 'follow_up'
        WHEN request LIKE '%"purpose":"repair"%' THEN 'repair'
        ELSE 'change' END,
    thread_order = CASE door WHEN '"app"' THEN 'after_approval' WHEN '"web"' THEN 'after_work' ELSE 'free' END,
    door = replace(door, '"', ''),
    owner_kind = CASE WHEN owner LIKE 'server-%' THEN 'server' WHEN owner IS NOT NULL THEN 'terminal' END,
    latest_order = CASE
        WHEN state = 'done' AND latest_order LIKE '{"publish":%' THEN '{"ended":"published"}'
        WHEN state = 'done' THEN '{"ended":"answered"}'
        WHEN state IN ('failed', 'cancelled') THEN '{"ended":"' || state || '"}'
        WHEN state = 'waiting' AND review IS NULL THEN '{"waiting":{"on":"solution","after_fault":false}}'
        WHEN state = 'waiting' THEN '{"waiting":{"on":"review","after_fault":false}}'
        ELSE CASE state WHEN 'queued' THEN '{"queued":' ELSE '{"running":' END
            || '{"crashes":' || crashes || ',"stage":' || CASE
                WHEN latest_order LIKE '{"publish":%'
                    THEN '{"publishing":{"approval":' || substr(latest_order, 12) || '}'
                WHEN latest_order LIKE '{"start":%' AND NOT EXISTS (SELECT 1 FROM conversation WHERE run_id = id)
                    THEN '{"preparing":{"order":' || substr(latest_order, 10) || '}'
                -- A revision whose text the conversation does not hold yet.
                WHEN latest_order LIKE '%,"after":'
                        || (SELECT COALESCE(MAX(seq), 0) FROM conversation WHERE run_id = id) || '}}'
                    THEN '{"preparing":{"order":{"approved":'
                        || CASE WHEN latest_order LIKE '%"approved":true%' THEN 'true' ELSE 'false' END
                        || '},"revision":' || substr(latest_order, 19)
                WHEN latest_order LIKE '%"approved":true%' THEN '{"working":{"approved":true}}'
                ELSE '{"working":{"approved":false}}' END
            || '}}' END;

ALTER TABLE runs RENAME COLUMN request TO spec;
ALTER TABLE runs RENAME COLUMN latest_order TO phase;
ALTER TABLE runs RENAME COLUMN basis TO base;
ALTER TABLE runs RENAME COLUMN attempt TO epoch;
ALTER TABLE runs DROP COLUMN crew;
ALTER TABLE runs DROP COLUMN crashes;

-- One line of work in a run. `conversation`, `checkpoints` and `solutions` name theirs.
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
    usage_before TEXT,
    PRIMARY KEY (run_id, number)
);
ALTER TABLE conversation ADD COLUMN candidate BIGINT NOT NULL DEFAULT 1;
ALTER TABLE checkpoints ADD COLUMN candidate BIGINT NOT NULL DEFAULT 1;
ALTER TABLE solutions ADD COLUMN candidate BIGINT NOT NULL DEFAULT 1;
-- 0 for one that went back to the model for repair, and that no person saw.
ALTER TABLE solutions ADD COLUMN is_offered BIGINT NOT NULL DEFAULT 1;

INSERT INTO candidates (run_id, number, turns, repairs, usage_before)
SELECT id, 1,
    (SELECT COUNT(*) FROM journal WHERE run_id = id AND seq > waited AND record LIKE '{"type":"usage"%'),
    (SELECT COUNT(*) FROM journal WHERE run_id = id AND seq > waited AND record LIKE '{"type":"proof"%'),
    (SELECT record FROM journal WHERE run_id = id AND seq < waited AND record LIKE '{"type":"usage"%'
        ORDER BY seq DESC LIMIT 1)
FROM (
    SELECT id, (
        SELECT COALESCE(MAX(seq), 0) FROM journal
        WHERE run_id = id AND record LIKE '{"type":"status","step":"waiting_confirm"%'
    ) AS waited
    FROM runs WHERE state IN ('queued', 'working', 'waiting')
) AS open_runs;

-- The runs that any worker may take. One that is to publish waits for nothing. Any other waits for the run
-- that works on its thread, unless that is a terminal's and has been silent for a minute. All but a review
-- also wait for the earlier runs of their kind, as `thread_order` says.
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

-- `checks` for a failed check, which may wait for the commit's others. Otherwise `command`.
ALTER TABLE deliveries ADD COLUMN kind TEXT NOT NULL DEFAULT 'command';
UPDATE deliveries SET
    outcome = replace(outcome, '"', ''),
    kind = CASE WHEN trigger_key LIKE 'checks:%' THEN 'checks' ELSE 'command' END;

-- The starts and revisions that count towards a repository's hourly cap.
CREATE TABLE admissions (
    repository TEXT NOT NULL,
    admitted_at BIGINT NOT NULL
);
CREATE INDEX admissions_by_repository ON admissions (repository, admitted_at);
INSERT INTO admissions SELECT repository, received_at / 1000 FROM deliveries WHERE outcome = 'started';

-- Each total is the sum of several rows, so that workers do not all queue on one.
CREATE TABLE metrics (
    name TEXT NOT NULL,
    labels TEXT NOT NULL,
    shard BIGINT NOT NULL,
    total DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name, labels, shard)
);
INSERT INTO metrics SELECT name, labels, 0, total FROM tallies;
DROP TABLE tallies;

CREATE TABLE daily_costs (
    -- In UTC, such as 2026-01-31.
    day TEXT NOT NULL,
    shard BIGINT NOT NULL,
    microdollars BIGINT NOT NULL,
    PRIMARY KEY (day, shard)
);
INSERT INTO daily_costs SELECT day, 0, microdollars FROM spending;
DROP TABLE spending;
