package store

import (
	"context"
	"crypto/ed25519"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

const appColumns = `a.id, a.name, a.version, a.seq, a.archived, a.needs_approval`

func appFields(a *record.App) []any {
	return []any{&a.ID, &a.Name, &a.Version, &a.Seq, &a.Archived, &a.NeedsApproval}
}

// App returns the app with that name.
func (s *Store) App(ctx context.Context, name string) (record.App, error) {
	return one(ctx, s.pool, appFields, `SELECT `+appColumns+` FROM apps a WHERE name = $1`, name)
}

// Apps returns every app, by name.
func (s *Store) Apps(ctx context.Context) ([]record.App, error) {
	return collect(ctx, s.pool, appFields, `SELECT `+appColumns+` FROM apps a ORDER BY name`)
}

// EnsureApp returns the app with that name, creating it with no release if need be.
func (s *Store) EnsureApp(ctx context.Context, name string) (record.App, error) {
	_, err := s.pool.Exec(ctx, `INSERT INTO apps (name) SELECT $1 WHERE NOT EXISTS (SELECT FROM apps WHERE name = $1) ON CONFLICT DO NOTHING`, name)
	if err != nil {
		return record.App{}, err
	}
	return s.App(ctx, name)
}

// CreateApp creates e.App with no release, or returns ErrExists.
func (s *Store) CreateApp(ctx context.Context, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO apps (name) VALUES ($1)`, e.App)
		return err
	})
}

// SetArchived archives or restores e.App, or returns ErrStale if it already is.
func (s *Store) SetArchived(ctx context.Context, archived bool, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		return affecting(ErrStale)(tx.Exec(ctx, `UPDATE apps SET archived = $2 WHERE name = $1 AND archived <> $2`, e.App, archived))
	})
}

// Sealed is an app's live release as instances receive it.
type Sealed struct {
	Version, Seq int64
	Envelope     []byte // nil before the first release
	Signer       string // the public key that signed it
}

// Sealed returns the app's live envelope.
func (s *Store) Sealed(ctx context.Context, appID int64) (Sealed, error) {
	return sealed(ctx, s.pool, appID)
}

func sealed(ctx context.Context, q querier, appID int64) (Sealed, error) {
	var seed []byte
	live, err := one(ctx, q, func(e *Sealed) []any { return []any{&e.Version, &e.Seq, &e.Envelope, &seed} },
		`SELECT version, seq, envelope, (SELECT seed FROM signing_key) FROM apps WHERE id = $1`, appID)
	if seed != nil {
		live.Signer = SigningKey{Private: ed25519.NewKeyFromSeed(seed)}.Public()
	}
	return live, err
}

// ListenForReleases calls wake after each publish by any console, until the
// connection fails or ctx ends.
func (s *Store) ListenForReleases(ctx context.Context, wake func()) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	for {
		// A quiet connection may have stopped working, or be to a server that has been demoted.
		if err := s.checkWritable(ctx, conn); err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, listen); err != nil {
			return err
		}
		quiet, cancel := context.WithTimeout(ctx, statementPatience)
		for err = nil; err == nil; _, err = conn.WaitForNotification(quiet) {
			wake()
		}
		cancel()
		if conn.IsClosed() || ctx.Err() != nil {
			return err
		}
	}
}
