package web

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui"
	"github.com/sluice-gateway/sluice/ui/locale"
)

const (
	// maxPageBody leaves room for the largest rule file, escaped.
	maxPageBody = 3 * rules.MaxFileSize
	maxGateBody = 64 << 10
)

func (s *Server) pageRoutes(r chi.Router) {
	r.With(middleware.Compress(5)).Get("/assets/{version}/*", serveAsset)
	r.Get("/login", s.gate(s.loginPage))
	r.Post("/login", s.gate(s.login))
	r.Get(oidcPath, s.gate(s.beginOIDC))
	r.Get(oidcCallback, s.gate(s.finishOIDC))
	r.Post("/logout", s.gate(s.logout))
	r.Get("/setup", s.gate(s.setupPage))
	r.Post("/setup", s.gate(s.setUp))

	r.Get("/", s.page(s.overviewPage))
	s.alertPageRoutes(r)
	r.Get("/audit", s.page(s.auditPage))
	r.Get("/audit/export", s.serve(s.session, s.exportAudit, 0, failPage))
	r.Get("/next-reset", s.serve(s.session, nextReset, 0, failPage))
	r.Get("/search", s.page(s.searchPage))
	r.Get("/apps", s.page(s.appsPage))
	r.Post("/apps", s.page(s.addApp))
	r.Get("/apps/{app}", s.appPage(trafficPage))
	r.Get("/apps/{app}/live", s.serve(s.session, s.liveCharts, 0, failPage))
	r.Get("/apps/{app}/status", s.appPage(statusLine))
	r.Get("/apps/{app}/rules", s.appPage(s.rulesPage))
	r.Get("/apps/{app}/history", s.appPage(s.historyPage))
	r.Get("/apps/{app}/diff", s.appPage(s.diffPage))
	for path, form := range map[string]appView{
		"rule": s.ruleForm, "file": s.fileForm, "import": s.importForm, "delete": s.deleteForm, "move": s.moveForm,
		"rollback": s.rollbackForm, "promote": s.promoteForm, "instances": s.instancesPage, "settings": s.settingsPage,
		"rule-settings": s.ruleSettingsForm,
	} {
		r.Get("/apps/{app}/"+path, s.appPage(form))
		r.Post("/apps/{app}/"+path, s.appPage(form))
	}
	s.insightPages(r)
	s.planPages(r)
	s.tierPages(r)

	r.Get("/account", s.page(s.accountPage))
	r.Post("/account", s.page(s.accountPage))
	r.Post("/account/password", s.page(s.changePassword))
	r.Post("/tokens/{id}/revoke", s.page(s.revokeTokenForm))
	r.Get("/team", s.page(s.teamPage))
	r.Post("/team", s.page(s.addMember))
	r.Get("/team/{name}", s.page(s.memberPage))
	r.Post("/team/{name}", s.page(s.saveMember))
	r.Post("/team/{name}/link", s.page(s.linkMember))
	r.Get("/team/{name}/tokens", s.page(s.memberPage))
	r.Post("/team/{name}/tokens", s.page(s.issueServiceTokenForm))
	r.Get(ui.SigningKeyLink, s.page(s.signingKeyPage))
	r.Post(ui.SigningKeyLink, s.page(s.replaceKeyForm))
	r.MethodNotAllowed(wrongMethod)
	r.NotFound(s.page(func(*http.Request, record.Actor) (reply, error) {
		return reply{}, fault.New(fault.NotFound, "there is no such page")
	}))
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	if chi.URLParam(r, "version") == ui.StaticVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, ui.Static, chi.URLParam(r, "*"))
}

// A reply is a page or a redirect.
type reply struct {
	status   int
	body     templ.Component
	location string
	cookie   *http.Cookie
}

func show(body templ.Component) reply { return reply{status: http.StatusOK, body: body} }

func redirect(location string) reply { return reply{status: http.StatusSeeOther, location: location} }

// A view is a page handler. The request's form is parsed.
type view func(r *http.Request, actor record.Actor) (reply, error)

// An appView is a page about one app, which the actor may view.
type appView func(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error)

func (s *Server) gate(v view) http.HandlerFunc {
	return s.serve(anyone, v.handle, maxGateBody, failPage)
}

func (s *Server) page(v view) http.HandlerFunc {
	return s.serve(s.session, v.handle, maxPageBody, failPage)
}

func (s *Server) appPage(v appView) http.HandlerFunc {
	return s.page(func(r *http.Request, actor record.Actor) (reply, error) {
		status, alarms, err := s.Insight.Status(r.Context(), actor, appOf(r))
		if err != nil {
			return reply{}, err
		}
		app := ui.AppPage{AppStatus: status, Alarms: alarms}
		if app.Binding, app.Drift, err = s.Control.Binding(r.Context(), actor, status.Name); err != nil {
			return reply{}, err
		}
		if app.Plans, err = s.Control.Plans(r.Context(), actor, status.Name, recentPlans); err != nil {
			return reply{}, err
		}
		return v(r, actor, app)
	})
}

// crossOrigin is the CSRF check: browsers say which site a request comes from.
var crossOrigin http.CrossOriginProtection

func (v view) handle(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	if crossOrigin.Check(r) != nil {
		return fault.New(fault.Forbidden, "this form was sent from another site")
	}
	if err := parseForm(r); err != nil {
		return err
	}
	if err := checkText(r.PostForm); err != nil {
		return err
	}
	answer, err := v(r, actor)
	if err == nil {
		answer.write(w, r, actor)
	}
	return err
}

// parseForm refuses a form that arrived only in part: the rest would be saved as if it had been left empty.
func parseForm(r *http.Request) error {
	err := r.ParseForm()
	if err == nil {
		err = r.ParseMultipartForm(maxPageBody)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	if err != nil && posted(r) && !errors.Is(err, http.ErrNotMultipart) {
		return fault.New(fault.Malformed, "the form could not be read whole: %v", err)
	}
	return nil
}

func (a reply) write(w http.ResponseWriter, r *http.Request, actor record.Actor) {
	if a.cookie != nil {
		http.SetCookie(w, a.cookie)
	}
	if a.location != "" && inPlace(r) {
		// The page goes there itself; fetch would follow a redirect out of its sight.
		w.Header().Set("Location", a.location)
		w.WriteHeader(http.StatusNoContent)
		return
	}
	if a.location != "" {
		http.Redirect(w, r, a.location, a.status)
		return
	}
	viewer := ui.Viewer{
		Actor: actor, URL: r.URL, Theme: cookie(r, "sluice_theme"),
		Language: locale.Match(cookie(r, "sluice_language"), r.Header.Get("Accept-Language")),
	}
	var page bytes.Buffer
	if err := a.body.Render(ui.For(r.Context(), viewer), &page); err != nil {
		slog.Error("cannot render a page", "path", r.URL.Path, "error", err)
		http.Error(w, "cannot render this page", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(a.status)
	_, _ = page.WriteTo(w)
}

func failPage(w http.ResponseWriter, r *http.Request, actor record.Actor, f failure) {
	answer := reply{status: f.status, body: ui.ErrorPage(f.problems)}
	loggedOut := f.status == http.StatusUnauthorized
	// A poll must not take its page, and what is typed there, to the login.
	polling := r.Header.Get("Hx-Request")+r.Header.Get("Upgrade") != ""
	switch {
	case inPlace(r):
		answer.body = ui.Unsent(f.problems, loggedOut)
	case loggedOut && !polling:
		answer = redirect(ui.Link("/login", "next", strings.TrimSuffix(r.URL.RequestURI(), "/")))
	}
	answer.write(w, r, actor)
}

// refill shows a form again as it was sent, with what is wrong in it.
func refill(r *http.Request, err error, page func(ui.Form) (templ.Component, error)) (reply, error) {
	f, meant := explain(err)
	if !meant {
		return reply{}, err
	}
	body, err := page(ui.Form{Values: r.PostForm, Problems: f.problems})
	return reply{status: f.status, body: body}, err
}

func cookie(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

func posted(r *http.Request) bool { return r.Method == http.MethodPost }

// localPath returns next if it is a path on this console, and else the front page.
func localPath(next string) string {
	if u, err := url.Parse(next); err != nil || u.Host != "" || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}
