package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// MergeUsage does to a limit's totals what limit.History.Merge does on an instance, so that a key keeps only a few rows.
func (s *Store) MergeUsage(ctx context.Context, appID int64, rule string, seams []int64) (err error) {
	for more := len(seams) > 0; more && err == nil; {
		var merged int
		_, err = s.exclusively(ctx, lockUsage, appID, func(tx pgx.Tx) error {
			return tx.QueryRow(ctx, `
				WITH gone AS (
					DELETE FROM usage_totals WHERE ctid = ANY (ARRAY(
						SELECT ctid FROM usage_totals
						WHERE app_id = $1 AND rule = $2 AND slot <> ALL ($3::bigint[]) AND slot > $4 AND slot < $5 LIMIT $6))
					RETURNING *, ($3::bigint[])[width_bucket(slot, $3::bigint[])] AS seam),
				added AS (
					INSERT INTO usage_totals AS t
					SELECT app_id, rule, count, seam, max(at), sum(permits), max(expires), max(key), max(within)
					FROM gone GROUP BY app_id, rule, count, seam
					`+addToTotal+`)
				SELECT count(*) FROM gone`, appID, rule, seams, seams[0], seams[len(seams)-1], rowsAtOnce).Scan(&merged)
		})
		more = merged == rowsAtOnce
	}
	return err
}
