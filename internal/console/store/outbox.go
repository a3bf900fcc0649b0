package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// Undelivered returns the apps whose live release is not known to be in Nacos.
func (s *Store) Undelivered(ctx context.Context) ([]record.App, error) {
	return collect(ctx, s.pool, appFields, `
		SELECT `+appColumns+` FROM apps a
		WHERE (SELECT state FROM outbox o WHERE o.app_id = a.id AND o.version = a.version) <> 'published'`)
}

// MaxDeliveries is how many calls of Deliver may be under way. Each holds a
// connection while it waits for Nacos, and needs another for its own statements.
func (s *Store) MaxDeliveries() int {
	const enough = 4
	return min(int(s.pool.Config().MaxConns)/2, enough)
}

// Deliver calls send with the app's live release and records how it went. One
// console at a time delivers an app, and it reads the release only once its turn
// has come, so an older release is never sent after a newer one. If another
// console has the turn, Deliver does nothing.
func (s *Store) Deliver(ctx context.Context, appID int64, send func(Sealed) error) error {
	var failure error
	_, err := s.exclusively(ctx, lockDelivery, appID, func(tx pgx.Tx) error {
		live, err := sealed(ctx, tx, appID)
		if err != nil {
			return err
		}
		state, why := record.NacosPublished, ""
		if failure = send(live); failure != nil {
			state, why = record.NacosFailing, failure.Error()
		}
		key, err := signingKey(ctx, tx, "")
		if err != nil || key.Public() != live.Signer { // what was sent has been signed anew, and is still due
			return err
		}
		var b pgx.Batch
		b.Queue(`UPDATE outbox SET state = $3, error = $4 WHERE app_id = $1 AND version = $2 AND (state, error) <> ($3, $4)`, appID, live.Version, state, why)
		b.Queue(`UPDATE outbox SET state = 'skipped', error = '' WHERE app_id = $1 AND version < $2 AND state IN ('pending', 'failing')`, appID, live.Version)
		return tx.SendBatch(ctx, &b).Close()
	})
	if err != nil {
		return err
	}
	return failure
}
