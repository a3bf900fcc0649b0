package web

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/ui"
)

// An editor is a form that changes rules.
type editor struct {
	app    ui.AppPage
	change func() (control.Change, error) // reads the form
	page   func(ui.Review) templ.Component
	next   string // where to go once published
}

// blankReview starts a form that is based on a version.
func blankReview(values url.Values, version int64) ui.Review {
	based := url.Values{}
	maps.Copy(based, values)
	based.Set("base", strconv.FormatInt(version, 10))
	return ui.Review{Form: ui.Form{Values: based}}
}

// review shows the diff of what was sent, and publishes it if that very diff was
// on the page whose Publish button was pressed. Whatever fails, the form comes back as typed.
func (s *Server) review(r *http.Request, actor record.Actor, e editor) (reply, error) {
	if err := auth.Require(actor, record.Editor, e.app.Name); err != nil {
		return reply{}, err
	}
	form := params{Values: r.PostForm}
	edit := control.Edit{App: e.app.Name, Base: form.number("base", 0, e.app.Version), Reason: form.Get("reason")}
	edit.Seen = form.number("seen", 0, 0)
	if form.err != nil {
		return reply{}, form.err
	}
	state, status := blankReview(r.PostForm, edit.Base), http.StatusOK

	var err error
	edit.Terms, edit.Override = form.terms(), form.Has("override")
	if edit.Change, err = e.change(); err == nil {
		edit.Change = edit.Change.TryingInShadow(form.Values["tryInShadow"])
		err = cmp.Or(s.preview(r, actor, edit, &state), form.err)
	}
	if form.Has("preview") {
		return s.reviewForecast(r, actor, edit, state.Outcome != nil && state.Digest == form.Get("digest"))
	}
	edit.Shown = cmp.Or(form.Get("publish"), form.Get("override"), form.Get("toPlan"))
	if err == nil && edit.Reviewed() {
		var next string
		next, err = s.carryOut(r, actor, edit)
		if err == nil {
			return redirect(cmp.Or(next, e.next)), nil
		}
		if errors.Is(err, control.ErrNotAsShown) {
			state.Outdated = true
			err = s.preview(r, actor, edit, &state)
		}
	}
	if f, _ := explain(err); f.conflict != nil {
		// The form keeps its base, or all else that they changed would look like its own to undo.
		status, edit.Seen = f.status, f.conflict.Live
		state.Set("seen", strconv.FormatInt(edit.Seen, 10))
		state.Theirs, state.Outdated = f.conflict.By, true
		err = s.preview(r, actor, edit, &state)
	}
	twice := false
	if err == nil {
		twice, err = s.sentTwice(r, actor, edit, state)
	}
	if twice {
		return redirect(e.next), nil
	}
	if err != nil {
		f, meant := explain(err)
		if !meant {
			slog.Error("cannot change rules", "app", edit.App, "error", err)
		}
		status, state.Problems = f.status, f.problems
	}
	return reply{status: status, body: e.page(state)}, nil
}

// sentTwice reports whether Publish was pressed on an edit that is published already, as by a double click.
func (s *Server) sentTwice(r *http.Request, actor record.Actor, edit control.Edit, state ui.Review) (bool, error) {
	if !edit.Reviewed() || !state.Outdated || len(state.Outcome.Changes) > 0 {
		return false, nil
	}
	return s.Control.AlreadyPublished(r.Context(), actor, edit)
}

// carryOut publishes an edit, or adds it to a plan. It returns the page of a plan that now holds the edit, if one does.
func (s *Server) carryOut(r *http.Request, actor record.Actor, edit control.Edit) (string, error) {
	if r.PostForm.Has("toPlan") {
		id, _ := strconv.ParseInt(r.PostForm.Get("plan"), 10, 64) // no plan has the ID 0
		_, err := s.Control.AddToPlan(r.Context(), actor, id, edit)
		return ui.PlanLink(id), err
	}
	outcome, err := s.Control.Publish(r.Context(), actor, edit)
	if err != nil || outcome.Plan == nil || !outcome.Waits() && !outcome.Plan.OnTrial() {
		return "", err
	}
	return ui.PlanLink(outcome.Plan.ID), nil
}

func (s *Server) preview(r *http.Request, actor record.Actor, edit control.Edit, state *ui.Review) error {
	outcome, err := s.Control.Preview(r.Context(), actor, edit)
	if err != nil {
		return err
	}
	state.Outcome, state.Digest = &outcome, outcome.Digest
	state.MayOverride = actor.Can(record.Admin, edit.App)
	if state.MayOverride && outcome.NeedsApproval {
		state.Told, err = s.Alerts.NoticeChannels(r.Context(), actor, edit.App)
		if err != nil {
			return err
		}
	}
	plans, err := s.Control.Plans(r.Context(), actor, "", 0)
	state.Plans = slices.DeleteFunc(plans, func(p record.Plan) bool { return !p.Editable() || !p.Allows(actor, record.Editor) })
	return err
}

// confirm reviews a change that the page's address describes in full.
func (s *Server) confirm(r *http.Request, actor record.Actor, app ui.AppPage, tab string, title templ.Component, change control.Change) (reply, error) {
	return s.review(r, actor, editor{
		app:    app,
		change: func() (control.Change, error) { return change, nil },
		page:   func(state ui.Review) templ.Component { return ui.Confirm(app, tab, title, state) },
		next:   ui.AppLink(app.Name, tab),
	})
}
