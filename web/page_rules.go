package web

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui"
)

const (
	rulesPerPage       = 100
	suggestedResources = 500
)

func (s *Server) rulesPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	q := params{Values: r.Form}
	page := int(q.number("page", 1, 1)) - 1
	if q.err != nil {
		return reply{}, q.err
	}
	live, err := s.Control.Rules(r.Context(), actor, app.Name, control.Live)
	if err != nil {
		return reply{}, err
	}
	found := insight.Search(live.Set, q.text("q"))
	list := ui.RuleList{Set: live.Set, Pages: max((len(found)+rulesPerPage-1)/rulesPerPage, 1)}
	list.Page = min(page, list.Pages-1)
	list.Shown = found[list.Page*rulesPerPage : min((list.Page+1)*rulesPerPage, len(found))]
	if list.Remarks, err = s.sentinelRemarks(r, actor, app); err != nil {
		return reply{}, err
	}
	list.Canary.Plan, list.Canary.Changes, err = s.Control.CanaryChanges(r.Context(), actor, app.Name)
	if err != nil {
		return reply{}, err
	}
	list.Rates, err = s.Insight.Rates(r.Context(), actor, app.Name)
	return show(ui.Rules(app, list)), err
}

func (s *Server) ruleForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	live, err := s.Control.Rules(r.Context(), actor, app.Name, control.Live)
	if err != nil {
		return reply{}, err
	}
	query := r.URL.Query()
	form := ui.RuleEditor{Kind: rules.Kind(query.Get("kind")), Name: query.Get("name"), Resources: resourcesOf(live.Set)}
	reported, err := s.Insight.Resources(r.Context(), actor, app.Name)
	if err != nil {
		return reply{}, err
	}
	for _, resource := range reported[:min(len(reported), suggestedResources)] {
		if !slices.Contains(form.Resources, resource.Name) {
			form.Resources = append(form.Resources, resource.Name)
		}
	}
	values := query // a link may fill in a new rule
	if rule := live.Set.Find(form.Name); rule != nil && !posted(r) {
		form.Kind, values = rule.Kind(), ui.RuleValues(rule)
		for _, proposed := range []string{"threshold", "reason"} { // as by advice
			if query.Has(proposed) {
				values[proposed] = query[proposed]
			}
		}
	}
	if !slices.Contains(rules.Kinds, form.Kind) {
		// Back after a rename comes here, as does a link from before it.
		name, err := s.Insight.RenamedTo(r.Context(), actor, app.Name, form.Name)
		query.Set("name", name)
		return redirect(r.URL.EscapedPath() + "?" + query.Encode()), err
	}
	page := func(state ui.Review) templ.Component {
		form.Review = state
		return ui.RuleForm(app, form)
	}
	if !posted(r) {
		return show(page(blankReview(values, live.Version))), nil
	}
	return s.review(r, actor, editor{app: app, page: page, next: ui.AppLink(app.Name, "rules"), change: func() (control.Change, error) {
		rule, err := ui.RuleOf(form.Kind, r.PostForm)
		return control.PutRule(form.Name, rule), err
	}})
}

func resourcesOf(set *rules.Set) []string {
	names := []string{rules.AllTraffic}
	for _, rule := range set.All() {
		if record.SeriesOf(rule).Kind == record.ResourceSeries && len(names) < suggestedResources {
			names = append(names, rule.Head().Name)
		}
	}
	return names
}

func (s *Server) fileForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	page := func(state ui.Review) templ.Component { return ui.RuleFile(app, state) }
	if posted(r) {
		return s.review(r, actor, editor{app: app, page: page, next: ui.AppLink(app.Name, "rules"), change: func() (control.Change, error) {
			set, err := rules.Parse([]byte(r.PostForm.Get("file")))
			return control.ReplaceAll(set), err
		}})
	}
	live, err := s.Control.Rules(r.Context(), actor, app.Name, control.Live)
	if err != nil {
		return reply{}, err
	}
	return show(page(blankReview(url.Values{"file": {string(rules.EncodeYAML(live.Set))}}, live.Version))), nil
}

func (s *Server) deleteForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	name := r.Form.Get("name")
	return s.confirm(r, actor, app, "rules", ui.DeleteTitle(name), control.DeleteRule(name))
}

func (s *Server) moveForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	q := params{Values: r.Form}
	name, to := q.Get("name"), int(q.number("to", 1, 1))
	if q.err != nil {
		return reply{}, q.err
	}
	return s.confirm(r, actor, app, "rules", ui.MoveTitle(name, to), control.MoveRoute(name, to))
}

func (s *Server) rollbackForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	q := params{Values: r.Form}
	to, rule := q.number("to", 1, 0), q.Get("rule")
	if q.err != nil {
		return reply{}, q.err
	}
	return s.confirm(r, actor, app, "history", ui.RollbackTitle(to, rule), control.RollBack(to, rule))
}
