package client

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// TopKeys returns a limit's busiest keys. Zero times stand for the last minute.
func (c *Client) TopKeys(ctx context.Context, app, rule string, from, to time.Time, limit int) (record.TopKeys, error) {
	return get(ctx, c, api.GetTopKeys, api.TopKeysParams{App: app, Rule: rule, From: given(from), To: given(to), Limit: int64(limit)})
}

// TreatKey publishes a treatment.
func (c *Client) TreatKey(ctx context.Context, app string, t api.Treatment, e api.Edit) (api.Outcome, error) {
	return publish(ctx, c, api.TreatKey, api.OfApp{App: app}, api.KeyEdit{Edit: e, Treatment: t})
}

// Refusals returns an app's recent refusals.
func (c *Client) Refusals(ctx context.Context, app string, f record.RefusalFilter) (record.Refusals, error) {
	params := api.RefusalsParams{App: app, Search: f.Search, Rule: f.Rule, From: f.From, To: f.To, Limit: int64(f.Limit)}
	return get(ctx, c, api.ListRefusals, params)
}

// Explain says what a request would meet in a draft or, if that is nil, in the live release.
func (c *Client) Explain(ctx context.Context, app string, p record.Probe, draft *rules.Set) (record.Explanation, error) {
	return ask(ctx, c, api.ExplainRequest, api.OfApp{App: app}, api.Probe{Probe: p, Rules: api.RuleFileOf(draft)})
}

func keyText(id wire.KeyID) string {
	if id.By != "" {
		id.Key = string(id.By) + "=" + id.Key
	}
	if id.Missing {
		return strings.TrimSpace(id.Key + " (no key)")
	}
	return id.Key
}

// TopKeysText gives a row to each key, and says whether the counts are exact.
func TopKeysText(top record.TopKeys) string {
	rows := table("KEY PASS BLOCK SHADOW", top.Keys, func(k wire.KeyCount) []any { return []any{keyText(k.KeyID), k.Pass, k.Block, k.Shadow} })
	accuracy := "exact"
	if top.Estimated {
		accuracy = fmt.Sprintf("estimated: %d are in no key's count, so a count may be too low", top.Unattributed)
	}
	text := fmt.Sprintf("%s%d requests from %s to %s; %s\n", rows, top.Requests, cell(top.From), cell(top.To), accuracy)
	if len(top.Standings) > 0 {
		text += table("KEY TIER BANNED_UNTIL", top.Standings, func(s record.KeyStanding) []any {
			return []any{keyText(s.KeyID), s.Tier, untilText(s.BannedUntil)}
		})
	}
	if len(top.Blocked) > 0 {
		text += table("BLOCKED BY UNTIL", top.Blocked, func(b record.Block) []any {
			return []any{keyText(b.KeyID), strings.TrimSpace(b.List + " " + b.Range), untilText(b.Until)}
		})
	}
	if top.MoreBlocked > 0 {
		text += fmt.Sprintf("and %d more\n", top.MoreBlocked)
	}
	return text
}

func untilText(end time.Time) string {
	if end.IsZero() {
		return ""
	}
	return cell(end)
}

// RefusalsText gives a row to each refusal, and says if they are a sample.
func RefusalsText(found record.Refusals) string {
	text := table("TIME REQUEST_ID STATUS RULE KEY CLIENT REQUEST VERSION AUTHOR DESC", found.Refusals, func(r record.Refusal) []any {
		request := r.Resource
		if r.Path != "" {
			request = strings.TrimSpace(r.Method + " " + r.Host + r.Path)
		}
		version := fmt.Sprint(r.Version)
		if r.Canary != 0 {
			version += fmt.Sprintf(" (canary of #%d)", r.Canary)
		}
		return []any{r.Time, r.RequestID, r.Status, r.Rule, keyText(r.KeyID), r.Client, request, version, r.Author, r.Desc}
	})
	if found.Sampled {
		text += fmt.Sprintf("this is a sample: %d more refusals in this period were counted but not listed\n", found.Unlisted)
	}
	if len(found.Refusals) == 0 && !found.Since.IsZero() {
		text += "the oldest refusal kept is from " + cell(found.Since) + "\n"
	}
	return text
}

// ExplanationText gives the route, the groups, a row for each rule, and the outcome.
func ExplanationText(x record.Explanation) string {
	outcome := "passes, while each rule that counts it has room"
	switch {
	case x.Malformed:
		outcome = fmt.Sprintf("refused with %d: the path is malformed", x.Status)
	case x.Preflight:
		outcome = fmt.Sprintf("a preflight, which the gateway answers with %d by the route's cors", x.Status)
	case x.RefusedBy != "":
		outcome = fmt.Sprintf("refused with %d by %s", x.Status, line(x.RefusedBy))
	case x.Unrouted:
		outcome = "no route matches, so a gateway answers 404"
	}
	if x.Unverified {
		outcome += "\na token's signature is taken for good here: only an instance can check it"
	}
	if x.OnCanary != nil {
		outcome += fmt.Sprintf("\n\nthat is by the stable rules; some instances run the canary of plan #%d, where:\n", x.Canary)
		outcome += strings.TrimSuffix(ExplanationText(*x.OnCanary), "\n")
	} else if x.Canary != 0 {
		outcome += fmt.Sprintf("\nsome instances run the canary of plan #%d, where it meets the same rules", x.Canary)
	}
	rows := table("RULE KIND RESOURCE EFFECT KEY THRESHOLD", x.Rules, func(m wire.Meeting) []any {
		effect, threshold := string(m.Effect), ""
		if m.Shadow {
			effect += " (shadow)"
		}
		if !m.BannedUntil.IsZero() {
			effect += " (banned until " + cell(m.BannedUntil) + ")"
		}
		if m.UsedUp {
			effect += " (quota used up)"
		}
		if m.Threshold != nil {
			threshold = valueText(*m.Threshold)
		}
		if m.Tier != "" {
			threshold += " (tier " + m.Tier + ")"
		}
		if m.Exception {
			threshold += " (its own)"
		}
		return []any{m.Rule, m.Kind, m.Resource, effect, keyText(m.KeyID), threshold}
	})
	return fmt.Sprintf("route: %s\ngroups: %s\n%s%s\n", cell(x.Route), cell(strings.Join(x.Groups, ", ")), rows, outcome)
}
