package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

const selectTokens = `
	SELECT t.id, t.name, coalesce(u.name, ''), coalesce(a.name, ''), t.created_at, t.scope, t.skips_approval
	FROM tokens t LEFT JOIN users u ON u.id = t.user_id LEFT JOIN apps a ON a.id = t.app_id `

func tokenFields(t *record.Token) []any {
	return []any{&t.ID, &t.Name, &t.User, &t.App, &t.Created, &t.Scope, &t.SkipsApproval}
}

// Tokens returns every token, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]record.Token, error) {
	return collect(ctx, s.pool, tokenFields, selectTokens+`ORDER BY t.id`)
}

// TokenByHash returns the token with that hash.
func (s *Store) TokenByHash(ctx context.Context, hash []byte) (record.Token, error) {
	return one(ctx, s.pool, tokenFields, selectTokens+`WHERE hash = $1`, hash)
}

// AddToken stores a token of t.User or of t.App, and returns it with its ID.
func (s *Store) AddToken(ctx context.Context, hash []byte, t record.Token, e record.AuditEntry) (record.Token, error) {
	err := s.audited(ctx, e, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `
			INSERT INTO tokens (hash, name, user_id, app_id, scope, skips_approval)
			VALUES ($1, $2, (SELECT id FROM users WHERE name = $3), (SELECT id FROM apps WHERE name = $4), $5, $6)
			RETURNING id, created_at`, hash, t.Name, t.User, t.App, t.Scope, t.SkipsApproval).Scan(&t.ID, &t.Created)
	})
	return t, err
}

// RevokeToken deletes a token, or returns ErrNotFound.
func (s *Store) RevokeToken(ctx context.Context, id int64, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		return affecting(ErrNotFound)(tx.Exec(ctx, `DELETE FROM tokens WHERE id = $1`, id))
	})
}
