package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

// Plans lists the open plans of an app, or of all for "", and up to closed of the others.
func (c *Client) Plans(ctx context.Context, app string, closed int) ([]record.Plan, error) {
	answer, err := get(ctx, c, api.ListPlans, api.PlansParams{App: app, Closed: new(int64(closed))})
	return answer.Plans, err
}

// Plan returns one plan, with its diffs.
func (c *Client) Plan(ctx context.Context, id int64) (record.Plan, error) {
	return get(ctx, c, api.GetPlan, api.ByID{ID: id})
}

// SavePlan makes d the open plan of its name, and may submit it. With overwrite, it undoes what others did to that plan.
func (c *Client) SavePlan(ctx context.Context, d record.Draft, submit, overwrite bool) (record.Plan, error) {
	draft := api.PlanDraft{Draft: d, Start: api.TimeOf(d.Start), End: api.TimeOf(d.End), Submit: submit, Overwrite: overwrite}
	return ask(ctx, c, api.SavePlan, none, draft)
}

// Decide applies a verb, such as approve or end, to a plan.
func (c *Client) Decide(ctx context.Context, id int64, verb string, d record.Decision) (record.Plan, error) {
	call, known := api.DecidePlan[verb]
	if !known {
		return record.Plan{}, fmt.Errorf("the API has no call to %s a plan", verb)
	}
	return ask(ctx, c, call, api.ByID{ID: id}, api.Decision{Decision: d, Until: api.TimeOf(d.Until)})
}

// SetApproval says whether an app needs a second person for each change.
func (c *Client) SetApproval(ctx context.Context, app string, needed bool, reason string, override bool) (record.ApprovalSetting, error) {
	return ask(ctx, c, api.SetApproval, api.OfApp{App: app}, api.ApprovalEdit{Needed: &needed, Reason: reason, Override: override})
}

// Shadow puts all of an app's limits in shadow for a time.
func (c *Client) Shadow(ctx context.Context, app string, e api.Edit) (api.Outcome, error) {
	return publish(ctx, c, api.ShadowLimits, api.OfApp{App: app}, e)
}

// AwaitPlan waits up to patience for a plan's approval, and then for all of its guard's time.
func (c *Client) AwaitPlan(ctx context.Context, id int64, patience time.Duration) (record.Plan, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		p, err := c.Plan(ctx, id)
		if err != nil || p.GuardUntil.IsZero() && (!p.Waits() || time.Now().After(deadline)) {
			return p, err
		}
	}
}

// PlansText lists plans.
func PlansText(plans []record.Plan) string {
	return table("ID NAME STATE APPS START END AUTHOR REASON", plans, func(p record.Plan) []any {
		var apps []string
		for _, step := range p.Steps {
			apps = append(apps, step.App)
		}
		return []any{p.ID, p.Name, stateText(p), strings.Join(apps, ","), timeCell(cmp.Or(p.Started, p.Start)), endText(p), p.Author(), p.Reason}
	})
}

func stateText(p record.Plan) string {
	if p.Undone() {
		return string(p.State) + " (nothing to take back)"
	}
	if p.OnTrial() {
		return string(p.State) + " (canary)"
	}
	return string(p.State)
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return cell(t)
}

func endText(p record.Plan) string {
	switch {
	case p.State.TakenBack():
		return cell(p.Closed)
	case !p.State.Open() || !p.ChangesRules():
		return ""
	case p.Ends.IsZero() && p.ExpiresIn != nil:
		return "after " + p.ExpiresIn.String()
	}
	return timeCell(cmp.Or(p.Ends, p.End))
}

// StandingText says in a line what will happen to a plan next, or what has.
func StandingText(p record.Plan) string {
	parts := []string{fmt.Sprintf("plan %s: %s", p.Label(), stateText(p))}
	add := func(what, value string) {
		if value != "" {
			parts = append(parts, what+value)
		}
	}
	if p.Waits() {
		parts[0] += fmt.Sprintf(" for a second person to run `sluice plans approve %d --revision %d`", p.ID, p.Revision)
	}
	if p.State.Unstarted() {
		add("start ", timeCell(p.Start))
	}
	add("", canaryText(p))
	add("guarded until ", timeCell(p.GuardUntil))
	add("waits for the counts of ", strings.Join(p.Awaited, ", "))
	add("new end ", timeCell(p.Until))
	add("end ", endText(p))
	if p.Waits() && p.HeldFor != "" {
		add("", record.Say(record.SubmitterIsGone, p.HeldFor).English())
	}
	if p.OnTrial() {
		add("", p.Verdict.English())
	}
	add("", p.Note)
	return line(strings.Join(parts, "; "))
}

// PlanText shows all that an approver must know of a plan.
func PlanText(p record.Plan) string {
	lines := []string{StandingText(p), line(fmt.Sprintf("revision %d, by %s: %s", p.Revision, strings.Join(p.Authors, ", "), p.Reason))}
	if g := p.Guard; g != nil {
		for i, bound := range []*float64{g.MaxRefused, g.MaxErrors} {
			if bound != nil {
				lines = append(lines, fmt.Sprintf("rolls back within %s at over %.4g%% %s", g.Within, 100**bound, []string{"refused", "errors"}[i]))
			}
		}
	}
	if p.Tiers != nil {
		lines = append(lines, tierRequestLines(p.Tiers)...)
	}
	switch {
	case p.Action == record.ApprovalOff:
		lines = append(lines, "lifts the need for approval")
	case p.Action == record.CanaryToAll:
		lines = append(lines, fmt.Sprintf("asks to send the canary of plan %d to all", p.Target))
	case p.Target != 0:
		lines = append(lines, fmt.Sprintf("asks to %s %d", strings.ReplaceAll(string(p.Action), "-", " "), p.Target))
	}
	for _, step := range p.Steps {
		switch {
		case step.Overridden:
			lines = append(lines, step.App+", overridden by "+line(step.ApprovedBy))
		case step.ApprovedBy != "":
			lines = append(lines, step.App+", approved by "+line(step.ApprovedBy))
		default:
			lines = append(lines, step.App)
		}
		for _, c := range step.Diff {
			lines = append(lines, "  "+changeText(c))
		}
		lines = append(lines, rolloutLines(p, step)...)
		for _, problem := range step.Problems {
			lines = append(lines, "  cannot start: "+line(problem.String()))
		}
		for _, spot := range step.Left {
			lines = append(lines, "  left as edited meanwhile: "+line(strings.TrimSpace(spot.Rule+" "+spot.Field)))
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// ApprovalText says how an app's approval setting stands.
func ApprovalText(a record.ApprovalSetting) string {
	switch {
	case a.Waits():
		return StandingText(*a.Plan) + "\n"
	case a.Needed:
		return "each change needs approval\n"
	}
	return "changes need no approval\n"
}
