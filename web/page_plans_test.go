package web

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func (w *walk) page(route, form string) string {
	_, _, body := w.send(route, right{body: form}, "Cookie: "+sessionCookie+"="+w.sessions[teamAdmin])
	return body
}

func TestPagesSayThatARolledBackTemporaryChangeIsNotInForce(t *testing.T) {
	w := startWalk(t)
	w.resetShop()
	publish := func(change control.Change, terms record.Terms) {
		edit := control.Edit{App: "shop", Base: control.Live, Reason: "a test", Change: change, Terms: terms}
		must(w.Control.Publish(t.Context(), record.System, edit))
	}
	publish(control.ShadowLimits(), record.Terms{ExpiresIn: new(rules.Duration(time.Hour))})
	if !strings.Contains(w.page("GET /plans/1", ""), "ends in") {
		t.Error("the page of a change in force does not say when it ends")
	}
	publish(control.RollBack(2, ""), record.Terms{})
	for _, route := range []string{"GET /plans/1", "GET /plans", "GET /apps/shop/rules"} {
		body := w.page(route, "")
		if !strings.Contains(body, "nothing left to take back") || strings.Contains(body, "ends in") || strings.Contains(body, ">in force<") {
			t.Errorf("%s shows the change as in force:\n%s", route, body)
		}
	}
}

func TestTheAuditMarksTheStartOfATemporaryChange(t *testing.T) {
	w := startWalk(t)
	w.resetShop()
	const mark = "temporary, until"
	if strings.Contains(w.page("GET /audit", ""), mark) {
		t.Error("a lasting change is marked as temporary")
	}
	wantMarked := func(ends time.Time) {
		t.Helper()
		newest := must(w.Insight.Audit(t.Context(), record.System, record.AuditFilter{App: "shop", Limit: 1})).Entries
		if newest[0].Ends.Unix() != ends.Unix() {
			t.Errorf("the entry is %+v, want it to end at %v", newest[0], ends)
		}
		_, _, export := w.send("GET /api/v1/audit/export", right{query: "format=json"}, "Authorization: Bearer "+w.tokens[teamAdmin])
		for _, text := range []string{w.page("GET /audit", ""), export} {
			if !strings.Contains(text, ends.UTC().Format("2006-01-02T15:04:05")) {
				t.Errorf("the end at %v is not in:\n%s", ends, text)
			}
		}
		if text := client.AuditText(newest); !strings.Contains(text, mark) {
			t.Errorf("the command line has %q", text)
		}
	}
	edit := control.Edit{App: "shop", Base: control.Live, Reason: "a test", Change: control.ShadowLimits()}
	edit.ExpiresIn = new(rules.Duration(time.Hour))
	wantMarked(must(w.Control.Publish(t.Context(), record.System, edit)).Plan.Ends)
	if marks := strings.Count(w.page("GET /audit", ""), mark); marks != 1 {
		t.Errorf("%d entries are marked, want 1", marks)
	}
}

func TestAGuardsPercentFieldIsRefusedInPercent(t *testing.T) {
	w := startWalk(t)
	w.resetShop()
	for _, route := range []string{"POST /plans", "POST /apps/shop/shadow"} {
		for _, typed := range []string{"100", "-1", "NaN", "many"} {
			body := w.page(route, "name=sale&guard.maxRefused="+typed)
			if !strings.Contains(body, "write a percentage from 0 to under 100, such as 20") {
				t.Errorf("%s with %s:\n%s", route, typed, body)
			}
		}
	}
	w.page("POST /plans", "name=sale&guard.maxRefused=99.5")
	plans := must(w.Control.Plans(t.Context(), record.System, "", 0))
	if len(plans) != 1 || *plans[0].Guard.MaxRefused != 0.995 {
		t.Errorf("got %+v, want only the plan with a bound of 99.5%%", plans)
	}
}
