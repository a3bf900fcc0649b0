package client

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// Sentinel says how an app that is bound to Sentinel stands.
func (c *Client) Sentinel(ctx context.Context, app string) (record.SentinelStatus, error) {
	return get(ctx, c, api.GetSentinel, api.OfApp{App: app})
}

// Bind stores what change makes of the app's binding to Sentinel, or of none, creating the app if need be.
func (c *Client) Bind(ctx context.Context, app string, change func(*record.Binding), a api.Adoption, e api.Edit) (api.Outcome, error) {
	status, err := c.Sentinel(ctx, app)
	if RefusedWith(err, http.StatusNotFound) {
		status.DataIDs = map[sentinel.Type]string{}
	} else if err != nil {
		return api.Outcome{}, err
	}
	change(&status.Binding)
	return publish(ctx, c, api.BindSentinel, api.OfApp{App: app}, api.BindEdit{Edit: e, Adoption: a, Binding: status.Binding})
}

// Unbind stops publishing the app's rules for Sentinel.
func (c *Client) Unbind(ctx context.Context, app, reason string) error {
	return do(ctx, c, api.UnbindSentinel, api.OfApp{App: app}, api.Reason{Reason: reason})
}

// AdoptDrift takes an outside edit into the app's rules.
func (c *Client) AdoptDrift(ctx context.Context, app, id string, a api.Adoption, e api.Edit) (api.Outcome, error) {
	return publish(ctx, c, api.AdoptDrift, api.OfDrift{App: app, ID: id}, api.AdoptEdit{Edit: e, Adoption: a})
}

// OverwriteDrift has the live release published over an outside edit.
func (c *Client) OverwriteDrift(ctx context.Context, app, id, reason string) error {
	return do(ctx, c, api.OverwriteDrift, api.OfDrift{App: app, ID: id}, api.Reason{Reason: reason})
}

// Resources lists what the app's instances have reported.
func (c *Client) Resources(ctx context.Context, app string) ([]record.Resource, error) {
	answer, err := get(ctx, c, api.ListResources, api.OfApp{App: app})
	return answer.Resources, err
}

// ResourcesText lists resources.
func ResourcesText(resources []record.Resource) string {
	return table("RESOURCE RULES PASS/S BLOCK/S", resources, func(r record.Resource) []any { return []any{r.Name, r.Rules, r.Rate.Pass, r.Rate.Block} })
}

// SentinelText gives a binding, what Sentinel makes of the rules, and the diff of each outside edit.
func SentinelText(s record.SentinelStatus) string {
	var text strings.Builder
	text.WriteString(table("TYPE GROUP DATA-ID", slices.Sorted(maps.Keys(s.DataIDs)), func(typ sentinel.Type) []any {
		return []any{typ, s.Group, s.DataIDs[typ]}
	}))
	if s.TokenServer != "" {
		fmt.Fprintf(&text, "token server: %s\n", line(s.TokenServer))
	}
	for _, p := range s.LeftOut {
		fmt.Fprintf(&text, "left out: %s\n", line(p.String()))
	}
	for _, p := range s.Notes {
		fmt.Fprintf(&text, "note: %s\n", line(p.String()))
	}
	for _, d := range s.Drift {
		fmt.Fprintf(&text, "\ndrift %s: %s was edited in Nacos at %s, from version %d\n%s", d.ID, d.DataID, cell(d.Since), d.Base, ChangesText(d.Changes))
		for _, p := range d.Problems {
			fmt.Fprintf(&text, "cannot be read: %s\n", line(p.String()))
		}
		for _, f := range d.Findings {
			fmt.Fprintln(&text, line(f.String()))
		}
	}
	return text.String()
}
