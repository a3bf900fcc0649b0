-- +goose Up

-- revision counts edits, so that one editor cannot undo another unseen. named_in is the
-- release of the app whose names the spec uses, so that an alert follows a rename.
ALTER TABLE alerts
    ADD revision bigint NOT NULL DEFAULT 1,
    ADD named_in bigint NOT NULL DEFAULT 0,
    ADD silence  jsonb;
UPDATE alerts SET named_in = apps.version FROM apps WHERE apps.id = app_id;
-- No series has this name; all of an app's traffic is what an alert with no resource watches.
UPDATE alerts SET spec = spec - 'resource' WHERE spec ->> 'resource' = '*';

ALTER TABLE alert_channels ADD revision bigint NOT NULL DEFAULT 1;

-- A message that is refused waits by itself, and those behind it go on.
ALTER TABLE alert_messages
    ADD failures integer NOT NULL DEFAULT 0,
    ADD brevity  integer NOT NULL DEFAULT 0,
    ADD due_at   timestamptz NOT NULL DEFAULT now();

ALTER TABLE boots ADD connected_at timestamptz NOT NULL DEFAULT now();
UPDATE boots SET connected_at = started_at;

-- Unlike its boots, this is never pruned: an app whose instances are all gone stays in trouble.
CREATE TABLE served_apps (app_id bigint PRIMARY KEY REFERENCES apps);
INSERT INTO served_apps SELECT DISTINCT app_id FROM boots;
