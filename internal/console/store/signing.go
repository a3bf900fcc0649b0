package store

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// ErrOtherKey means that the signing key has been replaced meanwhile.
var ErrOtherKey = fmt.Errorf("%w: the signing key is another", ErrStale)

// Each console repeats its statement after statementPatience, and PostgreSQL shows the last one of every session.
const (
	olderListen = `LISTEN releases`
	listen      = olderListen + ` -- and takes handovers`
)

// OlderConsoles returns the addresses of the running consoles that would keep their key if it were replaced.
func (s *Store) OlderConsoles(ctx context.Context) ([]string, error) {
	return collect(ctx, s.pool, itself[string], `
		SELECT DISTINCT coalesce(host(client_addr), 'localhost') FROM pg_stat_activity
		WHERE datname = current_database() AND query = $1 AND query_start > now() - $2::interval ORDER BY 1`, olderListen, 2*statementPatience)
}

// SigningKey is the key of all consoles on the database, and how it came to be that.
type SigningKey struct {
	Private   ed25519.PrivateKey
	Handovers wire.Handovers
}

// Public is the key as --trust takes it.
func (k SigningKey) Public() string { return wire.FormatKey(wire.PublicKey(k.Private)) }

// SigningKey returns the key, which SigningSeed has made.
func (s *Store) SigningKey(ctx context.Context) (SigningKey, error) {
	return signingKey(ctx, s.pool, "")
}

func signingKey(ctx context.Context, q querier, locking string) (SigningKey, error) {
	type row struct {
		seed      []byte
		handovers wire.Handovers
	}
	r, err := one(ctx, q, func(r *row) []any { return []any{&r.seed, &r.handovers} }, `SELECT seed, handovers FROM signing_key `+locking)
	if err != nil {
		return SigningKey{}, err
	}
	return SigningKey{ed25519.NewKeyFromSeed(r.seed), r.handovers}, nil
}

// holdKey keeps the key from being replaced until tx ends, or returns ErrOtherKey if it did not sign the releases.
func holdKey(ctx context.Context, tx pgx.Tx, releases []NewRelease) error {
	if len(releases) == 0 {
		return nil
	}
	key, err := signingKey(ctx, tx, "FOR SHARE")
	if err != nil {
		return err
	}
	for _, r := range releases {
		if r.Signer != key.Public() {
			return ErrOtherKey
		}
	}
	return nil
}

// ReplaceKey stores next in place of old, or returns ErrOtherKey. In the same transaction each app's live
// envelope goes through reseal, and into the outbox again. No release gets another version or seq.
func (s *Store) ReplaceKey(
	ctx context.Context, old, next SigningKey, e record.AuditEntry, reseal func(app string, envelope []byte) ([]byte, error),
) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		err := affecting(ErrOtherKey)(tx.Exec(ctx, `UPDATE signing_key SET seed = $2, handovers = $3 WHERE seed = $1`,
			old.Private.Seed(), next.Private.Seed(), next.Handovers))
		if err != nil {
			return err
		}
		apps, err := collect(ctx, tx, appFields, `SELECT `+appColumns+` FROM apps a WHERE version > 0 ORDER BY name COLLATE "C"`)
		if err != nil {
			return err
		}
		for _, app := range apps {
			if err := resealApp(ctx, tx, app, reseal); err != nil {
				return errors.Join(fmt.Errorf("sign the release of app %q anew", app.Name), err)
			}
		}
		_, err = tx.Exec(ctx, `NOTIFY releases`)
		return err
	})
}

func resealApp(ctx context.Context, tx pgx.Tx, app record.App, reseal func(string, []byte) ([]byte, error)) error {
	live, err := sealed(ctx, tx, app.ID)
	if err != nil {
		return err
	}
	envelope, err := reseal(app.Name, live.Envelope)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `
		WITH due AS (UPDATE outbox SET state = 'pending', error = '' WHERE app_id = $1 AND version = $2)
		UPDATE apps SET envelope = $3 WHERE id = $1`, app.ID, live.Version, envelope)
	return err
}
