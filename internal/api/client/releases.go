package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Rules returns one release's rules, or the live ones for version 0.
func (c *Client) Rules(ctx context.Context, app string, version int64) (record.Rules, error) {
	answer, err := get(ctx, c, api.GetRules, api.RulesParams{App: app, Version: given(version)})
	if err != nil {
		return record.Rules{}, err
	}
	// Strictly, or a field that only a newer console knows would be dropped unseen.
	set, err := answer.Rules.Parse()
	if err != nil {
		return record.Rules{}, fmt.Errorf("this sluice cannot read the console's rules, and may be older than it: %w", err)
	}
	return record.Rules{Version: answer.Version, Set: set, Identities: answer.Identities}, nil
}

// Apply makes set the app's rules, creating the app if need be. With merge, rules that set lacks are kept.
func (c *Client) Apply(ctx context.Context, app string, set *rules.Set, merge bool, how api.Apply, e api.Edit) (api.Outcome, error) {
	if e.Base == nil && !how.FromFile || merge {
		live, err := c.liveOrNone(ctx, app)
		if err != nil {
			return api.Outcome{}, err
		}
		e.Base = &live.Version
		if merge {
			set = live.Set.Overlay(set)
		}
	}
	return publish(ctx, c, api.PutRules, api.OfApp{App: app}, api.RulesEdit{Edit: e, Apply: how, Rules: api.RuleFileOf(set)})
}

// Import lays a file's rules over the app's, name by name, creating the app if need be.
func (c *Client) Import(ctx context.Context, app string, file api.Import, e api.Edit) (api.Outcome, error) {
	if e.Base == nil {
		live, err := c.liveOrNone(ctx, app)
		if err != nil {
			return api.Outcome{}, err
		}
		e.Base = &live.Version
	}
	return publish(ctx, c, api.ImportRules, api.OfApp{App: app}, api.ImportEdit{Edit: e, Import: file})
}

// liveOrNone gives version 0 for an app that does not exist.
func (c *Client) liveOrNone(ctx context.Context, app string) (record.Rules, error) {
	live, err := c.Rules(ctx, app, 0)
	if RefusedWith(err, http.StatusNotFound) {
		return record.Rules{}, nil
	}
	return live, err
}

// Rollback restores the rules of a release, or one rule of it, as a new release.
func (c *Client) Rollback(ctx context.Context, app string, to int64, rule string, e api.Edit) (api.Outcome, error) {
	return publish(ctx, c, api.RollBack, api.OfApp{App: app}, api.RollbackEdit{Edit: e, To: to, Rule: rule})
}

// publish makes a call that changes rules. If others have changed them too, its error says who and why.
func publish[P, R any](ctx context.Context, c *Client, call api.Call[P, R, api.Outcome], params P, request R) (api.Outcome, error) {
	outcome, err := ask(ctx, c, call, params, request)
	refusal, refused := errors.AsType[*api.Error](err)
	if !refused || refusal.Conflict == nil {
		return outcome, err
	}
	err = fmt.Errorf("%w\n%snothing was published", err, AuditText(refusal.By))
	if refusal.OutsideFile {
		err = fmt.Errorf("%w. Put these changes into the file, or undo them with --overwrite", err)
	}
	return outcome, err
}

// Diff lists what differs between two releases. For to, 0 is the live one.
func (c *Client) Diff(ctx context.Context, app string, from, to int64) ([]rules.Change, error) {
	answer, err := get(ctx, c, api.GetDiff, api.DiffParams{App: app, From: from, To: given(to)})
	return answer.Changes, err
}

// History returns the newest releases, up to limit; with a rule, only those that changed it.
func (c *Client) History(ctx context.Context, app, rule string, limit int) ([]record.Release, error) {
	all := []record.Release{}
	for before := int64(0); len(all) < limit; before = all[len(all)-1].Version {
		paging := api.Paging{Before: before, Limit: int64(limit - len(all))}
		page, err := get(ctx, c, api.ListReleases, api.ReleasesParams{App: app, Rule: rule, Paging: paging})
		if err != nil || len(page.Releases) == 0 {
			return all, err
		}
		all = append(all, page.Releases...)
	}
	return all, nil
}

// Audit returns the newest entries that match, up to f.Limit.
func (c *Client) Audit(ctx context.Context, f record.AuditFilter) ([]record.AuditEntry, error) {
	all := []record.AuditEntry{}
	for len(all) < f.Limit {
		paging := api.Paging{Before: f.Before, Limit: int64(f.Limit - len(all))}
		page, err := get(ctx, c, api.GetAudit, api.AuditParams{AuditSearch: api.AuditSearchOf(f), Paging: paging})
		all = append(all, page.Entries...)
		f.Before = page.Next
		if err != nil || page.Next == 0 {
			return all, err
		}
	}
	return all, nil
}

// Status is an app's live release, which is zero before the first, and its instances.
type Status struct {
	Release   record.Release    `json:"release,omitzero"`
	Instances []record.Instance `json:"instances"`

	RedisMismatch string `json:"redisMismatch,omitempty"`
}

// Status says how an app stands now.
func (c *Client) Status(ctx context.Context, app string) (Status, error) {
	releases, err := c.History(ctx, app, "", 1)
	if err != nil {
		return Status{}, err
	}
	answer, err := get(ctx, c, api.ListInstances, api.OfApp{App: app})
	status := Status{Instances: answer.Instances, RedisMismatch: answer.RedisMismatch}
	if len(releases) > 0 {
		status.Release = releases[0]
	}
	return status, err
}
