ALTER TABLE runs ADD COLUMN pushed TEXT;
ALTER TABLE runs ADD COLUMN pull TEXT;
ALTER TABLE runs ADD COLUMN review TEXT;
ALTER TABLE deliveries ADD COLUMN asked_at BIGINT NOT NULL DEFAULT 0;

CREATE INDEX runs_by_door ON runs (door, (state = 'waiting') DESC, created_at DESC);
CREATE INDEX runs_by_commit ON runs (pushed) WHERE pushed IS NOT NULL;
CREATE INDEX runs_by_pull ON runs (pull) WHERE pull IS NOT NULL;
