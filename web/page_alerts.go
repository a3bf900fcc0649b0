package web

import (
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/alert"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) alertPageRoutes(r chi.Router) {
	r.Get("/alerts", s.page(s.alertsPage))
	r.Get("/alerts/new", s.page(s.newAlertPage))
	r.Post("/alerts/new", s.page(s.newAlertPage))
	r.Get("/alerts/{id}", s.page(s.alertPage))
	r.Post("/alerts/{id}", s.page(s.alertPage))
	r.Post("/alerts/{id}/delete", s.page(s.deleteAlertForm))
	r.Get("/alerts/{id}/silence", s.page(s.silencePage))
	r.Post("/alerts/{id}/silence", s.page(s.silencePage))
	r.Get("/channels", s.page(s.channelsPage))
	r.Post("/channels", s.page(s.addChannelForm))
	r.Get("/channels/{name}", s.page(s.channelPage))
	r.Post("/channels/{name}", s.page(s.channelPage))
	r.Post("/channels/{name}/test", s.page(s.testChannelForm))
	r.Post("/channels/{name}/delete", s.page(s.deleteChannelForm))
}

func (s *Server) overviewPage(r *http.Request, actor record.Actor) (reply, error) {
	overview, err := s.Insight.Overview(r.Context(), actor)
	if err != nil {
		return reply{}, err
	}
	plans, err := s.Control.Plans(r.Context(), actor, "", recentPlans)
	return show(ui.Overview(overview, plans)), err
}

func (s *Server) alertsPage(r *http.Request, actor record.Actor) (reply, error) {
	alerts, err := s.Alerts.Alerts(r.Context(), actor)
	if err != nil {
		return reply{}, err
	}
	overview, err := s.Insight.Overview(r.Context(), actor)
	return show(ui.Alerts(alerts, overview)), err
}

func (s *Server) newAlertPage(r *http.Request, actor record.Actor) (reply, error) {
	suggested := record.Alert{Condition: record.BlockCount, Threshold: 100}
	return s.editAlert(r, actor, suggested, func(a record.Alert) (record.Alert, error) { return s.Alerts.AddAlert(r.Context(), actor, a) })
}

func (s *Server) alertPage(r *http.Request, actor record.Actor) (reply, error) {
	stored, err := s.Alerts.Editable(r.Context(), actor, alertID(r))
	if err != nil {
		return reply{}, err
	}
	return s.editAlert(r, actor, stored, func(typed record.Alert) (record.Alert, error) {
		base := stored
		if opened := r.PostForm.Get("opened"); opened != "" {
			base = record.Alert{}
			if err := json.Unmarshal([]byte(opened), &base); err != nil {
				return typed, fault.New(fault.Malformed, "this form is damaged; open it again")
			}
		}
		merged, clashes := alert.Merge(base, typed, stored)
		if len(clashes) == 0 {
			return s.Alerts.ChangeAlert(r.Context(), actor, stored.ID, merged)
		}
		// The form comes back with both edits, as if it had been opened now.
		r.PostForm = ui.AlertValues(merged, stored)
		var problems rules.Problems
		for _, c := range clashes {
			problems.Add(rules.Problem{Field: c.Field}.Saying(
				"someone changed this to %s while you were editing; nothing was saved, and saving again replaces theirs", ui.ValueText(c.New)))
		}
		return merged, problems
	})
}

func (s *Server) silencePage(r *http.Request, actor record.Actor) (reply, error) {
	stored, err := s.Alerts.Editable(r.Context(), actor, alertID(r))
	if err != nil {
		return reply{}, err
	}
	if !posted(r) {
		return show(ui.SilenceForm(stored, ui.Form{Values: url.Values{"for": {"1h"}}})), nil
	}
	if r.PostForm.Has("end") {
		return redirect("/alerts"), s.Alerts.Unsilence(r.Context(), actor, stored.ID)
	}
	form := params{Values: r.PostForm}
	ask := record.SilenceRequest{For: form.durationOrZero("for"), Reason: form.text("reason")}
	err = form.err
	if err == nil {
		_, err = s.Alerts.Silence(r.Context(), actor, stored.ID, ask)
	}
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return ui.SilenceForm(stored, f), nil })
	}
	return redirect("/alerts"), nil
}

func (s *Server) editAlert(r *http.Request, actor record.Actor, stored record.Alert, save func(record.Alert) (record.Alert, error)) (reply, error) {
	channels, err := s.Alerts.Channels(r.Context(), actor)
	if err != nil {
		return reply{}, err
	}
	page := func(f ui.Form) (templ.Component, error) {
		apps, err := s.Control.VisibleApps(r.Context(), actor)
		return ui.AlertForm(stored, f, apps, channels), err
	}
	if !posted(r) {
		form, err := page(ui.Form{Values: ui.AlertValues(stored, stored)})
		return show(form), err
	}
	typed, err := alertOf(r.PostForm)
	if err == nil {
		_, err = save(typed)
	}
	if err != nil {
		return refill(r, err, page)
	}
	return redirect("/alerts"), nil
}

func (p *params) durationOrZero(name string) rules.Duration {
	if d := p.duration(name); d != nil {
		return *d
	}
	return 0
}

func alertOf(form url.Values) (record.Alert, error) {
	p := params{Values: form}
	a := record.Alert{
		Name: p.text("name"), App: p.text("app"), Condition: record.Condition(p.text("condition")),
		Resource: p.text("resource"), Rule: p.text("rule"), Window: p.durationOrZero("window"), For: p.durationOrZero("for"),
		MinRequests: p.number("minRequests", 0, 0), Channels: form["channels"], Disabled: form.Get("disabled") == "true",
	}
	if a.Condition.CountsTraffic() {
		a.Threshold = p.alertThreshold(a.Condition)
	}
	return a, p.err
}

// alertThreshold takes a unit only if it is the condition's own: 5% for a ratio, or 2s for a latency.
func (p *params) alertThreshold(c record.Condition) float64 {
	text := p.text("threshold")
	if latency, err := time.ParseDuration(text); err == nil && c == record.Latency {
		return float64(latency) / float64(time.Millisecond)
	}
	if percent, ok := strings.CutSuffix(text, "%"); ok {
		if !c.IsRatio() {
			p.fail("threshold", "%q is a share, and the condition %s does not take one", text, c)
		}
		text = strings.TrimSpace(percent) + "e-2" // an exponent divides by 100 with no rounding error
	}
	threshold, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(threshold) || math.IsInf(threshold, 0) {
		p.fail("threshold", "%q is not a number", p.text("threshold"))
	}
	return threshold
}

func (s *Server) deleteAlertForm(r *http.Request, actor record.Actor) (reply, error) {
	return redirect("/alerts"), s.Alerts.DeleteAlert(r.Context(), actor, alertID(r))
}

// adminChannels refuses those to whom Channels would give only names.
func (s *Server) adminChannels(r *http.Request, actor record.Actor) ([]record.Channel, error) {
	if err := auth.Require(actor, record.Admin, ""); err != nil {
		return nil, err
	}
	return s.Alerts.Channels(r.Context(), actor)
}

func (s *Server) channelsPage(r *http.Request, actor record.Actor) (reply, error) {
	channels, err := s.adminChannels(r, actor)
	return show(ui.Channels(channels, ui.Form{})), err
}

// afterChannelForm goes on to next, or shows the channels with what went wrong.
func (s *Server) afterChannelForm(r *http.Request, actor record.Actor, next string, err error) (reply, error) {
	if err == nil {
		return redirect(next), nil
	}
	return refill(r, err, func(f ui.Form) (templ.Component, error) {
		channels, err := s.adminChannels(r, actor)
		return ui.Channels(channels, f), err
	})
}

func channelEditOf(form url.Values) record.ChannelEdit {
	edit := record.ChannelEdit{Name: form.Get("name"), Kind: record.ChannelKind(form.Get("kind")), Language: form.Get("language"), URL: form.Get("url")}
	if secret := strings.TrimSpace(form.Get("secret")); secret != "" || form.Has("unsigned") {
		edit.Secret = &secret
	}
	return edit
}

func (s *Server) addChannelForm(r *http.Request, actor record.Actor) (reply, error) {
	return s.afterChannelForm(r, actor, "/channels", s.Alerts.AddChannel(r.Context(), actor, channelEditOf(r.PostForm)))
}

func (s *Server) testChannelForm(r *http.Request, actor record.Actor) (reply, error) {
	name := pathValue(r, "name")
	return s.afterChannelForm(r, actor, ui.Link("/channels", "tested", name), s.Alerts.TestChannel(r.Context(), actor, name))
}

func (s *Server) deleteChannelForm(r *http.Request, actor record.Actor) (reply, error) {
	return s.afterChannelForm(r, actor, "/channels", s.Alerts.DeleteChannel(r.Context(), actor, pathValue(r, "name")))
}

func (s *Server) channelPage(r *http.Request, actor record.Actor) (reply, error) {
	channels, err := s.adminChannels(r, actor)
	if err != nil {
		return reply{}, err
	}
	name := pathValue(r, "name")
	i := slices.IndexFunc(channels, func(c record.Channel) bool { return c.Name == name })
	if i < 0 {
		return reply{}, fault.New(fault.NotFound, "there is no channel %q", name)
	}
	if !posted(r) {
		return show(ui.ChannelForm(channels[i], ui.Form{Values: url.Values{"language": {channels[i].Language}}})), nil
	}
	form := params{Values: r.PostForm}
	edit := channelEditOf(r.PostForm)
	edit.Revision = form.number("revision", 0, 0)
	if edit.Language == form.Get("openedLanguage") { // so it was left alone, and someone else's choice stays
		edit.Language = ""
		form.Set("language", channels[i].Language)
	}
	if err := s.Alerts.ChangeChannel(r.Context(), actor, name, edit); err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return ui.ChannelForm(channels[i], f), nil })
	}
	return redirect("/channels"), nil
}
