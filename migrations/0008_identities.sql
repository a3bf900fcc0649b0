-- +goose Up

-- The rules whose identity is not their name: {name: identity}.
ALTER TABLE releases ADD identities jsonb;

-- The rule file that was last applied to each app. The next apply stops at what others have changed since.
CREATE TABLE applied_files (
    app_id  bigint PRIMARY KEY REFERENCES apps,
    version bigint NOT NULL, -- the last release that was just as a file had it
    rules   json             -- null if the last file is that release
);

-- Until now an apply left no mark but that it came with a token.
INSERT INTO applied_files (app_id, version)
SELECT app_id, max(version) FROM audit
WHERE action = 'publish' AND version IS NOT NULL AND (via <> '' OR actor = 'bootstrap') GROUP BY app_id;
