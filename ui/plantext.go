package ui

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Overriding marks a button with which an admin goes without a second person.
const Overriding = "-override"

// PlanLink is the page of a plan.
func PlanLink(id int64) string { return "/plans/" + itoa(id) }

func planTitle(ctx context.Context, p record.Plan) string {
	switch {
	case p.Name != "":
		return p.Name
	case p.Action == record.SetTiers:
		return t(ctx, "Change of tiers")
	case p.Action == record.ApprovalOff:
		return t(ctx, "Stop requiring approval")
	case p.Action == record.EndPlan:
		return t(ctx, "End #%d early", p.Target)
	case p.Action == record.KeepPlan:
		return t(ctx, "Keep #%d for good", p.Target)
	case p.Action == record.CanaryToAll:
		return t(ctx, "Send #%d to all", p.Target)
	case p.Action == record.ExtendPlan:
		return t(ctx, "Extend #%d", p.Target)
	case p.Canary != nil && (p.State != record.Running || p.OnTrial()):
		return t(ctx, "Canary")
	case p.Action == record.Promote:
		return t(ctx, "Promotion")
	case p.ExpiresIn != nil || !p.End.IsZero():
		return t(ctx, "Temporary change")
	case p.Guard != nil:
		return t(ctx, "Guarded change")
	}
	return t(ctx, "Change request")
}

func planState(ctx context.Context, p record.Plan) (tone, text string) {
	if p.Undone() {
		return "", t(ctx, "nothing left to take back")
	}
	if p.OnTrial() {
		return "info", t(ctx, "on some instances")
	}
	switch p.State {
	case record.Drafted:
		return "", t(ctx, "draft")
	case record.Waiting:
		return "warn", t(ctx, "waits for approval")
	case record.Scheduled:
		return "info", t(ctx, "scheduled")
	case record.Running:
		return "good", t(ctx, "in force")
	case record.Done:
		return "", t(ctx, "done, and stays")
	case record.Ended:
		return "", t(ctx, "ended")
	case record.RolledBack:
		return "bad", t(ctx, "rolled back by its guard")
	case record.Breached:
		return "bad", t(ctx, "past its guard's bounds, and not rolled back")
	case record.Cancelled:
		return "", t(ctx, "cancelled")
	case record.Rejected:
		return "bad", t(ctx, "rejected")
	case record.Missed:
		return "bad", t(ctx, "missed")
	}
	return "bad", t(ctx, "failed")
}

// planDeed words what an audit entry says of a plan, or gives "" for any other.
func planDeed(ctx context.Context, e record.AuditEntry) string {
	switch e.Action {
	case record.SavePlan:
		return t(ctx, "edited the plan %s", e.Subject)
	case record.SubmitPlan:
		return t(ctx, "submitted the plan %s", e.Subject)
	case record.AskApproval:
		return t(ctx, "asked for approval of %s", e.Subject)
	case record.ApprovePlan:
		return t(ctx, "approved %s", e.Subject)
	case record.RejectPlan:
		return t(ctx, "rejected %s", e.Subject)
	case record.CancelPlan:
		return t(ctx, "cancelled %s", e.Subject)
	case record.StartPlan:
		return t(ctx, "started the plan %s", e.Subject)
	case record.EndPlan:
		return t(ctx, "ended %s", e.Subject)
	case record.GuardRollback:
		return t(ctx, "rolled back %s", e.Subject)
	case record.KeepPlan:
		return t(ctx, "kept %s for good", e.Subject)
	case record.ExtendPlan:
		return t(ctx, "extended %s", e.Subject)
	case record.HoldPlan:
		return t(ctx, "held %s for a decision", e.Subject)
	case record.GuardBreach:
		return t(ctx, "could not roll back %s", e.Subject)
	case record.PassGuard:
		return t(ctx, "stopped guarding %s", e.Subject)
	case record.FailPlan:
		return t(ctx, "could not carry out %s", e.Subject)
	case record.Override:
		return t(ctx, "went without approval")
	case record.ApprovalOn:
		return t(ctx, "required approval of each change")
	case record.ApprovalOff:
		return t(ctx, "stopped requiring approval")
	}
	return ""
}

func percentOf(share float64) string { return number(math.Round(share*1e6) / 1e4) }

func guardText(ctx context.Context, g record.Guard) string {
	var bounds []string
	if g.MaxRefused != nil {
		bounds = append(bounds, t(ctx, "over %s%% refused", percentOf(*g.MaxRefused)))
	}
	if g.MaxErrors != nil {
		bounds = append(bounds, t(ctx, "over %s%% errors", percentOf(*g.MaxErrors)))
	}
	return t(ctx, "Rolls back within %s at: %s", g.Within, strings.Join(bounds, ", "))
}

// timeUntil is rough, as the exact time stands beside it.
func timeUntil(at time.Time) string {
	const day = 24 * time.Hour
	switch left := max(time.Until(at), 0); {
	case left > 2*day:
		return itoa(int(left.Round(day)/day)) + "d"
	case left > 2*time.Minute:
		return rules.Duration(left.Round(time.Minute)).String()
	default:
		return rules.Duration(left.Round(time.Second)).String()
	}
}

// planNews is what someone who works on an app should know of a plan, or "".
func planNews(ctx context.Context, p record.Plan) (tone, text string) {
	tone, text = planState(ctx, p)
	switch {
	case p.Undone():
		return tone, text
	case len(p.Awaited) > 0:
		return "warn", t(ctx, "its guard waits for late counts")
	case p.State == record.Running && !p.GuardUntil.IsZero():
		return "info", t(ctx, "under guard for %s", timeUntil(p.GuardUntil))
	case p.Unproven():
		return "bad", t(ctx, "its guard could not judge it")
	case p.OnTrial():
		return "warn", t(ctx, "waits to be sent to all or taken back")
	case p.State == record.Running:
		return "warn", t(ctx, "ends in %s", timeUntil(p.Ends))
	case p.State == record.Scheduled:
		return tone, t(ctx, "starts in %s", timeUntil(p.Start))
	case p.State == record.Waiting || tone == "bad" && p.State != record.Rejected && time.Since(p.Closed) < 15*time.Minute:
		return tone, text
	}
	return "", ""
}

func withNews(ctx context.Context, plans []record.Plan) []record.Plan {
	return slices.DeleteFunc(slices.Clone(plans), func(p record.Plan) bool {
		_, news := planNews(ctx, p)
		return news == ""
	})
}

func amendmentText(ctx context.Context, a rules.Amendment) string {
	var parts []string
	switch {
	case a.Remove:
		return t(ctx, "removed")
	case a.Add != "":
		return t(ctx, "added")
	case a.Before != "" || a.Last:
		parts = append(parts, t(ctx, "moved"))
	}
	for _, field := range slices.Sorted(maps.Keys(a.Set)) {
		var value any
		_ = json.Unmarshal(a.Set[field], &value) // it was read as JSON before
		parts = append(parts, field+" = "+valueText(ctx, value))
	}
	return some(ctx, parts)
}

// headingValues fills the form of a plan's heading.
func headingValues(h record.Heading) url.Values {
	values := url.Values{"name": {h.Name}, "reason": {strings.Join(strings.Fields(h.Reason), " ")}}
	for name, at := range map[string]time.Time{"start": h.Start, "end": h.End} {
		if !at.IsZero() {
			values.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	if h.ExpiresIn != nil {
		values.Set("expiresIn", h.ExpiresIn.String())
	}
	if c := h.Canary; c != nil {
		values.Set("canary", c.String())
		if c.ThenAll {
			values.Set("canary.thenAll", "yes")
		}
	}
	if g := h.Guard; g != nil {
		values.Set("guard.within", g.Within.String())
		for name, bound := range map[string]*float64{"guard.maxRefused": g.MaxRefused, "guard.maxErrors": g.MaxErrors} {
			if bound != nil {
				values.Set(name, percentOf(*bound))
			}
		}
	}
	return values
}

var termFields = []string{"expiresIn", "guard.within", "guard.maxRefused", "guard.maxErrors", "canary", "canary.thenAll"}

var headingFieldNames = append([]string{"name", "reason", "start", "end"}, termFields...)

// ShowsHeading reports whether a form came back as it was filled from h. It shows less than a heading can hold.
func ShowsHeading(sent url.Values, h record.Heading) bool {
	shown := headingValues(h)
	return !slices.ContainsFunc(headingFieldNames, func(name string) bool { return sent.Get(name) != shown.Get(name) })
}

func (f Form) hasTerms() bool {
	return slices.ContainsFunc(termFields, func(name string) bool { return f.Get(name) != "" })
}
