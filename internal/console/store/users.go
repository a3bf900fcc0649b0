package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// ErrLastAdmin refuses a change that would leave nobody to manage the team.
var ErrLastAdmin = errors.New("no admin would be left")

// Account is a user with their password hash, which is "" if they have no password.
type Account struct {
	record.User
	PasswordHash string
}

const userColumns = `u.id, u.name, u.role, u.app_roles, u.disabled, u.created_at, coalesce(u.issuer, ''), u.service, u.added_by`

func userFields(u *record.User) []any {
	return []any{&u.ID, &u.Name, &u.Role, &u.Apps, &u.Disabled, &u.Created, &u.Issuer, &u.Service, &u.AddedBy}
}

// Users returns every user, by name.
func (s *Store) Users(ctx context.Context) ([]record.User, error) {
	return collect(ctx, s.pool, userFields, `SELECT `+userColumns+` FROM users u ORDER BY lower(name)`)
}

// HasAdmin reports whether anyone can manage the team.
func (s *Store) HasAdmin(ctx context.Context) (bool, error) { return hasAdmin(ctx, s.pool) }

func hasAdmin(ctx context.Context, q querier) (bool, error) {
	return one(ctx, q, itself[bool], `SELECT EXISTS (SELECT FROM users WHERE role = 'admin' AND NOT disabled)`)
}

// Account returns the account with that name, in any letter case.
func (s *Store) Account(ctx context.Context, name string) (Account, error) {
	return one(ctx, s.pool, func(a *Account) []any { return append(userFields(&a.User), &a.PasswordHash) },
		`SELECT `+userColumns+`, password_hash FROM users u WHERE lower(name) = lower($1)`, name)
}

// AddUser adds an account, or returns ErrExists.
func (s *Store) AddUser(ctx context.Context, a Account, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error { return addUser(ctx, tx, a) })
}

func addUser(ctx context.Context, tx pgx.Tx, a Account) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO users (name, password_hash, role, app_roles, service, added_by)
		VALUES ($1, $2, $3, coalesce($4::jsonb, '{}'), $5, $6)`,
		a.Name, a.PasswordHash, a.Role, a.Apps, a.Service, a.AddedBy)
	return err
}

// AddFirstAdmin uses up a set-up link, or returns ErrNotFound.
func (s *Store) AddFirstAdmin(ctx context.Context, link []byte, a Account, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		if _, err := lockAdmins(ctx, tx); err != nil {
			return err
		}
		if _, err := linkUser(ctx, tx, link); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM links WHERE user_id IS NULL`); err != nil {
			return err
		}
		return addUser(ctx, tx, a)
	})
}

// lockAdmins puts changes to who is an admin in a row, and reports whether anyone is.
func lockAdmins(ctx context.Context, tx pgx.Tx) (bool, error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, 0)`, lockTeam); err != nil {
		return false, err
	}
	return hasAdmin(ctx, tx)
}

// UpdateUser gives u another standing, or returns ErrLastAdmin, or ErrStale if u's own is
// no longer stored. Disabling a user ends their sessions and their link.
func (s *Store) UpdateUser(ctx context.Context, u record.User, next record.Standing, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		had, err := lockAdmins(ctx, tx)
		if err != nil {
			return err
		}
		err = affecting(ErrStale)(tx.Exec(ctx, `
			WITH signed_out AS (DELETE FROM sessions WHERE user_id = $1 AND $4), voided AS (DELETE FROM links WHERE user_id = $1 AND $4)
			UPDATE users SET role = $2, app_roles = coalesce($3::jsonb, '{}'), disabled = $4
			WHERE id = $1 AND (role, app_roles, disabled) = ($5, coalesce($6::jsonb, '{}'), $7)`,
			u.ID, next.Role, next.Apps, next.Disabled, u.Role, u.Apps, u.Disabled))
		if err != nil {
			return err
		}
		has, err := hasAdmin(ctx, tx)
		if err == nil && had && !has {
			return ErrLastAdmin
		}
		return err
	})
}

// SetPassword stores a new hash and ends the user's sessions and links. A link
// that is given must be one of those, or the result is ErrNotFound.
func (s *Store) SetPassword(ctx context.Context, userID int64, hash string, link []byte, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		if link != nil {
			if err := affecting(ErrNotFound)(tx.Exec(ctx, `DELETE FROM links WHERE hash = $1 AND user_id = $2`, link, userID)); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, `
			WITH signed_out AS (DELETE FROM sessions WHERE user_id = $1), voided AS (DELETE FROM links WHERE user_id = $1)
			UPDATE users SET password_hash = $2 WHERE id = $1`, userID, hash)
		return err
	})
}

// AddSetupLink stores a link that creates the first admin.
func (s *Store) AddSetupLink(ctx context.Context, hash []byte, life time.Duration) error {
	_, err := s.pool.Exec(ctx, `INSERT INTO links (hash, expires_at) VALUES ($1, now() + $2)`, hash, life)
	return err
}

// AddPasswordLink stores a link that sets a user's password, in place of any that they had.
func (s *Store) AddPasswordLink(ctx context.Context, hash []byte, userID int64, life time.Duration, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			INSERT INTO links (hash, user_id, expires_at) VALUES ($1, $2, now() + $3)
			ON CONFLICT (user_id) DO UPDATE SET hash = excluded.hash, expires_at = excluded.expires_at`, hash, userID, life)
		return err
	})
}

// LinkUser returns the name of a valid link's user, or "" for a set-up link.
func (s *Store) LinkUser(ctx context.Context, hash []byte) (string, error) {
	return linkUser(ctx, s.pool, hash)
}

func linkUser(ctx context.Context, q querier, hash []byte) (string, error) {
	return one(ctx, q, itself[string], `
		SELECT coalesce(u.name, '') FROM links l LEFT JOIN users u ON u.id = l.user_id
		WHERE hash = $1 AND expires_at > now() AND CASE WHEN u.id IS NULL
			THEN NOT EXISTS (SELECT FROM users WHERE role = 'admin' AND NOT disabled) ELSE NOT u.disabled END`, hash)
}
