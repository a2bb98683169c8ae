ALTER TABLE runs ADD COLUMN pushed TEXT;
ALTER TABLE runs ADD COLUMN pull TEXT;
ALTER TABLE runs ADD COLUMN review TEXT;

CREATE INDEX runs_by_commit ON runs (pushed) WHERE pushed IS NOT NULL;
CREATE INDEX runs_by_pull ON runs (pull) WHERE pull IS NOT NULL;
