package web

import (
	"net/http"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// submit publishes or previews an edit that has its app and its change, on the terms of a request.
func (s *Server) submit(r *http.Request, actor record.Actor, body api.Edit, edit control.Edit) (api.Outcome, error) {
	if body.Base != nil && *body.Base < 0 {
		return api.Outcome{}, fault.Field("baseVersion", "a version is not negative")
	}
	edit.Base = orElse(body.Base, control.Live)
	edit.Reason, edit.Terms, edit.Override, edit.Shown = body.Reason, body.Terms, body.Override, body.Digest
	carryOut := s.Control.Publish
	if body.DryRun {
		carryOut = s.Control.Preview
	}
	outcome, err := carryOut(r.Context(), actor, edit)
	return api.Outcome{Outcome: outcome}, err
}

func (s *Server) getRules(r *http.Request, actor record.Actor, p api.RulesParams, _ api.None) (api.Rules, error) {
	release, err := s.Control.Rules(r.Context(), actor, p.App, orElse(p.Version, control.Live))
	file := api.RuleSet{RuleFile: api.RuleFileOf(release.Set)}
	return api.Rules{Version: release.Version, Rules: file, Identities: release.Identities}, err
}

func (s *Server) putRules(r *http.Request, actor record.Actor, p api.OfApp, body api.RulesEdit) (api.Outcome, error) {
	// Either default would let a slip replace the rules unseen.
	if body.Base == nil && !body.FromFile {
		return api.Outcome{}, fault.Field("baseVersion", "give the version that these rules are based on, or 0 for a new app")
	}
	set, err := wholeSet(body.Rules)
	if err != nil {
		return api.Outcome{}, err
	}
	return s.submit(r, actor, body.Edit, control.Edit{
		App: p.App, Change: control.ReplaceAll(set),
		KeepTemporary: body.KeepTemporary, Apply: control.Apply{FromFile: body.FromFile, Overwrite: body.Overwrite},
	})
}

// wholeSet reads the rules of a request that needs them.
func wholeSet(file api.RuleFile) (*rules.Set, error) {
	if !file.Given() {
		return nil, fault.Field("rules", "give the whole rule set, or {} for none")
	}
	return file.Parse()
}

func (s *Server) rollBack(r *http.Request, actor record.Actor, p api.OfApp, body api.RollbackEdit) (api.Outcome, error) {
	return s.submit(r, actor, body.Edit, control.Edit{App: p.App, Change: control.RollBack(body.To, body.Rule)})
}

func (s *Server) treatKey(r *http.Request, actor record.Actor, p api.OfApp, body api.KeyEdit) (api.Outcome, error) {
	edit := control.Edit{App: p.App}
	switch {
	case body.Unblock && !body.Block && body.Threshold == nil:
		edit.Change = control.UnblockKey(body.Rule, body.KeyID)
	case body.Unblock || body.Block == (body.Threshold != nil):
		return api.Outcome{}, fault.Field("threshold", "give the key either a threshold or a block")
	case body.Block:
		edit.Change = control.BlockKey(body.Rule, body.KeyID)
	case body.Missing:
		return api.Outcome{}, fault.Field("missing", "requests that lack the key can be blocked by address, but have no threshold of their own")
	default:
		edit.Change = control.SetKeyThreshold(body.Rule, body.Key, *body.Threshold)
	}
	return s.submit(r, actor, body.Edit, edit)
}

// usualShadow is how long all limits stay in shadow unless someone says otherwise.
const usualShadow = rules.Duration(30 * time.Minute)

func (s *Server) shadowLimits(r *http.Request, actor record.Actor, p api.OfApp, body api.Edit) (api.Outcome, error) {
	if body.ExpiresIn == nil {
		body.ExpiresIn = new(usualShadow)
	}
	return s.submit(r, actor, body, control.Edit{App: p.App, Change: control.ShadowLimits()})
}

func (s *Server) listReleases(r *http.Request, actor record.Actor, p api.ReleasesParams, _ api.None) (api.ReleaseList, error) {
	releases, err := s.Insight.History(r.Context(), actor, p.App, p.Rule, p.Before, int(p.Limit))
	return api.ReleaseList{Releases: releases}, err
}

func (s *Server) getDiff(r *http.Request, actor record.Actor, p api.DiffParams, _ api.None) (api.Diff, error) {
	changes, err := s.Insight.Diff(r.Context(), actor, p.App, p.From, orElse(p.To, control.Live))
	return api.Diff{Changes: changes}, err
}

// maxAuditChanges bounds an entry; the diff of its release has all its changes.
const maxAuditChanges = 1000

func (s *Server) getAudit(r *http.Request, actor record.Actor, p api.AuditParams, _ api.None) (record.AuditPage, error) {
	return s.Insight.Audit(r.Context(), actor, p.Page(maxAuditChanges))
}
