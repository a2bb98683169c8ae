-- A solution's exact bytes, binary files included, for `git apply`. They are in parts, so that no row is large.
CREATE TABLE patches (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    solution BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    part BYTEA NOT NULL,
    PRIMARY KEY (run_id, solution, seq)
);
INSERT INTO patches (run_id, solution, seq, part) SELECT run_id, seq, 1, patch FROM solutions WHERE is_offered = 1;
ALTER TABLE solutions DROP COLUMN patch;
