package web

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) sentinelPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	status, err := s.Control.Sentinel(r.Context(), actor, app.Name)
	return show(ui.Sentinel(app, status, origin(r))), err
}

// adoptOptions reads rules as Sentinel runs them, until the form has offered the choice.
func adoptOptions(form url.Values) convert.Options {
	options := importOptions(form)
	options.Literal = len(options.Literally) == 0
	return options
}

// questions gives what a form must ask about an import, and its error as that form shows it.
func questions(options convert.Options, result convert.Result, err error) (ui.ImportForm, error) {
	if len(result.Undescribed) > 0 {
		err = fault.Field("desc", "say here why these rules exist, or below for each one")
	}
	return ui.ImportForm{Findings: result.Findings, Asked: append(slices.Sorted(maps.Keys(options.Descs)), result.Undescribed...)}, err
}

// bindingValues gives a binding, which may be nil, as its form has it.
func bindingValues(b *record.Binding) url.Values {
	if b == nil {
		return url.Values{"gateway": {"false"}}
	}
	values := url.Values{"gateway": {strconv.FormatBool(b.Gateway)}, "group": {b.Group}, "tokenServer": {b.TokenServer}}
	for typ, dataID := range b.DataIDs {
		values.Set(string(typ), dataID)
	}
	return values
}

func (s *Server) bindForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	var form ui.ImportForm
	usual, stored := s.Control.UsualBinding(app.Name), bindingValues(app.Binding)
	page := func(state ui.Review) templ.Component {
		form.Review = state
		return ui.Bind(app, form, usual)
	}
	if !posted(r) {
		return show(page(blankReview(showing(stored), app.Version))), auth.Require(actor, record.Admin, app.Name)
	}
	typed := r.PostForm
	if again, is := overtaken(typed, stored); is {
		state := blankReview(again.Values, app.Version)
		state.Problems = again.Problems
		return reply{status: http.StatusConflict, body: page(state)}, auth.Require(actor, record.Admin, app.Name)
	}
	asked := record.Binding{
		Gateway: typed.Get("gateway") == "true", Group: typed.Get("group"), TokenServer: typed.Get("tokenServer"), DataIDs: map[sentinel.Type]string{},
	}
	for _, typ := range (sentinel.Target{Gateway: asked.Gateway}).Types() {
		asked.DataIDs[typ] = typed.Get(string(typ))
	}
	return s.review(r, actor, editor{app: app, page: page, next: ui.AppLink(app.Name, "sentinel"), change: func() (control.Change, error) {
		options := adoptOptions(typed)
		change, result, err := s.Control.Bind(r.Context(), actor, app.Name, asked, options)
		form, err = questions(options, result, err)
		return change, err
	}})
}

func (s *Server) adoptForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	options := adoptOptions(r.PostForm)
	edit, result, err := s.Control.AdoptDrift(r.Context(), actor, app.Name, r.Form.Get("id"), options)
	if edit.App == "" { // any other error is about the rules, and the form shows it
		return reply{}, err
	}
	if !posted(r) {
		r.PostForm = url.Values{"base": {strconv.FormatInt(edit.Base, 10)}}
	}
	form, err := questions(options, result, err)
	return s.review(r, actor, editor{
		app: app, next: ui.AppLink(app.Name, "sentinel"),
		change: func() (control.Change, error) { return edit.Change, err },
		page: func(state ui.Review) templ.Component {
			form.Review = state
			return ui.Adopt(app, form)
		},
	})
}

func (s *Server) overwriteForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	status, err := s.Control.Sentinel(r.Context(), actor, app.Name)
	if err = cmp.Or(auth.Require(actor, record.Editor, app.Name), err); err != nil {
		return reply{}, err
	}
	i := slices.IndexFunc(status.Drift, func(d record.DriftDiff) bool { return d.ID == r.Form.Get("id") })
	if i < 0 {
		return reply{}, control.DriftGone(r.Form.Get("id"))
	}
	page := func(f ui.Form) (templ.Component, error) { return ui.Overwrite(app, status.Drift[i], f), nil }
	if !posted(r) {
		return show(ui.Overwrite(app, status.Drift[i], ui.Form{})), nil
	}
	if err := s.Control.OverwriteDrift(r.Context(), actor, app.Name, status.Drift[i].ID, r.PostForm.Get("reason")); err != nil {
		return refill(r, err, page)
	}
	return redirect(ui.AppLink(app.Name, "sentinel")), nil
}

func (s *Server) unbindForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	if !posted(r) {
		return show(ui.Unbind(app, ui.Form{})), auth.Require(actor, record.Admin, app.Name)
	}
	if err := s.Control.Unbind(r.Context(), actor, app.Name, r.PostForm.Get("reason")); err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return ui.Unbind(app, f), nil })
	}
	return redirect(ui.AppLink(app.Name, "settings")), nil
}

// sentinelRemarks says, by rule, what is different about it in Sentinel.
func (s *Server) sentinelRemarks(r *http.Request, actor record.Actor, app ui.AppPage) (ui.Remarks, error) {
	notes, leftOut, err := s.Control.SentinelNotes(r.Context(), actor, app.Name)
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	return ui.RemarksOf(notes, leftOut), err
}

func (s *Server) resourcesPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	q := params{Values: r.Form}
	page, search := int(q.number("page", 1, 1))-1, strings.ToLower(q.text("q"))
	all, err := s.Insight.Resources(r.Context(), actor, app.Name)
	found := slices.DeleteFunc(all, func(r record.Resource) bool { return !strings.Contains(strings.ToLower(r.Name), search) })
	pages := max((len(found)+rulesPerPage-1)/rulesPerPage, 1)
	page = min(page, pages-1)
	return show(ui.Resources(app, found[page*rulesPerPage:min((page+1)*rulesPerPage, len(found))], page, pages)), cmp.Or(q.err, err)
}
