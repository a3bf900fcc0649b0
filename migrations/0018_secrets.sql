-- +goose Up

-- Each replaced key's signed word for the next, oldest first. No replaced seed is kept.
ALTER TABLE signing_key ADD handovers jsonb NOT NULL DEFAULT '[]';

-- A console from before handovers keeps the key that it started with, and instances would refuse what it signs.
-- +goose StatementBegin
CREATE FUNCTION refuse_replaced_key() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT handovers <> '[]' FROM signing_key FOR SHARE) THEN
        RAISE EXCEPTION 'the signing key has been replaced, and this console is too old to follow: upgrade it';
    END IF;
    RETURN NEW;
END $$;
-- +goose StatementEnd
CREATE TRIGGER signed_by_current_key BEFORE UPDATE OF envelope ON apps FOR EACH ROW
    WHEN (current_setting('sluice.takes_handovers', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION refuse_replaced_key();

-- A service account has only tokens, and does not manage the team.
ALTER TABLE users
    ADD service  boolean NOT NULL DEFAULT false,
    ADD added_by text NOT NULL DEFAULT '',
    ADD CONSTRAINT a_service_account_is_no_person CHECK (NOT service OR password_hash = '' AND role <> 'admin');

ALTER TABLE tokens
    ADD issued_by  text NOT NULL DEFAULT '',
    ADD behind     text[], -- who may hold the token of a service account that issued this one
    ADD expires_at timestamptz,
    ADD used_at    timestamptz;

-- The token that a run connected with, and when the instance last came with it in vain.
ALTER TABLE boots ADD token_hash bytea, ADD refused_at timestamptz;

-- A refusal is recorded once a minute, so an instance with none for 90 seconds has stopped calling.
DROP VIEW instances;
CREATE VIEW instances AS
SELECT DISTINCT ON (app_id, instance) *,
    CASE
        WHEN refused_at > greatest(seen_at, now() - interval '90 seconds') THEN
            CASE WHEN EXISTS (SELECT FROM tokens WHERE hash = token_hash) THEN 'token-expired' ELSE 'token-revoked' END
        WHEN stopped THEN 'stopped'
        WHEN seen_at > now() - interval '10 seconds' THEN 'live'
        ELSE 'lost'
    END AS presence
FROM boots
WHERE greatest(seen_at, refused_at) > now() - interval '15 minutes'
ORDER BY app_id, instance, started_at DESC;
