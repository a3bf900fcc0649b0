package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

// Tiers returns a page of an app's tier table.
func (c *Client) Tiers(ctx context.Context, params api.TiersParams) (record.TierPage, error) {
	return get(ctx, c, api.ListTiers, params)
}

// SetTiers changes entries of an app's tier table. The keys go in the body, as one may be a secret.
func (c *Client) SetTiers(ctx context.Context, app string, edits api.TierEdits) (record.TierOutcome, error) {
	return ask(ctx, c, api.SetTiers, api.TierImport{OfApp: api.OfApp{App: app}}, edits)
}

// ImportTiers is SetTiers for a CSV file, however long that takes.
func (c *Client) ImportTiers(ctx context.Context, params api.TierImport, file []byte) (outcome record.TierOutcome, err error) {
	patient := *c.http
	patient.Timeout = 0
	resp, err := c.send(ctx, &patient, api.SetTiers.Method, api.SetTiers.URL(params), bytes.NewReader(file))
	if err != nil {
		return outcome, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusAccepted {
		return outcome, c.refusal(resp)
	}
	err = json.NewDecoder(resp.Body).Decode(&outcome)
	return outcome, err
}

// ExportTiers copies an app's whole tier table to w, as CSV.
func (c *Client) ExportTiers(ctx context.Context, app string, w io.Writer) error {
	return c.download(ctx, api.ExportTiers.URL(api.OfApp{App: app}), w)
}

// TiersText lists a page of a tier table, and how the whole stands.
func TiersText(page record.TierPage) string {
	entries := table("KEY TIER", page.Entries, func(e record.TierEntry) []any { return []any{e.Key, e.Tier} })
	if page.Next != "" {
		entries += "and more: sluice tiers export prints all\n"
	}
	tiers := table("TIER KEYS LIMITS", page.Tiers, func(t record.TierCount) []any { return []any{t.Tier, t.Keys, strings.Join(t.Limits, ", ")} })
	reach := fmt.Sprintf("in force on %d of %d instances\n", page.Applied, page.Applied+len(page.Behind))
	if len(page.Behind) > 0 {
		reach += line("not known to have it: "+strings.Join(page.Behind, ", ")) + "\n"
	}
	return entries + "\n" + tiers + "\n" + reach
}

func tierEffectText(e record.TierEffect) string {
	return fmt.Sprintf("%d added, %d changed, %d removed, %d unchanged", e.Added, e.Changed, e.Removed, e.Unchanged)
}

// TierOutcomeText says what a change did to a tier table, or would do.
func TierOutcomeText(o record.TierOutcome) string {
	effect := tierEffectText(o.TierEffect)
	switch {
	case o.Waits():
		return effect + "\n" + StandingText(*o.Plan) + "\n"
	case o.Changes() > 0 && !o.Stored:
		return "not stored: " + effect + "\n"
	}
	return effect + "\n"
}

// tierRequestLines show an approver what a plan asks of a tier table.
func tierRequestLines(r *record.TierRequest) []string {
	lines := []string{"changes the tier table: " + tierEffectText(r.TierEffect)}
	for _, c := range r.Sample {
		lines = append(lines, "  "+changeText(c))
	}
	if more := r.Changes() - len(r.Sample); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return lines
}
