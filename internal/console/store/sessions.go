package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// AddSession logs a user in.
func (s *Store) AddSession(ctx context.Context, hash []byte, userID int64, life time.Duration, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO sessions (hash, user_id, expires_at) VALUES ($1, $2, now() + $3)`, hash, userID, life)
		return err
	})
}

// SessionUser returns the user of a session that has not ended.
func (s *Store) SessionUser(ctx context.Context, hash []byte) (record.User, error) {
	return one(ctx, s.pool, userFields, `
		SELECT `+userColumns+` FROM sessions s JOIN users u ON u.id = s.user_id WHERE hash = $1 AND expires_at > now() AND NOT disabled`, hash)
}

// EndSession logs out.
func (s *Store) EndSession(ctx context.Context, hash []byte) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM sessions WHERE hash = $1`, hash)
	return err
}

// CountLoginAttempt adds one to the attempts that source has made in this period, and returns them.
func (s *Store) CountLoginAttempt(ctx context.Context, source string, period time.Duration) (int, error) {
	return one(ctx, s.pool, itself[int], `
		INSERT INTO login_attempts AS l VALUES ($1, 1, now()) ON CONFLICT (source) DO UPDATE SET
			attempts = CASE WHEN l.since > now() - $2::interval THEN l.attempts + 1 ELSE 1 END,
			since = CASE WHEN l.since > now() - $2::interval THEN l.since ELSE now() END
		RETURNING attempts`, source, period)
}

// ForgiveLoginAttempt takes back one attempt from each source.
func (s *Store) ForgiveLoginAttempt(ctx context.Context, sources []string) error {
	_, err := s.pool.Exec(ctx, `UPDATE login_attempts SET attempts = attempts - 1 WHERE source = ANY ($1)`, sources)
	return err
}
