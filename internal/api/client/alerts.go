package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

// Overview says what needs attention now.
func (c *Client) Overview(ctx context.Context) (record.Overview, error) {
	return get(ctx, c, api.GetOverview, none)
}

// Alerts lists the alerts that the token may view.
func (c *Client) Alerts(ctx context.Context) ([]record.Alert, error) {
	answer, err := get(ctx, c, api.ListAlerts, none)
	return answer.Alerts, err
}

// AlertNamed returns the alert of an app or, for "", of all apps. Its ID is 0 if there is none of that name.
func (c *Client) AlertNamed(ctx context.Context, app, name string) (record.Alert, error) {
	alerts, err := c.Alerts(ctx)
	if i := slices.IndexFunc(alerts, func(a record.Alert) bool { return a.App == app && a.Name == strings.TrimSpace(name) }); i >= 0 {
		return alerts[i], nil
	}
	return record.Alert{App: app, Name: name}, err
}

// SaveAlert adds a or, if it has an ID, replaces that alert, which must still have a's revision.
func (c *Client) SaveAlert(ctx context.Context, a record.Alert) error {
	a.Silence, a.Problem = nil, nil
	if a.ID == 0 {
		return do(ctx, c, api.AddAlert, none, a)
	}
	return do(ctx, c, api.ChangeAlert, api.ByID{ID: a.ID}, a)
}

// existingAlert finds an alert that must exist.
func (c *Client) existingAlert(ctx context.Context, app, name string) (api.ByID, error) {
	a, err := c.AlertNamed(ctx, app, name)
	if a.ID == 0 {
		return api.ByID{}, cmp.Or(err, fmt.Errorf("there is no alert %q for %s", name, cmp.Or(app, "all apps")))
	}
	return api.ByID{ID: a.ID}, nil
}

// DeleteAlert deletes an alert.
func (c *Client) DeleteAlert(ctx context.Context, app, name string) error {
	alert, err := c.existingAlert(ctx, app, name)
	if err != nil {
		return err
	}
	return do(ctx, c, api.DeleteAlert, alert, none)
}

// SilenceAlert silences an alert, and says until when.
func (c *Client) SilenceAlert(ctx context.Context, app, name string, request record.SilenceRequest) (string, error) {
	alert, err := c.existingAlert(ctx, app, name)
	if err != nil {
		return "", err
	}
	silence, err := ask(ctx, c, api.SilenceAlert, alert, request)
	return "silenced until " + cell(silence.Until), err
}

// UnsilenceAlert ends an alert's silence.
func (c *Client) UnsilenceAlert(ctx context.Context, app, name string) error {
	alert, err := c.existingAlert(ctx, app, name)
	if err != nil {
		return err
	}
	return do(ctx, c, api.UnsilenceAlert, alert, none)
}

// Channels lists where alerts can go.
func (c *Client) Channels(ctx context.Context) ([]record.Channel, error) {
	answer, err := get(ctx, c, api.ListChannels, none)
	return answer.Channels, err
}

// SetChannel changes a channel, or adds it if there is none of that name.
func (c *Client) SetChannel(ctx context.Context, edit record.ChannelEdit) error {
	err := do(ctx, c, api.ChangeChannel, api.ByName{Name: edit.Name}, edit)
	if !RefusedWith(err, http.StatusNotFound) {
		return err
	}
	return do(ctx, c, api.AddChannel, none, edit)
}

// TestChannel sends a test message.
func (c *Client) TestChannel(ctx context.Context, name string) error {
	return do(ctx, c, api.TestChannel, api.ByName{Name: name}, none)
}

// DeleteChannel deletes a channel.
func (c *Client) DeleteChannel(ctx context.Context, name string) error {
	return do(ctx, c, api.DeleteChannel, api.ByName{Name: name}, none)
}

// OverviewText gives the totals, and a row to each thing that needs attention.
func OverviewText(o record.Overview) string {
	var rows [][]any
	for _, i := range o.Firing {
		rows = append(rows, []any{"firing", i.App, i.Alert, incidentText(i)})
	}
	for _, c := range o.FailingChannels {
		rows = append(rows, []any{"channel-failing", "", c.Name, c.Error})
	}
	for _, t := range o.Troubles {
		rows = append(rows, []any{t.Condition, t.App, t.Subject, t.Detail})
	}
	for _, app := range o.NeverServed {
		rows = append(rows, []any{"never-served", app, app, "no instance has ever connected"})
	}
	for _, f := range o.Failing {
		rows = append(rows, []any{"failing", f.App, f.Resource, fmt.Sprintf("%d of %d calls in 30s", f.Errors, f.Calls)})
	}
	for _, r := range o.Refusing {
		rows = append(rows, []any{"refusing", r.App, r.Rule + r.Resource, fmt.Sprintf("%.1f/s", r.PerSecond)})
	}
	totals := fmt.Sprintf("apps: %d, instances: %d, pass: %.1f/s, block: %.1f/s\n", o.Apps, o.Instances, o.Rate.Pass, o.Rate.Block)
	if len(rows) == 0 {
		return totals + "nothing needs attention\n"
	}
	return totals + table("WHAT APP NAME DETAIL", rows, func(row []any) []any { return row })
}

func incidentText(i record.Incident) string {
	text := strings.TrimSpace(fmt.Sprintf("%s %.6g %s", i.Condition, i.Value, cmp.Or(i.Subject, i.Detail)))
	if !i.SilencedUntil.IsZero() {
		text += "; silenced until " + cell(i.SilencedUntil)
	}
	if c := i.Change; c != nil {
		text += fmt.Sprintf("; latest change v%d by %s: %s", c.Version, c.Actor, c.Reason)
	}
	return text
}

// AlertsText gives a row to each alert.
func AlertsText(alerts []record.Alert) string {
	return table("NAME APP CONDITION ONLY FOR CHANNELS ENABLED NOTE", alerts, func(a record.Alert) []any {
		condition := string(a.Condition)
		if a.Condition.CountsTraffic() {
			condition += fmt.Sprintf(" > %s in %s", strconv.FormatFloat(a.Threshold, 'f', -1, 64), a.Window)
		}
		note := ""
		if a.Problem != nil {
			note = a.Problem.Message
		} else if a.Silence != nil {
			note = "silenced until " + cell(a.Silence.Until)
		}
		return []any{a.Name, cmp.Or(a.App, "(all)"), condition, a.Rule + a.Resource, a.For, strings.Join(a.Channels, ","), !a.Disabled, note}
	})
}

// ChannelsText gives a row to each channel.
func ChannelsText(channels []record.Channel) string {
	return table("NAME KIND LANGUAGE SIGNED WAITING ERROR", channels, func(c record.Channel) []any {
		return []any{c.Name, c.Kind, c.Language, c.Signed, c.Waiting, c.Error}
	})
}
