-- +goose Up

-- The rules whose identity is not their name: {name: identity}.
ALTER TABLE releases ADD identities jsonb;

-- Whether an apply of the app's rule file made the release, at once or on approval.
ALTER TABLE releases ADD from_file boolean NOT NULL DEFAULT false;

-- The rule file that was last applied to each app. The next apply stops at what others have changed since.
CREATE TABLE applied_files (
    app_id  bigint PRIMARY KEY REFERENCES apps,
    version bigint NOT NULL, -- files have taken up what others changed until this release
    rules   json             -- null if the last file is that release
);

-- Until now an apply left no mark but that it came with a token. The token that has published most is taken for
-- the job's: what another has published since, such as a block, must stop the next apply.
INSERT INTO applied_files (app_id, version)
SELECT DISTINCT ON (app_id) app_id, max(version) FROM audit
WHERE action = 'publish' AND version IS NOT NULL AND (via <> '' OR actor = 'bootstrap')
GROUP BY app_id, actor, via ORDER BY app_id, count(*) DESC, max(version);
