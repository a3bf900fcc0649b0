-- +goose Up

-- The app and version that a release was promoted from, such as "staging v12".
ALTER TABLE releases ADD promoted_from text NOT NULL DEFAULT '';
