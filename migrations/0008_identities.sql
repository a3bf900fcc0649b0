-- +goose Up

-- The rules whose identity is not their name: {name: identity}.
ALTER TABLE releases ADD identities jsonb;
