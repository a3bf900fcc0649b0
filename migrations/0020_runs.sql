-- +goose Up
-- A run that takes up unsent counts keeps the boot of the one before, and so its row.
ALTER TABLE boots ADD run text NOT NULL DEFAULT '';

-- What such a row said of a run that had a canary, and ended with no goodbye.
CREATE TABLE crashed_runs (
    app_id  bigint NOT NULL,
    boot    text NOT NULL,
    canary  bigint NOT NULL,
    seen_at timestamptz NOT NULL,
    FOREIGN KEY (app_id, boot) REFERENCES boots ON DELETE CASCADE
);
CREATE INDEX ON crashed_runs (app_id, boot);
