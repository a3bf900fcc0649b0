package store

import (
	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// goSharers counts the instances of the app a that share its cluster limits with its Java clients.
const goSharers = `(SELECT count(*) FROM instances WHERE app_id = a.id AND presence = 'live' AND kind IN ('gateway', 'service', 'decide'))`

// queueCutOff fills the map that it returns, by app ID, when b is sent. A Java client is degraded only while it is cut off.
// An app whose token server has just started has none: its clients return all at once, and sooner than the polls see it.
func queueCutOff(b *pgx.Batch, apps []int64) map[int64]wire.CutOff {
	byApp := map[int64]wire.CutOff{}
	b.Queue(`
		SELECT a.id, a.clients, a.java, a.java + `+goSharers+`,
			NOT EXISTS (SELECT FROM instances WHERE app_id = a.id AND presence = 'live' AND kind = $2)
		FROM (
			SELECT m.app_id AS id, count(*) AS java,
				count(*) FILTER (WHERE NOT b.stopped AND b.status::jsonb @> '{"rules": [{"state": "`+wire.StateDegraded+`"}]}') AS clients
			FROM sentinel_machines m LEFT JOIN boots b ON (b.app_id, b.boot) = (m.app_id, m.address)
			WHERE m.app_id = ANY ($1) GROUP BY m.app_id) a
		WHERE a.clients > 0 AND NOT EXISTS (
			SELECT FROM boots WHERE app_id = a.id AND kind = $2 AND NOT stopped AND connected_at > now() - interval '15 seconds')`,
		apps, wire.TokenServerKind).Query(func(rows pgx.Rows) error {
		var app int64
		var c wire.CutOff
		_, err := pgx.ForEachRow(rows, []any{&app, &c.Clients, &c.Java, &c.Instances, &c.InPeers}, func() error {
			byApp[app] = c
			return nil
		})
		return err
	})
	return byApp
}
