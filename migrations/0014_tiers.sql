-- +goose Up

-- These tables have no foreign key to apps: an import would hold a lock on its app's row, and keep releases waiting.

-- Writers of an app's tier table take turns, so that seq rises in the order in which they commit.
CREATE TABLE tier_tables (
    app_id bigint PRIMARY KEY,
    seq    bigint NOT NULL DEFAULT 0,
    plain  boolean NOT NULL DEFAULT false, -- some key may be stored as its value
    counts jsonb NOT NULL DEFAULT '{}',    -- of keys, by tier
    -- Of the import that is coming into force: its rows in tier_parts, the seq that it follows, and its entries' asked.
    import_parts integer NOT NULL DEFAULT 0,
    import_after bigint NOT NULL DEFAULT 0,
    import_asked bigint NOT NULL DEFAULT 0
);

-- What is stored of an import, and is not yet in tier_entries.
CREATE TABLE tier_parts (
    app_id  bigint NOT NULL,
    part    bigint GENERATED ALWAYS AS IDENTITY,
    entries bytea NOT NULL,
    PRIMARY KEY (app_id, part)
);
ALTER TABLE tier_parts ALTER entries SET STORAGE EXTERNAL; -- they live for seconds, and are not worth compressing

-- Each seq from which an instance can be brought up to date by changes alone.
CREATE TABLE tier_versions (
    app_id bigint NOT NULL,
    seq    bigint NOT NULL,
    small  boolean NOT NULL, -- its rows are sent ahead of those of an import
    PRIMARY KEY (app_id, seq)
);

CREATE TABLE tier_entries (
    app_id bigint NOT NULL,
    seq    bigint NOT NULL, -- of its last change
    asked  bigint NOT NULL, -- requests for approval up to this plan are older than the entry, and leave it alone
    id     bytea NOT NULL,  -- the SHA-256 of the key's value
    key    text NOT NULL,   -- the value, or for a secret one its hash
    tier   text NOT NULL,   -- '' for a week after its removal, so that instances hear of that
    PRIMARY KEY (app_id, id)
);
CREATE INDEX ON tier_entries (app_id, seq, id);

-- What a plan with the action set-tiers asks for.
CREATE TABLE tier_requests (
    plan_id  bigint PRIMARY KEY REFERENCES plans,
    app_id   bigint NOT NULL,
    replaces boolean NOT NULL,
    plain    boolean NOT NULL, -- some key may be stored as its value
    effect   json NOT NULL, -- as it was when it was asked for
    entries  bytea          -- null once the plan is over
);
CREATE INDEX ON tier_requests (app_id) WHERE entries IS NOT NULL;
CREATE INDEX ON tier_requests (app_id) WHERE plain;

ALTER TABLE tokens
    ADD COLUMN scope text NOT NULL DEFAULT '' CHECK (scope = '' OR app_id IS NOT NULL),
    ADD COLUMN skips_approval boolean NOT NULL DEFAULT false;
