package store

import (
	"context"
	"time"
)

// saidNoGoodbye holds for a row of boots whose run has neither stopped nor begun to.
const saidNoGoodbye = `NOT stopped AND NOT status ? 'stopping'`

// SilencedUnder returns the instances with a run that had a plan's canary, and was last heard between two times with no goodbye.
func (s *Store) SilencedUnder(ctx context.Context, plan int64, from, to time.Time) ([]string, error) {
	return collect(ctx, s.pool, func(id *string) []any { return []any{id} }, `
		SELECT instance FROM boots
		WHERE (status ->> 'canary')::bigint = $1 AND seen_at BETWEEN $2 AND $3 AND `+saidNoGoodbye+`
		UNION SELECT instance FROM crashed_runs c JOIN boots USING (app_id, boot) WHERE c.canary = $1 AND c.seen_at BETWEEN $2 AND $3`,
		plan, from, to)
}
