package store

import (
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// partedFrom is the size from which a row of the log is stored in parts. A smaller one is a page or two, and as quickly read whole.
const partedFrom = 16 << 10

// partsOf lists the parts of the log that have these counts, and the one that has the hashers.
func partsOf(ids []wire.CountID, stored []*Count) []int {
	parts := []int{wire.CountID{wire.CountOfHasher}.Part()}
	for _, id := range ids {
		parts = append(parts, id.Part())
	}
	for _, c := range stored {
		parts = append(parts, c.ID.Part())
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

// readLogParts returns some parts of a limit's large rows after a seq, and its small rows whole.
func readLogParts(ctx context.Context, q querier, appID, after int64, rule string, parts []int) ([]wire.UsageBatch, error) {
	return collect(ctx, q, func(b *wire.UsageBatch) []any { return []any{&b.Seq, &b.Rule, &b.Keep, &b.Reset, &b.Spent, &b.Labels} }, `
		SELECT seq, rule, keep, reset,
			coalesce(substring(spent FROM spent_offsets[part + 1] + 1 FOR spent_offsets[part + 2] - spent_offsets[part + 1]), spent),
			coalesce(substring(labels FROM label_offsets[part + 1] + 1 FOR label_offsets[part + 2] - label_offsets[part + 1]), labels)
		FROM usage_log, unnest(CASE WHEN spent_offsets IS NULL THEN '{0}' ELSE $4::integer[] END) AS part
		WHERE app_id = $1 AND seq > $2 AND rule = $3 ORDER BY seq, part`, appID, after, rule, parts)
}
