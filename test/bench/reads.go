package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/test/harness"
	"github.com/sluice-gateway/sluice/web"
)

// queries are what a route is asked with, if not with nothing. {ago} is when the traffic starts.
var queries = map[string][]string{
	"/api/v1/apps/{app}/diff":     {"from={before}", "from=1"},
	"/api/v1/apps/{app}/refusals": {"", "q=user-7", "q=nobody&rule=limit-0"},
	"/api/v1/apps/{app}/releases": {"", "rule=limit-7"},
	"/api/v1/apps/{app}/rules":    {"", "version={middle}"},
	"/api/v1/apps/{app}/top-keys": {"rule=limit-0", "rule=limit-0&from={ago}"},
	"/api/v1/apps/{app}/traffic":  {"", "from={ago}", "from={day}&resource=route-1"},
	"/api/v1/audit":               {"", "app=big", "app=big&rule=limit-7", "rule=limit-1", "actor=person-7&app=app-3", "to={day}", "from={ago}&to={old}", "actor=nobody"},
	"/api/v1/plans/{id}/preview":  {"app=big", "app=big&from={day}"},
	"/apps/{app}/delete":          {"name=limit-7"},
	"/apps/{app}/diff":            {"to={before}", "from=1&to={before}"},
	"/apps/{app}/history":         {"", "rule=limit-7"},
	"/apps/{app}/key":             {"rule=limit-0&key=user-7"},
	"/apps/{app}/keys":            {"", "range=24h"},
	"/apps/{app}/live":            {"", "range=15m", "range=1h&by=rule", "range=24h", "range=30d", "range=6h&compare", "range=24h&by=rule&name=limit-15"},
	"/apps/{app}/move":            {"name=route-7&to=1"},
	"/apps/{app}/rollback":        {"to={before}"},
	"/apps/{app}/rule":            {"name=limit-7"},
	"/apps/{app}/rules":           {"", "q=limit-77"},
	"/audit/export":               {"app=big&from={day}"},
	"/api/v1/audit/export":        {"app=big&from={day}"},
	"/audit":                      {"", "app=big"},
	"/search":                     {"q=limit-77"},
}

// wholeDocuments hold all the rules, or a day of the audit.
var wholeDocuments = []string{"/api/v1/apps/{app}/rules", "/apps/{app}/file", "/audit/export", "/api/v1/audit/export"}

// commands are run with --app big. {file} holds the live rules.
var commands = []string{
	"apps", "overview", "status", "history", "audit", "audit --since 1d --export csv", "traffic", "traffic --since 30d", "resources",
	"top-keys --rule limit-0", "refusals", "explain /service-7/item", "plans", "alerts", "channels", "users", "tokens", "signing-key",
	"diff --from {before}", "get", "diff {file}", "apply {file} -m again", "check {file}",
	"advice", "preview {file}", "shadow --dry-run", "service-accounts", "signing-key status",
	"promote --from big --app app-1 --rule route-7 --upstream route-7=http://127.0.0.1:9001 --dry-run",
	"tiers --app paid", "tiers export --app paid", "tiers set customer-0000007 pro --app paid -m upgrade",
	"usage customer-0000007 --app paid", "usage export --app paid", "usage reset customer-0000008 --rule limit-0 --app paid -m refund",
	"import --type envoy {envoy} --desc imported",
}

var _ = register("reads", "every page, API read and command, and publishing, in a large shop", func(t harness.T) {
	e := newEstate(t)
	session, f := logIn(t, e.Console), newFleet(t, e.Console)
	for i := range e.apps - 1 {
		f.add(fmt.Sprint("app-", i), sampleReport(5, 1))
	}
	for range scaled(20) {
		f.add("big", sampleReport(50, 1))
		f.add("paid", paidReport())
	}
	var plan struct{ ID int }
	e.API(http.MethodPost, "/plans", json.RawMessage(`{"name": "sale", "reason": "more buyers", "apps": [{"app": "big", "changes": [
		{"rule": "limit-7", "set": {"threshold": 90}}, {"rule": "total", "add": "limit", "set": {"desc": "d", "resource": "route-1", "threshold": 90}}]}]}`), &plan)
	time.Sleep(5 * time.Second)

	ago := func(days int) string { return time.Now().AddDate(0, 0, -days).UTC().Format(time.RFC3339) }
	fill := strings.NewReplacer(
		"{app}", "big", "{name}", "sre", "plans/{id}", fmt.Sprint("plans/", plan.ID), "{ago}", ago(e.days), "{old}", ago(e.days*2/3), "{day}", ago(1),
		"{before}", fmt.Sprint(e.releases), "{middle}", fmt.Sprint(e.releases/2), "{file}", harness.WriteFile(t, "big.yaml", e.Run("get", "--app", "big").Stdout),
		"{envoy}", harness.WriteFile(t, "envoy.yaml", envoyLimits()),
	)
	times := &timings{"\tfirst\tmedian\tp95\t"}
	defer func() { printTable(*times...) }() // also what was timed before a failure
	untimed := e.timeRoutes(times, session, fill)
	e.timeCommands(times, fill)
	e.timePaid(times, session)
	e.timePosts(times)
	e.timeCanary(times, session)
	fmt.Println("Not timed, as they redirect or need something that this run lacks:", strings.Join(untimed, ", "))
	if only.MatchString("disk") {
		printTable(e.disk()...)
	}
})

// timings are the rows of a table.
type timings []string

// add times do, unless its first call reports false. That call may fill a cache, so it is shown apart.
func (rows *timings) add(what string, boundMs float64, do func() bool) bool {
	if !only.MatchString(what) {
		return true
	}
	var times []float64
	// A slow call is made less often, so that the run ends.
	for start := time.Now(); len(times) <= 4**rounds && (len(times) <= *rounds || time.Since(start) < *runTime); {
		began := time.Now()
		if !do() {
			return false
		}
		times = append(times, time.Since(began).Seconds()*1000)
	}
	p95 := quantile(times[1:], 0.95)
	*rows = append(*rows, fmt.Sprintf("%s\t%.0f ms\t%.1f ms\t%.1f ms\t%s", what, times[0], median(times[1:]), p95, verdict(p95, boundMs, " ms")))
	return true
}

func (e *estate) timeRoutes(times *timings, session string, fill *strings.Replacer) (untimed []string) {
	for _, route := range readRoutes(e.t) {
		for _, query := range append(queries[route], "")[:max(len(queries[route]), 1)] {
			what, bound, status := strings.TrimSuffix(route+"?"+query, "?"), 50.0, 0
			if slices.Contains(wholeDocuments, route) {
				bound = 500
			}
			if times.add(what, bound, func() bool { status = e.read(session, fill.Replace(what)); return status == http.StatusOK }) {
				continue
			}
			if queries[route] != nil || status >= http.StatusInternalServerError {
				e.t.Fatalf("%s answered %d", what, status)
			}
			untimed = append(untimed, fmt.Sprintf("%s (%d)", route, status))
		}
	}
	return untimed
}

func (e *estate) timeCommands(times *timings, fill *strings.Replacer) {
	env := []string{"SLUICE_CONSOLE=" + e.URL, "SLUICE_TOKEN=" + harness.Token, "SLUICE_APP=big"}
	for _, command := range commands {
		var result harness.Result
		if !times.add("sluice "+command, 0, func() bool {
			result = harness.RunWith(e.t, env, "", strings.Fields(fill.Replace(command))...)
			return result.Code == 0
		}) {
			e.t.Fatalf("sluice %s: %s", command, result.Stderr)
		}
	}
}

// timeCall gives body the number of the call, from 1.
func (e *estate) timeCall(times *timings, method, path string, boundMs float64, body func(n int) any) {
	n := 0
	times.add(method+" /api/v1"+path, boundMs, func() bool {
		n++
		e.API(method, path, body(n), nil)
		return true
	})
}

// timeRead times a page or an API read that must succeed.
func (e *estate) timeRead(times *timings, what, session, path string, boundMs float64) {
	status := 0
	if !times.add(what, boundMs, func() bool { status = e.read(session, path); return status == http.StatusOK }) {
		e.t.Fatalf("%s answered %d", path, status)
	}
}

// timeCanary times the views that a canary adds to, while one runs in the largest app.
func (e *estate) timeCanary(times *timings, session string) {
	const during = "during a canary: "
	paths := []string{"/plans/{id}", "/api/v1/plans/{id}", "/apps/big/rules", "/apps/big/instances", "/apps/big/delete?name=limit-7"}
	if !slices.ContainsFunc(paths, func(path string) bool { return only.MatchString(during + path) }) {
		return
	}
	var outcome struct{ Plan struct{ ID int } }
	e.API(http.MethodPost, "/apps/big/key", json.RawMessage(`{
		"rule": "limit-5", "key": "user-9", "threshold": 7, "reason": "a trial", "canary": {"percent": 10}}`), &outcome)
	id := fmt.Sprint(outcome.Plan.ID)
	defer e.API(http.MethodPost, "/plans/"+id+"/end", map[string]string{"reason": "seen enough"}, nil)
	for _, path := range paths {
		e.timeRead(times, during+path, session, strings.Replace(path, "{id}", id, 1), 50)
	}
}

// timePosts has each write change a rule, so that each makes a release.
func (e *estate) timePosts(times *timings) {
	post := func(app, call string, boundMs float64, body func(n int) any) {
		e.timeCall(times, http.MethodPost, "/apps/"+app+"/"+call, boundMs, body)
	}
	post("big", "explain", 50, func(int) any { return map[string]string{"url": "/service-7/item"} })
	for _, app := range []struct {
		name           string
		rules, version int
	}{{"app-0", 20, e.versionOf("app-0")}, {"big", e.rules, e.versionOf("big")}} {
		documents := [][]byte{ruleDocument(app.rules, 70), ruleDocument(app.rules, 80)}
		times.add("PUT /api/v1/apps/"+app.name+"/rules", 500, func() bool {
			app.version = e.publish(app.name, app.version, documents[app.version%2])
			return true
		})
		post(app.name, "rollback", 500, func(n int) any { return map[string]any{"to": app.version - n%2, "reason": "undo"} })
		post(app.name, "import", 500, func(int) any {
			return map[string]any{"type": "envoy", "content": envoyLimits(), "desc": "imported", "dryRun": true}
		})
		post(app.name, "key", 500, func(n int) any {
			return map[string]any{"rule": "limit-0", "key": "user-7", "threshold": n, "reason": "a reseller"}
		})
	}
}

// readRoutes asks the router, so that a new page is timed without a word here.
func readRoutes(t harness.T) (routes []string) {
	check(t, "list the routes", chi.Walk(new(web.Server).Router(), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if method == http.MethodGet {
			routes = append(routes, route)
		}
		return nil
	}))
	slices.Sort(routes)
	return routes
}

// read fetches a page, an answer of the API, or the first frame of a page's charts.
func (e *estate) read(session, path string) (status int) {
	if !strings.Contains(path, "/live") {
		return harness.Send(e.t, http.MethodGet, e.URL+path, "", "Cookie: "+session, "Authorization: Bearer "+harness.Token).Status
	}
	conn := openCharts(e.t, e.Console, session, path, nil)
	defer func() { _ = conn.CloseNow() }()
	_, frame, err := conn.Reader(context.Background())
	if err == nil {
		_, err = io.Copy(io.Discard, frame)
	}
	check(e.t, "read a frame of "+path, err)
	return http.StatusOK
}
