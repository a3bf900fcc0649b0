package client

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Forecast says what set, in place of the live rules, would have refused. Zero times give the last hour.
func (c *Client) Forecast(ctx context.Context, app string, set *rules.Set, from, to time.Time) (record.Forecast, error) {
	period := api.PreviewPeriod{From: given(from), To: given(to)}
	return ask(ctx, c, api.PreviewRules, api.PreviewParams{App: app, PreviewPeriod: period}, api.DraftRules{Rules: api.RuleFileOf(set)})
}

// PlanForecast is Forecast for what a plan would do to an app.
func (c *Client) PlanForecast(ctx context.Context, plan int64, app string, from, to time.Time) (record.Forecast, error) {
	period := api.PreviewPeriod{From: given(from), To: given(to)}
	return get(ctx, c, api.PreviewPlan, api.PlanPreviewParams{ID: plan, App: app, PreviewPeriod: period})
}

// Advice looks for the bend of a resource or, for "", of the busiest. Zero times give the last day.
func (c *Client) Advice(ctx context.Context, app, resource string, from, to time.Time) ([]record.Advice, error) {
	answer, err := get(ctx, c, api.GetAdvice, api.AdviceParams{App: app, Resource: resource, From: given(from), To: given(to)})
	return answer.Advice, err
}

// Lint checks set against what the console knows of an app.
func (c *Client) Lint(ctx context.Context, app string, set *rules.Set) (record.Lint, error) {
	return ask(ctx, c, api.LintRules, api.OfApp{App: app}, api.DraftRules{Rules: api.RuleFileOf(set)})
}

// ForecastText gives each rule's figures, and what qualifies them.
func ForecastText(f record.Forecast) string {
	if len(f.Rules) == 0 {
		return "the change has no say in what is refused\n"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "from %s to %s\n", cell(f.From), cell(f.To))
	if f.Canary != 0 {
		fmt.Fprintf(&text, "this takes all instances to run the stable rules; what was refused at the time includes the canary of plan #%d\n", f.Canary)
	}
	for _, r := range f.Rules {
		if r.Certainty == record.Unknown {
			fmt.Fprintf(&text, "%s: cannot know\n", line(r.Rule))
		} else {
			floor := ""
			if r.AtLeast {
				floor = "at least "
			}
			fmt.Fprintf(&text, "%s: would have refused %s%d of %d requests (%s%%, %s); at the time it refused %d\n",
				line(r.Rule), floor, r.Refused, r.Requests, decimal(100*float64(r.Refused)/float64(max(r.Requests, 1))), r.Certainty, r.RefusedThen)
		}
		text.WriteString(notesText(r.Notes))
		if r.TryInShadow {
			text.WriteString("  To be sure, publish it with mode: shadow first; as a second rule, if it replaces one in force.\n")
		}
	}
	if f.More > 0 {
		fmt.Fprintf(&text, "%d more changed rules are not previewed\n", f.More)
	}
	return text.String()
}

func notesText(notes rules.Problems) (text string) {
	for _, note := range notes {
		text += "  " + line(note.Message) + "\n"
	}
	return text
}

// AdviceText gives each resource's conclusion, proposal and evidence.
func AdviceText(all []record.Advice) string {
	if len(all) == 0 {
		return "no traffic was recorded in this period\n"
	}
	parts := make([]string, len(all))
	for i, a := range all {
		parts[i] = line(a.Resource) + "\n" + notesText(a.Notes)
		if p := a.Proposal; p != nil {
			where := "a new limit"
			if p.Rule != "" {
				where = line(p.Rule)
			}
			parts[i] += fmt.Sprintf("  Proposed: %v requests a second, 80%% of the bend. For %s, that is threshold: %v\n", p.PerSecond, where, p.Threshold)
		}
		if a.Adaptive != nil {
			parts[i] += fmt.Sprintf("  Nothing caps its total. Proposed: a limit with algorithm: adaptive and fairBy: %s\n",
				line("["+rules.JoinKeys(a.Adaptive.FairBy)+"]"))
		}
		if a.Sampled {
			parts[i] += "  The figures are of a sample of the period, taken evenly from the lowest load to the highest.\n"
		}
		if len(a.Bands) > 0 {
			parts[i] += table("LOAD/S SEEN P50-MS P99-MS ERRORS-%", a.Bands, func(b record.Band) []any { return []any{b.Load, a.Span(b), b.P50, b.P99, b.ErrorPct} })
		}
	}
	return strings.Join(parts, "\n")
}

// FunnelsText sets each limit, as the fleet's total, against the one behind it.
func FunnelsText(all []record.Funnel) string {
	if len(all) == 0 {
		return ""
	}
	return table("LIMIT FLEET/S BEHIND FLEET/S", all, func(f record.Funnel) []any {
		front := make([]string, len(f.Front))
		for i, s := range f.Front {
			front[i] = stageText(s)
		}
		row := []any{strings.Join(front, " + "), decimal(f.PerSecond), "", ""}
		if len(front) == 0 {
			row[0], row[1] = "none on "+strings.Join(f.Routes, ", "), ""
		}
		if len(f.Adaptive) > 0 {
			row[0] = fmt.Sprintf("%s; adaptive, at no fixed rate: %s", row[0], strings.Join(f.Adaptive, ", "))
		}
		if f.Behind != nil {
			row[2], row[3] = f.Behind.App+"/"+stageText(*f.Behind), decimal(f.Behind.PerSecond)
		}
		return row
	})
}

func stageText(s record.Stage) string {
	if s.Cluster {
		return s.Rule + " (cluster)"
	}
	return fmt.Sprintf("%s (%s each, %d live)", s.Rule, decimal(s.Each()), s.Instances)
}
