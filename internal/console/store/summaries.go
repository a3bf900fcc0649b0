package store

import (
	"context"
	"slices"
)

// InboxSummaries visits rows whose Data is the summaries of up to ten of an app's seconds in a period, end to end.
func (t Traffic) InboxSummaries(ctx context.Context, appIDs []int64, from, to int64, visit func(InboxRow) error) error {
	return each(ctx, t.tx, func(r *InboxRow) []any { return []any{&r.AppID, &r.Data} }, visit, `
		SELECT app_id, string_agg(summary, '') FROM traffic_inbox WHERE app_id = ANY ($1) AND second >= $2 AND second < $3
		GROUP BY app_id, (second - $2) / 10`, appIDs, from, to)
}

// AppChunk is a chunk of some app.
type AppChunk struct {
	AppID int64
	Chunk
}

// SummaryChunks visits, for each minute that overlaps a period, the series total and
// those that blocked anything and have one of the prefixes. Only a minute that lies
// partly outside the period comes with its Data, and each of total if wholeTotal is set.
func (t Traffic) SummaryChunks(
	ctx context.Context, appIDs []int64, total string, prefixes []string, from, to int64, wholeTotal bool, visit func(AppChunk) error,
) error {
	return each(ctx, t.tx, func(c *AppChunk) []any { return []any{&c.AppID, &c.Series, &c.Start, &c.Pass, &c.Block, &c.Data} }, visit, `
		SELECT app_id, series, start, pass, block, CASE WHEN start < $2 OR start + 60 > $3 OR $7 AND series = $4 THEN data END
		FROM traffic_seconds
		WHERE app_id = ANY ($1) AND start > $2::bigint - 60 AND start < $3 AND series >= $6
			AND (series = $4 OR block > 0 AND series ^@ ANY ($5))`,
		appIDs, from, to, total, prefixes, min(total, slices.Min(prefixes)), wholeTotal)
}
