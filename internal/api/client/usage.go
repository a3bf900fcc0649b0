package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

// KeyUsage returns all that the console knows of a key. The key goes in the body, as it may be a secret.
func (c *Client) KeyUsage(ctx context.Context, app, key string) (record.KeyUsage, error) {
	return ask(ctx, c, api.LookUpKey, api.OfApp{App: app}, api.KeyLookup{Key: key})
}

// ResetUsage empties a key's count and lifts its ban.
func (c *Client) ResetUsage(ctx context.Context, app string, reset record.UsageReset) error {
	return do(ctx, c, api.ResetUsage, api.OfApp{App: app}, reset)
}

// ExportUsage copies every key's usage to w, as CSV.
func (c *Client) ExportUsage(ctx context.Context, params api.UsageExport, w io.Writer) error {
	return c.download(ctx, api.ExportUsage.URL(params), w)
}

// KeyUsageText shows a key's tier, a row for each of its counts, and its last refusals.
func KeyUsageText(u record.KeyUsage) (text string) {
	if u.Key != "" {
		text += "key: " + line(u.Key) + "\n"
	}
	if len(u.Tiers) > 0 {
		text += "tier: " + line(cmp.Or(u.Tier, "none")) + "\n"
	}
	var rows [][]any
	for _, l := range u.Limits {
		rows = append(rows, keyLimitRows(l)...)
	}
	text += table("LIMIT THRESHOLD USED LEFT RESETS NOTE", rows, func(row []any) []any { return row })
	if u.MoreLimits > 0 {
		text += fmt.Sprintf("and %d more limits\n", u.MoreLimits)
	}
	if len(u.Refusals) > 0 {
		text += "\n" + table("REFUSED BY STATUS PATH", u.Refusals, func(r record.Refusal) []any {
			return []any{r.Time, r.Rule, r.Status, cmp.Or(r.Path, r.Resource)}
		})
	}
	return text
}

var sharingNotes = map[record.Sharing]string{
	record.SharedPaced: "no Redis, so an instance may hold back what is left for 4 s",
	record.SharedSplit: "no Redis, so each instance keeps to an even share",
}

func keyLimitRows(l record.KeyLimit) (rows [][]any) {
	const unknown = "?"
	name, threshold, note := l.Rule, strconv.FormatFloat(l.Threshold, 'f', -1, 64), ""
	if l.TierBy != "" {
		threshold = "by " + l.TierBy
	}
	if l.Shadow {
		name += " (shadow)"
	}
	switch {
	case !l.BannedUntil.IsZero():
		note = "banned until " + cell(l.BannedUntil)
	case !l.IsQuota:
		note = "no quota, so only instances have its count"
	case len(l.Counts) == 0:
		note = "no count is stored under this key"
	}
	if len(l.Counts) == 0 {
		return [][]any{{name, threshold, unknown, unknown, unknown, note}}
	}
	for _, c := range l.Counts {
		counted, left, note := name, strconv.FormatInt(c.Remaining, 10), note
		if l.MayHoldBack(c) {
			note = sharingNotes[l.Sharing]
		}
		if c.Within != "" {
			counted += " in " + c.Within
		}
		if l.TierBy != "" {
			left = unknown
		}
		rows = append(rows, []any{counted, threshold, c.Used, left, c.ResetsAt, note})
	}
	return rows
}
