package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

const selectTokens = `
	SELECT t.id, t.name, coalesce(u.name, ''), coalesce(a.name, ''), t.created_at, t.scope, t.skips_approval,
		t.issued_by, t.behind, t.expires_at, coalesce(t.expires_at <= now(), false), t.used_at
	FROM tokens t LEFT JOIN users u ON u.id = t.user_id LEFT JOIN apps a ON a.id = t.app_id `

func tokenFields(t *record.Token) []any {
	return []any{
		&t.ID, &t.Name, &t.User, &t.App, &t.Created, &t.Scope, &t.SkipsApproval,
		&t.IssuedBy, &t.BehindIssuer, (*zeronull.Timestamptz)(&t.Expires), &t.Expired, (*zeronull.Timestamptz)(&t.LastUsed),
	}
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
			INSERT INTO tokens (hash, name, user_id, app_id, scope, skips_approval, issued_by, behind, expires_at)
			VALUES ($1, $2, (SELECT id FROM users WHERE name = $3), (SELECT id FROM apps WHERE name = $4), $5, $6, $7, $8,
				now() + $9::interval)
			RETURNING id, created_at, expires_at`,
			hash, t.Name, t.User, t.App, t.Scope, t.SkipsApproval, t.IssuedBy, t.BehindIssuer, (*time.Duration)(t.ExpiresIn),
		).Scan(&t.ID, &t.Created, (*zeronull.Timestamptz)(&t.Expires))
	})
	return t, err
}

// RevokeToken deletes a token, or returns ErrNotFound.
func (s *Store) RevokeToken(ctx context.Context, id int64, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		return affecting(ErrNotFound)(tx.Exec(ctx, `DELETE FROM tokens WHERE id = $1`, id))
	})
}

// NoteTokenUse records that a token is used now, unless a use within that time is on record.
func (s *Store) NoteTokenUse(ctx context.Context, id int64, within time.Duration) error {
	_, err := s.pool.Exec(ctx, `
		UPDATE tokens SET used_at = now() WHERE id = $1 AND coalesce(used_at < now() - $2::interval, true)`, id, within)
	return err
}

// NoteToken records which token a run of an instance has connected with.
func (s *Store) NoteToken(ctx context.Context, boot Boot, tokenID int64) error {
	_, err := s.pool.Exec(ctx, `
		UPDATE boots SET token_hash = (SELECT hash FROM tokens WHERE id = $3) WHERE app_id = $1 AND boot = $2`, boot.AppID, boot.ID, tokenID)
	return err
}

// NoteRefusal records that an instance came in vain with the token of its earlier connection, unless a
// refusal within that time is on record. With no instance, it is about each run with that token that has not stopped.
func (s *Store) NoteRefusal(ctx context.Context, app, instance string, hash []byte, within time.Duration) error {
	_, err := s.pool.Exec(ctx, `
		UPDATE boots SET refused_at = now()
		WHERE app_id = (SELECT id FROM apps WHERE name = $1) AND token_hash = $3
			AND (instance = $2 OR $2 = '' AND NOT stopped AND NOT status ? 'takesHandovers')
			AND coalesce(refused_at < greatest(seen_at, now() - $4::interval), true)`, app, instance, hash, within)
	return err
}
