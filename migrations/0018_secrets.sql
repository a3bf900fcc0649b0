-- +goose Up

-- Each replaced key's signed word for the next, oldest first. No replaced seed is kept.
ALTER TABLE signing_key ADD handovers jsonb NOT NULL DEFAULT '[]';

-- A service account has only tokens, and does not manage the team.
ALTER TABLE users
    ADD service  boolean NOT NULL DEFAULT false,
    ADD added_by text NOT NULL DEFAULT '',
    ADD CONSTRAINT a_service_account_is_no_person CHECK (NOT service OR password_hash = '' AND role <> 'admin');

ALTER TABLE tokens
    ADD issued_by  text NOT NULL DEFAULT '',
    ADD expires_at timestamptz,
    ADD used_at    timestamptz;

-- The token that a run connected with, and when the instance last came with it in vain.
ALTER TABLE boots ADD token_hash bytea, ADD refused_at timestamptz;

DROP VIEW instances;
CREATE VIEW instances AS
SELECT DISTINCT ON (app_id, instance) *,
    CASE
        WHEN refused_at > seen_at AND EXISTS (SELECT FROM tokens WHERE hash = token_hash) THEN 'token-expired'
        WHEN refused_at > seen_at THEN 'token-revoked'
        WHEN stopped THEN 'stopped'
        WHEN seen_at > now() - interval '10 seconds' THEN 'live'
        ELSE 'lost'
    END AS presence
FROM boots
WHERE greatest(seen_at, refused_at) > now() - interval '15 minutes'
ORDER BY app_id, instance, started_at DESC;
