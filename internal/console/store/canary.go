package store

import (
	"context"
	"time"
)

// SilencedUnder returns the instances with a run that had a plan's canary, and was last heard between two times with no goodbye.
func (s *Store) SilencedUnder(ctx context.Context, plan int64, from, to time.Time) ([]string, error) {
	return collect(ctx, s.pool, func(id *string) []any { return []any{id} }, `
		SELECT DISTINCT instance FROM boots
		WHERE (status ->> 'canary')::bigint = $1 AND seen_at BETWEEN $2 AND $3 AND NOT stopped AND NOT status ? 'stopping'`, plan, from, to)
}
