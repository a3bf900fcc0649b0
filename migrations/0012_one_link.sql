-- +goose Up

-- A user has one password link: the newest.
DELETE FROM links l
WHERE EXISTS (SELECT FROM links n WHERE n.user_id = l.user_id AND (n.expires_at, n.hash) > (l.expires_at, l.hash))
   OR user_id IN (SELECT id FROM users WHERE disabled);
CREATE UNIQUE INDEX ON links (user_id);
