-- +goose Up
-- The latest word on each count that a limit has banned. Times are in Unix ms, as instances compare them.
CREATE TABLE bans (
    app_id  bigint  NOT NULL REFERENCES apps ON DELETE CASCADE,
    rule    text    NOT NULL, -- the limit's identity
    name    text    NOT NULL, -- of the count: a hash
    key     text    NOT NULL, -- as it may be shown
    since   bigint  NOT NULL,
    until   bigint  NOT NULL,
    lifted  boolean NOT NULL,
    seq     bigint  NOT NULL, -- rises with each change within the app
    PRIMARY KEY (app_id, rule, name)
);
CREATE INDEX bans_by_seq ON bans (app_id, seq);
CREATE INDEX bans_by_end ON bans (app_id, until);
CREATE INDEX bans_by_key ON bans (app_id, key);
