-- +goose Up

-- A reason that Sluice itself gave is kept as codes and arguments too, beside its English text.
ALTER TABLE audit ADD remark jsonb;

-- +goose StatementBegin
CREATE FUNCTION remark_of(reason text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_agg(jsonb_build_object('code', code, 'args', array_remove(args, NULL)) ORDER BY place)
    FROM (VALUES
        (1, 'time-is-up', '^Its time is up: (.*)$'),
        (1, 'end-came-first', '^Its end came before it could start\.(x)?$'),
        (1, 'could-not-start', '^It could not start, and changed nothing: (.*)$'),
        (1, 'could-not-end', '^Its changes to (\S+) could not be taken back, and stay: (.*)$'),
        (1, 'too-many-refused', '^(\d+) of (\d+) requests to (.*) were refused, which is over the guard''s (\S+)\.$'),
        (1, 'too-many-failed', '^(\d+) of (\d+) requests to (.*) failed, which is over the guard''s (\S+)\.$'),
        (1, 'within-bounds', '^Traffic stayed within the guard''s bounds\.(x)?$'),
        (1, 'too-few-requests', '^The guard saw too few requests to judge\.(x)?$'),
        (1, 'held-by-nacos', '^Nacos held release (\d+), which is newer'),
        (1, 'held-by-console', '^A console held release (\d+), which is newer'),
        (1, 'held-by-instance', '^Instance (.*) held release (\d+), which is newer'),
        (2, 'newer-than-stored', '^(?:Nacos|A console|Instance .*) held release \d+, which is newer than release (\d+) in the database\.'),
        (3, 'newer-edits-kept', '^(?:Nacos|A console|Instance .*) held release .* since the restore is kept\.(x)?$'),
        (3, 'newer-edits-undone', '^(?:Nacos|A console|Instance .*) held release .* these rules, and is undone\.(x)?$')
    ) AS sentences (place, code, pattern), -- (x)? matches nothing, and so gives a sentence no argument
    regexp_match(reason, pattern) AS args
    WHERE args IS NOT NULL
$$;
-- +goose StatementEnd

ALTER TABLE audit DISABLE TRIGGER append_only;
UPDATE audit SET remark = remark_of(reason) WHERE actor = 'sluice';
ALTER TABLE audit ENABLE TRIGGER append_only;

UPDATE plans SET plan = (plan::jsonb || jsonb_build_object('remark', remark_of(plan ->> 'note')))::json
WHERE NOT open AND (plan ->> 'closedBy' = 'sluice' OR state = 'failed');

DROP FUNCTION remark_of;

-- Some requests can never run. A console looks at each once, and closes those.
UPDATE plans SET due_at = now() WHERE state = 'waiting';
