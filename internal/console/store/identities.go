package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// IdentifiedUser returns the user whom an OpenID provider knows by that subject.
func (s *Store) IdentifiedUser(ctx context.Context, issuer, subject string) (record.User, error) {
	return one(ctx, s.pool, userFields, `SELECT `+userColumns+` FROM users u WHERE issuer = $1 AND subject = $2`, issuer, subject)
}

// AddIdentifiedUser adds a user with no password, or returns ErrExists if the name or the subject is taken.
func (s *Store) AddIdentifiedUser(ctx context.Context, u record.User, issuer, subject string, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO users (name, password_hash, role, issuer, subject) VALUES ($1, '', $2, $3, $4)`, u.Name, u.Role, issuer, subject)
		return err
	})
}
