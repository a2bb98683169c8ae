-- The commit that it last pushed, and the pull request that has it, as `owner/name#7`.
ALTER TABLE runs ADD COLUMN pushed TEXT;
ALTER TABLE runs ADD COLUMN pull TEXT;
-- What a review has in place of a solution.
ALTER TABLE runs ADD COLUMN review TEXT;
-- When it was written, by GitHub's clock.
ALTER TABLE deliveries ADD COLUMN asked_at BIGINT NOT NULL DEFAULT 0;

CREATE INDEX runs_by_door ON runs (door, (state = 'waiting') DESC, created_at DESC);
CREATE INDEX runs_of_repository ON runs (repository, (state = 'waiting') DESC, created_at DESC);
DROP INDEX runs_by_repository;
CREATE INDEX runs_in_rounds ON runs (state, repository, round);
CREATE INDEX runs_by_commit ON runs (pushed) WHERE pushed IS NOT NULL;
CREATE INDEX runs_by_pull ON runs (pull) WHERE pull IS NOT NULL;
