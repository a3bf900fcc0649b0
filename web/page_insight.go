package web

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/ui"
)

// listedKeys is how many keys the page of one limit shows.
const listedKeys = 100

// With no limit chosen, the page of hot keys shows this many, with this many keys each.
const (
	hotLimits = 4
	hotKeys   = 8
)

func (s *Server) insightPages(r chi.Router) {
	r.Get("/apps/{app}/keys", s.appPage(s.keysPage))
	r.Get("/apps/{app}/refusals", s.appPage(s.refusalsPage))
	r.Post("/apps/{app}/refusals", s.appPage(s.refusalsPage))
	s.usagePages(r)
	for path, form := range map[string]appView{"key": s.keyForm, "explain": s.explainForm} {
		r.Get("/apps/{app}/"+path, s.appPage(form))
		r.Post("/apps/{app}/"+path, s.appPage(form))
	}
}

func (s *Server) keysPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	q := params{Values: r.Form}
	span := ui.KeySpan(q.text("range"))
	if span == 0 {
		q.fail("range", "%q is not a range on offer", q.text("range"))
	}
	to := q.time("to", time.Now())
	from := q.time("from", to.Add(-span))
	if q.err != nil {
		return reply{}, q.err
	}
	live, err := s.Control.Rules(r.Context(), actor, app.Name, control.Live)
	if err != nil {
		return reply{}, err
	}
	list := ui.KeyList{Set: live.Set, Tops: make([]record.TopKeys, 1)}
	if rule := q.Get("rule"); rule != "" {
		list.Tops[0], err = s.Insight.TopKeys(r.Context(), actor, app.Name, rule, from, to, listedKeys)
	} else {
		list.Tops, err = s.Insight.HotKeys(r.Context(), actor, app.Name, from, to, hotLimits, hotKeys)
	}
	return show(ui.HotKeys(app, list)), err
}

func (s *Server) keyForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	q := params{Values: r.Form}
	rule, id := q.Get("rule"), wire.KeyID{Key: q.Get("key"), Missing: q.Has("missing")}
	if q.Has("unblock") {
		return s.confirm(r, actor, app, "keys", ui.UnblockKeyTitle(id.Key), control.UnblockKey(rule, id))
	}
	if !q.Has("threshold") {
		return s.confirm(r, actor, app, "keys", ui.BlockKeyTitle(id.Key), control.BlockKey(rule, id))
	}
	threshold, err := strconv.ParseFloat(q.text("threshold"), 64)
	if err != nil {
		return reply{}, fault.Field("threshold", "%q is not a number", q.text("threshold"))
	}
	return s.confirm(r, actor, app, "keys", ui.KeyThresholdTitle(id.Key, rule), control.SetKeyThreshold(rule, id.Key, threshold))
}

// refusalsPage answers a typed search in place, as that may be a credential. The other filters get an address.
func (s *Server) refusalsPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	form := params{Values: r.Form}
	if posted(r) && form.text("q") == "" {
		return redirect(ui.AppLink(app.Name, "refusals", "rule", form.text("rule"), "from", form.text("from"), "to", form.text("to"))), nil
	}
	p, err := readParamsFrom[api.RefusalsParams](r, r.Form)
	if err != nil {
		return reply{}, err
	}
	found, err := s.Insight.Refusals(r.Context(), actor, app.Name, p.Filter())
	return show(ui.Refusals(app, found, ui.Form{Values: r.Form})), err
}

// probeValues fills in the form from its link. One from a refusal gives the rule and key, from which the rest is worked out.
func (s *Server) probeValues(r *http.Request, actor record.Actor, app string) (url.Values, error) {
	values := r.Form
	rule, id := values.Get("refusedBy"), wire.KeyID{Key: values.Get("key"), Missing: values.Get("missing") != ""}
	if rule == "" {
		return values, nil
	}
	probe, err := s.Insight.Reenact(r.Context(), actor, app, record.Probe{URL: values.Get("url")}, rule, id)
	if err != nil {
		return nil, err
	}
	var headers []string
	for _, name := range slices.Sorted(maps.Keys(probe.Headers)) {
		headers = append(headers, name+": "+probe.Headers[name])
	}
	values.Set("refusedBy", probe.Rule)
	values.Set("url", probe.URL)
	values.Set("headers", strings.Join(headers, "\n"))
	values.Set("args", strings.Join(probe.Args, "\n"))
	values.Set("body", probe.Body)
	values.Set("chain", probe.Chain)
	for _, part := range probe.Unknown {
		values.Add("unknown", string(part))
	}
	return values, nil
}

// explainForm is sent by POST, as a request's headers may hold secrets. A link can fill it in.
func (s *Server) explainForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	if !posted(r) {
		values, err := s.probeValues(r, actor, app.Name)
		return show(ui.Explain(app, ui.Form{Values: values}, nil)), err
	}
	form := params{Values: r.PostForm}
	probe := record.Probe{Method: form.Get("method"), URL: form.Get("url"), Client: form.Get("client"), Resource: form.text("resource"), Chain: form.text("chain")}
	probe.Body = form.Get("body")
	probe.SetHeaders(strings.Split(form.Get("headers"), "\n"))
	for arg := range strings.Lines(form.Get("args")) {
		probe.Args = append(probe.Args, strings.TrimRight(arg, "\r\n"))
	}
	var (
		draft *rules.Set
		x     record.Explanation
		err   error
	)
	if form.text("draft") != "" {
		draft, err = rules.Parse([]byte(form.Get("draft")))
	}
	if err == nil {
		x, err = s.Insight.Explain(r.Context(), actor, app.Name, probe, draft)
	}
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return ui.Explain(app, f, nil), nil })
	}
	return show(ui.Explain(app, ui.Form{Values: r.PostForm}, &x)), nil
}
