-- +goose Up

-- An app's usage is a log that instances append to and read, and that is folded into totals every few
-- seconds. Times are in Unix milliseconds, and a rule is named by its identity, which survives renames.
CREATE TABLE usage_heads (
    app_id  bigint PRIMARY KEY REFERENCES apps,
    seq     bigint NOT NULL,           -- of the log's last row
    folded  bigint NOT NULL DEFAULT 0, -- the totals hold the log up to here
    trimmed bigint NOT NULL DEFAULT 0  -- the log is gone up to here
) WITH (fillfactor = 50);

-- The last report of each run of an instance, so that one sent twice counts once.
CREATE TABLE usage_senders (
    app_id  bigint NOT NULL REFERENCES apps,
    sender  text NOT NULL,
    acked   bigint NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (app_id, sender)
) WITH (fillfactor = 50);

CREATE TABLE usage_log (
    app_id   bigint NOT NULL,
    seq      bigint NOT NULL,
    rule     text NOT NULL,
    keep     bigint NOT NULL,
    reset    boolean NOT NULL,
    spent    bytea NOT NULL, -- as wire.UsageBatch packs it
    labels   bytea,
    added_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (app_id, seq)
);
-- Rows last a minute, and are mostly hashes: compressing them would only cost time.
ALTER TABLE usage_log ALTER spent SET STORAGE EXTERNAL, ALTER labels SET STORAGE EXTERNAL;

-- Half of each page is free, so that a fold can update every row in place.
CREATE TABLE usage_totals (
    app_id  bigint NOT NULL,
    rule    text COLLATE "C" NOT NULL,
    count   bytea NOT NULL,
    slot    bigint NOT NULL,
    at      bigint NOT NULL,
    permits bigint NOT NULL,
    expires bigint NOT NULL,
    key     text COLLATE "C" NOT NULL, -- a hash if it is secret
    within  text NOT NULL,
    PRIMARY KEY (app_id, rule, count, slot)
) WITH (fillfactor = 50);
CREATE INDEX ON usage_totals (app_id, key) WHERE key <> '';

-- What a count had spent until its reset is void, however late it is reported.
CREATE TABLE usage_resets (
    app_id bigint NOT NULL REFERENCES apps,
    rule   text NOT NULL,
    count  bytea NOT NULL,
    at     bigint NOT NULL,
    until  bigint NOT NULL,
    PRIMARY KEY (app_id, rule, count)
);
