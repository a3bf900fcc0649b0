package client

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Promote carries another app's rules into app.
func (c *Client) Promote(ctx context.Context, app string, e api.PromoteEdit) (api.Outcome, error) {
	return publish(ctx, c, api.PromoteRules, api.OfApp{App: app}, e)
}

// Canary is a choice of instances, typed as zone=a, 10% or 1.
type Canary record.Canary

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Canary) UnmarshalText(text []byte) error {
	parsed, ok := record.ParseCanary(string(text))
	if !ok {
		return fmt.Errorf("%q chooses no instances: write labels such as zone=a, a share such as 10%%, or a number", text)
	}
	*c = Canary(parsed)
	return nil
}

// readCanary takes a plan file's canary as the command line has it, or as the API does.
func readCanary(n *tree.Node, c *record.Canary) error {
	if n.Kind == tree.Scalar {
		return (*Canary)(c).UnmarshalText([]byte(n.Text))
	}
	return fields{
		"labels": func(n *tree.Node) error { return readLabels(n, &c.Labels) },
		"percent": func(n *tree.Node) error {
			share, ok := record.ParseCanary(strings.TrimRight(n.Text, "%％ ") + "%")
			if !ok {
				return fmt.Errorf("write a percentage, such as 10, not %s", n)
			}
			c.Percent = share.Percent
			return nil
		},
		"instances": func(n *tree.Node) error {
			count, err := n.Int()
			c.Instances = int(count)
			return err
		},
		"thenAll": flag(&c.ThenAll),
	}.read(n)
}

func readLabels(n *tree.Node, labels *wire.Labels) error {
	if n.Kind != tree.Object {
		return fmt.Errorf("expected names with values, such as {zone: a}, not %s", n)
	}
	*labels = wire.Labels{}
	for _, item := range n.Items {
		if _, twice := (*labels)[item.Key]; twice {
			return fmt.Errorf("%s is given twice", tree.Quote(item.Key))
		}
		(*labels)[item.Key] = item.Text
	}
	return labels.Check()
}

// canaryText says where a plan's canary stands, or gives "" if it has none.
func canaryText(p record.Plan) string {
	switch {
	case p.Canary == nil:
		return ""
	case !p.SentToAll.IsZero():
		return "sent to all " + cell(p.SentToAll)
	case p.OnTrial() && p.Canary.ThenAll && !p.GuardUntil.IsZero():
		return "canary " + p.Canary.String() + ", then all"
	case p.OnTrial():
		return fmt.Sprintf("canary %s, until `sluice plans keep %d` sends it to all or `sluice plans end %[2]d` takes it back", p.Canary, p.ID)
	}
	return "canary " + p.Canary.String()
}

// rolloutLines say where a step came from, and how its canary fares.
func rolloutLines(p record.Plan, step record.Step) (lines []string) {
	if step.PromotedFrom != "" {
		lines = append(lines, "  promoted from "+line(step.PromotedFrom))
	}
	for _, warning := range step.Warnings {
		lines = append(lines, "  note: "+line(warning.String()))
	}
	if step.Sides == nil {
		return lines
	}
	if p.OnTrial() && len(step.Sides.Running) == 0 {
		lines = append(lines, "  no connected instance runs the canary")
	} else if p.OnTrial() {
		lines = append(lines, "  the canary runs on "+line(strings.Join(step.Sides.Running, ", ")))
	}
	var rows [][]any
	for _, c := range step.Sides.Rows {
		rows = append(rows, healthCells(c.Resource, "canary", c.Canary), healthCells(c.Resource, "rest", c.Rest))
	}
	sides := table("RESOURCE SIDE REQUESTS REFUSED ERRORS P50_MS P99_MS", rows, func(row []any) []any { return row })
	for row := range strings.Lines(sides) {
		lines = append(lines, "  "+strings.TrimSuffix(row, "\n"))
	}
	return lines
}

func healthCells(resource, side string, h record.Health) []any {
	if resource == "" {
		resource = "(all)"
	}
	percent := func(share float64) string { return decimal(100*share) + "%" }
	if !h.HasOutcomes() {
		return []any{resource, side, h.Requests, percent(h.RefusedShare()), "", "", ""}
	}
	return []any{resource, side, h.Requests, percent(h.RefusedShare()), percent(h.ErrorShare()), decimal(h.P50), decimal(h.P99)}
}

// actionText is a release's action, with the app that it was promoted from.
func actionText(r record.Release) string {
	if r.PromotedFrom == "" {
		return string(r.Action)
	}
	return fmt.Sprintf("%s from %s", r.Action, r.PromotedFrom)
}

// sideNotes are what the status of an instance says of canaries.
func sideNotes(i record.Instance) (notes []string) {
	if i.Canary != 0 {
		notes = append(notes, fmt.Sprintf("runs the canary of plan %d", i.Canary))
	}
	if i.CanaryError != "" {
		notes = append(notes, i.CanaryError)
	}
	if len(i.Labels) > 0 {
		notes = append(notes, i.Labels.String())
	}
	return notes
}
