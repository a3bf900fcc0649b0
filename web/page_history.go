package web

import (
	"net/http"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) historyPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	q := params{Values: r.Form}
	before := q.number("before", 0, 0)
	if q.err != nil {
		return reply{}, q.err
	}
	releases, err := s.Insight.History(r.Context(), actor, app.Name, q.Get("rule"), before, pageSize+1)
	if len(releases) > pageSize {
		return show(ui.History(app, releases[:pageSize], releases[pageSize-1].Version)), err
	}
	return show(ui.History(app, releases, 0)), err
}

func (s *Server) diffPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	q := params{Values: r.Form}
	to := q.number("to", 0, app.Version)
	// A recovered release may have skipped numbers, so the one before is looked up.
	releases, err := s.Insight.History(r.Context(), actor, app.Name, "", to+1, 2)
	if err != nil {
		return reply{}, err
	}
	releases = append(releases, record.Release{}, record.Release{})
	from := q.number("from", 0, releases[1].Version)
	if q.err != nil {
		return reply{}, q.err
	}
	changes, err := s.Insight.Diff(r.Context(), actor, app.Name, from, to)
	return show(ui.Diff(app, from, releases[0], changes)), err
}

func (s *Server) auditPage(r *http.Request, actor record.Actor) (reply, error) {
	apps, err := s.Control.VisibleApps(r.Context(), actor)
	if err != nil {
		return reply{}, err
	}
	p, err := readParams[api.AuditParams](r)
	if err != nil {
		return reply{}, err
	}
	entries, err := s.Insight.Audit(r.Context(), actor, p.Page(ui.AuditChanges))
	return show(ui.Audit(entries, apps, ui.Form{Values: r.Form})), err
}
