package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
)

const waitPoll = 200 * time.Millisecond

// Edit holds what every change of rules takes.
type Edit struct {
	Base   *int64 `json:"baseVersion,omitempty"` // the release that its author saw; nil is the live one
	Reason string `json:"reason"`
	DryRun bool   `json:"dryRun"`
	record.Terms
	Override      bool `json:"override,omitempty"`
	KeepTemporary bool `json:"keepTemporary,omitempty"` // for Apply
	FromFile      bool `json:"fromFile,omitempty"`      // for Apply: the set is the app's whole rule file
	Overwrite     bool `json:"overwrite,omitempty"`     // with FromFile: undo what was changed outside it
}

// Outcome is what an edit did or would do.
type Outcome struct {
	record.Outcome
	Findings []convert.Finding `json:"findings,omitempty"` // of an import
}

// Rules returns one release's rules, or the live ones for version 0.
func (c *Client) Rules(ctx context.Context, app string, version int64) (record.Rules, error) {
	answer, err := get[struct {
		Version int64
		Rules   json.RawMessage
	}](ctx, c, appPath(app, "/rules"), query{"version": version})
	if err != nil {
		return record.Rules{}, err
	}
	// Strictly, or a field that only a newer console knows would be dropped unseen.
	set, err := rules.Parse(answer.Rules)
	if err != nil {
		return record.Rules{}, fmt.Errorf("this sluice cannot read the console's rules, and may be older than it: %w", err)
	}
	return record.Rules{Version: answer.Version, Set: set}, nil
}

// Apply makes set the app's rules, creating the app if need be. With merge, rules that set lacks are kept.
func (c *Client) Apply(ctx context.Context, app string, set *rules.Set, merge bool, e Edit) (Outcome, error) {
	if e.Base == nil && !e.FromFile || merge {
		live, err := c.liveOrNone(ctx, app)
		if err != nil {
			return Outcome{}, err
		}
		if e.Base = &live.Version; merge {
			set = live.Set.Overlay(set)
		}
	}
	return c.edit(ctx, http.MethodPut, appPath(app, "/rules"), struct {
		Edit
		Rules *rules.Set `json:"rules"`
	}{e, set})
}

// Import is a file that another product wrote, and how to read it.
type Import struct {
	Type    string `json:"type"` // "" for a Nacos archive
	Content []byte `json:"contentBase64"`
	Desc    string `json:"desc"`
	Literal bool   `json:"literal"`
	Key     string `json:"key"`
	FromApp string `json:"fromApp"`
	DataID  string `json:"dataId,omitempty"` // to read from Nacos, in place of Content
	Group   string `json:"group,omitempty"`
	convert.Spring
}

// Import lays a file's rules over the app's, name by name, creating the app if need be.
func (c *Client) Import(ctx context.Context, app string, file Import, e Edit) (Outcome, error) {
	if e.Base == nil {
		live, err := c.liveOrNone(ctx, app)
		if err != nil {
			return Outcome{}, err
		}
		e.Base = &live.Version
	}
	return c.edit(ctx, http.MethodPost, appPath(app, "/import"), struct {
		Edit
		Import
	}{e, file})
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
func (c *Client) Rollback(ctx context.Context, app string, to int64, rule string, e Edit) (Outcome, error) {
	return c.edit(ctx, http.MethodPost, appPath(app, "/rollback"), struct {
		Edit
		To   int64  `json:"to"`
		Rule string `json:"rule,omitempty"`
	}{e, to, rule})
}

func (c *Client) edit(ctx context.Context, method, path string, body any) (Outcome, error) {
	outcome, err := call[Outcome](ctx, c, method, path, body)
	refusal, refused := errors.AsType[*Error](err)
	switch {
	case refused && refusal.OutsideFile:
		err = fmt.Errorf("%w\n%snothing was published. Put these changes into the file, or undo them with --overwrite", err, AuditText(refusal.By))
	case refused && refusal.Version > 0:
		err = fmt.Errorf("%w\n%snothing was published", err, AuditText(refusal.By))
	}
	return outcome, err
}

// Diff lists what differs between two releases. For to, 0 is the live one.
func (c *Client) Diff(ctx context.Context, app string, from, to int64) ([]rules.Change, error) {
	answer, err := get[struct{ Changes []rules.Change }](ctx, c, appPath(app, "/diff"), query{"from": from, "to": to})
	return answer.Changes, err
}

// History returns the newest releases, up to limit; with a rule, only those that changed it.
func (c *Client) History(ctx context.Context, app, rule string, limit int) ([]record.Release, error) {
	all := []record.Release{}
	for before := int64(0); len(all) < limit; before = all[len(all)-1].Version {
		page, err := get[struct{ Releases []record.Release }](ctx, c, appPath(app, "/releases"),
			query{"rule": rule, "before": before, "limit": int64(limit - len(all))})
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
		page, err := get[record.AuditPage](ctx, c, "/audit", query{
			"app": f.App, "rule": f.Rule, "actor": f.Actor, "from": f.From, "to": f.To, "before": f.Before, "limit": int64(f.Limit - len(all)),
		})
		if all, f.Before = append(all, page.Entries...), page.Next; err != nil || page.Next == 0 {
			return all, err
		}
	}
	return all, nil
}

// Status is an app's live release, which is zero before the first, and its instances.
type Status struct {
	Release   record.Release    `json:"release,omitzero"`
	Instances []record.Instance `json:"instances"`
}

// Status says how an app stands now.
func (c *Client) Status(ctx context.Context, app string) (Status, error) {
	releases, err := c.History(ctx, app, "", 1)
	if err != nil {
		return Status{}, err
	}
	status, err := get[Status](ctx, c, appPath(app, "/instances"), nil)
	if len(releases) > 0 {
		status.Release = releases[0]
	}
	return status, err
}

// Await waits until the release is in Nacos, if there is one, and in force on every instance that has not
// stopped. A lost instance may still be serving the old rules, so it counts too, unless allowLost.
func (c *Client) Await(ctx context.Context, app string, version int64, patience time.Duration, allowLost bool) (record.Delivery, error) {
	for deadline := time.Now().Add(patience); ; {
		releases, err := c.History(ctx, app, "", 1)
		if err != nil {
			return record.Delivery{}, err
		}
		if len(releases) == 0 || releases[0].Version != version {
			return record.Delivery{}, fmt.Errorf("version %d was replaced before it was seen in force everywhere", version)
		}
		d := releases[0].Delivery
		allButLost := (d.Nacos == record.NacosOff || d.Nacos == record.NacosPublished) && d.Applied+d.Lost == d.Instances
		if allButLost && (d.Lost == 0 || allowLost) {
			return d, nil
		}
		if time.Now().After(deadline) {
			err := fmt.Errorf("after %s, version %d is stored but not everywhere: %s", patience, version, DeliveryText(d))
			if allButLost {
				err = fmt.Errorf("%w\na lost instance may still serve the old rules; `sluice status` names it, and --allow-lost goes without it", err)
			}
			return d, err
		}
		time.Sleep(waitPoll)
	}
}
