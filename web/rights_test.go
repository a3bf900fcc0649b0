package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/alert"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/console/traffic/poller"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A level is how much a caller may do. Up to teamAdmin, each includes those before it.
type level int

const (
	nobody  level = iota
	anyUser       // an admin, but of another app
	appViewer
	appEditor
	appAdmin
	teamAdmin
	instance // of the app
)

// A right is the least level that a route serves, and a request that it would carry out.
type right struct {
	least      level
	query      string
	body       string
	editors    bool // only an editor of some app, which appViewer is not
	toInstance bool // an instance's token serves too
}

// rights has every route. {app} is "shop", {name} the user "wei" and {id} 1.
var rights = map[string]right{
	"GET /healthz":                  {},
	"GET /readyz":                   {},
	"GET /assets/{version}/*":       {},
	"GET /api/v1/openapi.json":      {},
	"GET /api/v1/rules.schema.json": {},
	"GET /login":                    {},
	"POST /login":                   {body: "name=wei&password=" + walkPassword},
	"POST /logout":                  {},
	"GET /setup":                    {},
	"POST /setup":                   {},

	"GET /":                          {least: anyUser},
	"GET /next-reset":                {least: anyUser, query: "window=day"},
	"GET /search":                    {least: anyUser, query: "q=o"},
	"GET /audit":                     {least: anyUser},
	"GET /apps":                      {least: anyUser},
	"POST /apps":                     {least: teamAdmin, body: "name=new"},
	"GET /account":                   {least: anyUser},
	"POST /account":                  {least: anyUser, body: "name=laptop"},
	"POST /account/password":         {least: anyUser, body: "password=x"},
	"POST /tokens/{id}/revoke":       {least: anyUser},
	"GET /team":                      {least: teamAdmin},
	"POST /team":                     {least: teamAdmin, body: "name=mo&role=admin"},
	"GET /team/{name}":               {least: teamAdmin},
	"POST /team/{name}":              {least: teamAdmin, body: "role=viewer"},
	"GET /team/{name}/tokens":        {least: teamAdmin},
	"POST /team/{name}/tokens":       {least: teamAdmin, body: "name=x"},
	"GET /signing-key":               {least: teamAdmin},
	"POST /signing-key":              {least: teamAdmin, body: "reason=x"},
	"POST /team/{name}/link":         {least: teamAdmin},
	"GET /apps/{app}":                {least: appViewer},
	"GET /apps/{app}/live":           {least: appViewer},
	"GET /apps/{app}/status":         {least: appViewer},
	"GET /apps/{app}/rules":          {least: appViewer},
	"GET /apps/{app}/history":        {least: appViewer},
	"GET /apps/{app}/diff":           {least: appViewer},
	"GET /apps/{app}/rule":           {least: appViewer, query: "name=cap"},
	"POST /apps/{app}/rule":          {least: appEditor, query: "kind=limit", body: "name=x&desc=x&resource=*&threshold=1"},
	"GET /apps/{app}/file":           {least: appViewer},
	"POST /apps/{app}/file":          {least: appEditor, body: "file={}"},
	"GET /apps/{app}/import":         {least: appViewer},
	"POST /apps/{app}/import":        {least: appEditor, body: `type=flow&desc=x&content=[{"resource":"x","count":1}]`},
	"GET /apps/{app}/delete":         {least: appEditor, query: "name=cap"},
	"POST /apps/{app}/delete":        {least: appEditor, query: "name=cap"},
	"GET /apps/{app}/move":           {least: appEditor, query: "name=two"},
	"POST /apps/{app}/move":          {least: appEditor, query: "name=two"},
	"GET /apps/{app}/rule-settings":  {least: appViewer},
	"POST /apps/{app}/rule-settings": {least: appEditor},

	"GET /apps/{app}/promote":   {least: appEditor},
	"POST /apps/{app}/promote":  {least: appEditor},
	"GET /apps/{app}/rollback":  {least: appEditor, query: "to=1"},
	"POST /apps/{app}/rollback": {least: appEditor, query: "to=1"},

	"GET /apps/{app}/instances":  {least: appViewer},
	"POST /apps/{app}/instances": {least: appAdmin, body: "name=gateways"},
	"GET /apps/{app}/settings":   {least: appAdmin},
	"POST /apps/{app}/settings":  {least: appAdmin, body: "archive=yes"},

	"GET /registry/machine":                        {},
	"POST /registry/machine":                       {},
	"GET /apps/{app}/resources":                    {least: appViewer},
	"GET /apps/{app}/sentinel":                     {least: appViewer},
	"GET /apps/{app}/bind":                         {least: appAdmin},
	"POST /apps/{app}/bind":                        {least: appAdmin},
	"GET /apps/{app}/unbind":                       {least: appAdmin},
	"POST /apps/{app}/unbind":                      {least: appAdmin},
	"GET /apps/{app}/adopt":                        {least: appEditor},
	"POST /apps/{app}/adopt":                       {least: appEditor},
	"GET /apps/{app}/overwrite":                    {least: appEditor},
	"POST /apps/{app}/overwrite":                   {least: appEditor},
	"GET /api/v1/apps/{app}/resources":             {least: appViewer},
	"GET /api/v1/apps/{app}/sentinel":              {least: appViewer},
	"PUT /api/v1/apps/{app}/sentinel":              {least: appAdmin, body: `{"reason": "x"}`},
	"POST /api/v1/apps/{app}/sentinel/unbind":      {least: appAdmin, body: `{"reason": "x"}`},
	"POST /api/v1/apps/{app}/drift/{id}/adopt":     {least: appEditor, body: `{"reason": "x"}`},
	"POST /api/v1/apps/{app}/drift/{id}/overwrite": {least: appEditor, body: `{"reason": "x"}`},

	"GET /apps/{app}/tiers":                 {least: appViewer},
	"POST /apps/{app}/tiers/find":           {least: appViewer, body: "key=a"},
	"GET /apps/{app}/tiers.csv":             {least: appViewer},
	"POST /apps/{app}/tiers":                {least: appEditor, body: "op=set&key=a&reason=x"},
	"POST /apps/{app}/tier-tokens":          {least: appAdmin, body: "name=billing"},
	"GET /api/v1/apps/{app}/tiers":          {least: appViewer},
	"GET /api/v1/apps/{app}/tiers.csv":      {least: appViewer},
	"GET /api/v1/apps/{app}/tier-feed":      {least: instance, toInstance: true},
	"POST /api/v1/apps/{app}/tiers":         {least: appEditor, body: `{"entries": [{"key": "a", "tier": ""}], "reason": "x"}`},
	"PUT /api/v1/apps/{app}/tiers/{key}":    {least: appEditor, body: `{"tier": "pro", "reason": "x"}`},
	"DELETE /api/v1/apps/{app}/tiers/{key}": {least: appEditor, query: "reason=x"},

	"GET /apps/{app}/keys":            {least: appViewer},
	"GET /apps/{app}/key":             {least: appEditor, query: "rule=cap&key=192.0.2.1"},
	"POST /apps/{app}/key":            {least: appEditor, query: "rule=cap&key=192.0.2.1&threshold=9"},
	"POST /apps/{app}/refusals":       {least: appViewer, body: "q=a"},
	"GET /apps/{app}/refusals":        {least: appViewer},
	"GET /apps/{app}/explain":         {least: appViewer},
	"POST /apps/{app}/explain":        {least: appViewer, body: "url=/1"},
	"GET /api/v1/apps/{app}/top-keys": {least: appViewer, query: "rule=cap"},
	"POST /api/v1/apps/{app}/key":     {least: appEditor, body: `{"rule": "cap", "key": "192.0.2.1", "block": true, "reason": "x"}`},
	"GET /api/v1/apps/{app}/refusals": {least: appViewer},
	"POST /api/v1/apps/{app}/explain": {least: appViewer, body: `{"url": "/1"}`},

	"GET /login/oidc":                   {},
	"GET /login/oidc/callback":          {},
	"GET /metrics":                      {least: teamAdmin}, // a viewer of all apps
	"GET /audit/export":                 {least: anyUser},
	"GET /alerts":                       {least: anyUser},
	"GET /channels":                     {least: teamAdmin},
	"POST /channels":                    {least: teamAdmin},
	"GET /channels/{name}":              {least: teamAdmin},
	"POST /channels/{name}":             {least: teamAdmin},
	"POST /channels/{name}/test":        {least: teamAdmin},
	"POST /channels/{name}/delete":      {least: teamAdmin},
	"GET /api/v1/audit/export":          {least: anyUser},
	"GET /api/v1/overview":              {least: anyUser},
	"GET /api/v1/alerts":                {least: anyUser},
	"POST /api/v1/alerts":               {least: appEditor, body: `{"name": "x", "app": "shop", "condition": "drift"}`},
	"POST /api/v1/channels":             {least: teamAdmin, body: `{}`},
	"PATCH /api/v1/channels/{name}":     {least: teamAdmin, body: `{}`},
	"DELETE /api/v1/channels/{name}":    {least: teamAdmin},
	"POST /api/v1/channels/{name}/test": {least: teamAdmin},

	// internal/console/alert tests who may change an alert that exists.
	"GET /alerts/new":                    {least: anyUser, editors: true},
	"POST /alerts/new":                   {least: appEditor, body: "name=y&app=shop&condition=drift"},
	"GET /alerts/{id}":                   {least: anyUser, editors: true},
	"POST /alerts/{id}":                  {least: anyUser, editors: true},
	"POST /alerts/{id}/delete":           {least: anyUser, editors: true},
	"GET /alerts/{id}/silence":           {least: anyUser, editors: true},
	"POST /alerts/{id}/silence":          {least: anyUser, editors: true},
	"POST /api/v1/alerts/{id}/silence":   {least: anyUser, editors: true, body: `{}`},
	"DELETE /api/v1/alerts/{id}/silence": {least: anyUser, editors: true},
	"PUT /api/v1/alerts/{id}":            {least: anyUser, editors: true, body: `{}`},
	"DELETE /api/v1/alerts/{id}":         {least: anyUser, editors: true},
	"GET /api/v1/channels":               {least: anyUser, editors: true},

	"GET /api/v1/apps":                 {least: anyUser, toInstance: true},
	"POST /api/v1/apps":                {least: teamAdmin, body: `{"name": "newer"}`},
	"POST /api/v1/apps/{app}/archive":  {least: appAdmin, body: `{"reason": "x"}`},
	"POST /api/v1/apps/{app}/restore":  {least: appAdmin, body: `{"reason": "x"}`},
	"GET /api/v1/apps/{app}/rules":     {least: appViewer, toInstance: true},
	"PUT /api/v1/apps/{app}/rules":     {least: appEditor, body: `{"baseVersion": 1, "reason": "x", "rules": {}}`},
	"POST /api/v1/apps/{app}/promote":  {least: appEditor, body: `{"reason": "x"}`},
	"POST /api/v1/apps/{app}/rollback": {least: appEditor, body: `{"to": 1, "reason": "x"}`},
	"POST /api/v1/apps/{app}/import":   {least: appEditor, body: `{"type": "flow", "content": "[]", "reason": "x"}`},
	"GET /api/v1/apps/{app}/releases":  {least: appViewer},
	"GET /api/v1/apps/{app}/diff":      {least: appViewer},
	"GET /api/v1/apps/{app}/instances": {least: appViewer},
	"GET /api/v1/apps/{app}/traffic":   {least: appViewer},
	"GET /api/v1/apps/{app}/uplink":    {least: instance, toInstance: true},
	// Usage.
	"GET /apps/{app}/usage":                  {least: appViewer, query: "key=alice"},
	"POST /apps/{app}/usage":                 {least: appViewer, body: "key=alice"},
	"POST /apps/{app}/usage/find":            {least: appViewer, body: "key=alice"},
	"POST /apps/{app}/usage/reset":           {least: appEditor, query: "rule=cap", body: "key=alice&why=x"},
	"POST /apps/{app}/usage/tier":            {least: appEditor, body: "key=alice&reason=x"},
	"GET /apps/{app}/usage.csv":              {least: appViewer},
	"GET /api/v1/apps/{app}/usage.csv":       {least: appViewer},
	"POST /api/v1/apps/{app}/usage/lookup":   {least: appViewer, body: `{"key": "alice"}`},
	"GET /api/v1/apps/{app}/usage":           {least: appViewer, query: "key=alice"},
	"POST /api/v1/apps/{app}/usage/reset":    {least: appEditor, body: `{"rule": "cap", "key": "alice", "reason": "x"}`},
	"POST /api/v1/apps/{app}/usage/exchange": {least: instance, toInstance: true, body: `{}`},
	// A plan's apps decide who may act on it, which the tests of control go through.
	"GET /plans":                      {least: anyUser},
	"POST /plans":                     {least: anyUser, editors: true, body: "name=sale"},
	"GET /apps/{app}/lint":            {least: appViewer},
	"GET /apps/{app}/advice":          {least: appViewer},
	"POST /plans/{id}/preview":        {least: anyUser, query: "app=shop"},
	"GET /api/v1/apps/{app}/lint":     {least: appViewer},
	"POST /api/v1/apps/{app}/lint":    {least: appViewer, body: `{"rules": {}}`},
	"GET /api/v1/apps/{app}/advice":   {least: appViewer},
	"POST /api/v1/apps/{app}/preview": {least: appViewer, body: `{"rules": {}}`},
	"GET /api/v1/plans/{id}/preview":  {least: anyUser, query: "app=shop", toInstance: true},

	"GET /plans/{id}":                 {least: anyUser},
	"POST /plans/{id}":                {least: anyUser},
	"GET /apps/{app}/plans":           {least: appViewer},
	"GET /apps/{app}/shadow":          {least: appEditor},
	"POST /apps/{app}/shadow":         {least: appEditor},
	"POST /apps/{app}/approval":       {least: appAdmin, body: "needed=no&why=x"},
	"GET /api/v1/plans":               {least: anyUser, toInstance: true},
	"POST /api/v1/plans":              {least: appEditor, body: `{"name": "test", "reason": "x", "apps": [{"app": "shop", "shadow": true}]}`},
	"GET /api/v1/plans/{id}":          {least: anyUser, toInstance: true},
	"POST /api/v1/plans/{id}/submit":  {least: anyUser, toInstance: true},
	"POST /api/v1/plans/{id}/approve": {least: anyUser, toInstance: true},
	"POST /api/v1/plans/{id}/reject":  {least: anyUser, toInstance: true},
	"POST /api/v1/plans/{id}/cancel":  {least: anyUser, toInstance: true},
	"POST /api/v1/plans/{id}/end":     {least: anyUser, toInstance: true},
	"POST /api/v1/plans/{id}/extend":  {least: anyUser, toInstance: true},
	"POST /api/v1/plans/{id}/keep":    {least: anyUser, toInstance: true},
	"POST /api/v1/plans/{id}/copy":    {least: anyUser, toInstance: true},
	"POST /api/v1/apps/{app}/shadow":  {least: appEditor, body: `{"reason": "x"}`},
	"PUT /api/v1/apps/{app}/approval": {least: appAdmin, body: `{"needsApproval": false, "reason": "x"}`},

	"GET /api/v1/audit":                       {least: anyUser},
	"GET /api/v1/signing-key":                 {least: anyUser, toInstance: true},
	"GET /api/v1/signing-key/status":          {least: teamAdmin},
	"POST /api/v1/signing-key/replace":        {least: teamAdmin, body: `{"reason": "x"}`},
	"GET /api/v1/tokens":                      {least: anyUser, toInstance: true},
	"POST /api/v1/tokens":                     {least: appAdmin, body: `{"app": "shop", "name": "x"}`},
	"DELETE /api/v1/tokens/{id}":              {least: anyUser, toInstance: true},
	"GET /api/v1/users":                       {least: teamAdmin},
	"POST /api/v1/users":                      {least: teamAdmin, body: `{"name": "bo", "role": "admin"}`},
	"PUT /api/v1/users/{name}":                {least: teamAdmin, body: `{"role": "editor"}`},
	"POST /api/v1/users/{name}/password-link": {least: teamAdmin},
}

const (
	walkPassword = "correct-horse"
	// hiddenDesc is in shop's rules and reasons, and so may reach only those who may view it.
	hiddenDesc = "only-for-shop"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type walk struct {
	*Server
	t        *testing.T
	url      string
	sessions map[level]string
	tokens   map[level]string
}

func startWalk(t *testing.T) *walk {
	db := must(store.Open(t.Context(), pgtest.URL(t)))
	t.Cleanup(db.Close)
	counts := traffic.New(db, traffic.Retention{Seconds: time.Hour, Minutes: time.Hour, Hours: time.Hour})
	w := &walk{t: t, sessions: map[level]string{}, tokens: map[level]string{}, Server: &Server{
		Control: must(control.New(t.Context(), db, counts, nil)), Auth: auth.New(db, ""),
		Java:       poller.New(db, counts, nil, poller.Networks{Senders: []netip.Prefix{netip.MustParsePrefix("::1/128")}}),
		ClientAddr: func(*http.Request) netip.Addr { return netip.IPv6Loopback() },
	}}
	w.Insight = insight.New(w.Control, db, counts)
	w.Uplink = uplink.New(w.Control, db, counts)
	w.Alerts = alert.New(db, counts, w.Insight.Overview, "")
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	workers.Go(func() { counts.Run(ctx) })
	server := httptest.NewServer(w.Router())
	t.Cleanup(func() { server.Close(); stop(); workers.Wait() })
	w.url = server.URL

	must(w.Control.Publish(ctx, record.System, control.Edit{App: "shop", Reason: hiddenDesc, Change: control.ReplaceAll(new(rules.Set))}))
	w.issue(record.System, "shop") // token 1, for revoking
	w.tokens[instance] = w.issue(record.System, "shop")
	must(w.Auth.AddUser(ctx, record.System, "wei", walkPassword, record.Rights{Role: record.NoRole}))
	in := func(app string, role record.Role) record.Rights {
		return record.Rights{Role: record.NoRole, Apps: map[string]record.Role{app: role}}
	}
	for l, rights := range map[level]record.Rights{
		anyUser: in("other", record.Admin), appViewer: in("shop", record.Viewer), appEditor: in("shop", record.Editor),
		appAdmin: in("shop", record.Admin), teamAdmin: {Role: record.Admin},
	} {
		link := must(w.Auth.AddUser(ctx, record.System, "user"+string(rune('0'+l)), "", rights))
		w.sessions[l] = must(w.Auth.UseLink(ctx, link, "", walkPassword, netip.IPv6Loopback()))
		w.tokens[l] = w.issue(must(w.Auth.Session(ctx, w.sessions[l])), "")
	}
	return w
}

func (w *walk) issue(actor record.Actor, app string) string {
	_, secret, err := w.Auth.IssueToken(w.t.Context(), actor, app, "a token")
	return must(secret, err)
}

func (w *walk) resetShop() {
	set := must(rules.Parse([]byte(`
routes:
  - {name: one, desc: ` + hiddenDesc + `, match: {paths: [/1]}, upstreams: [http://127.0.0.1:9]}
  - {name: two, desc: ` + hiddenDesc + `, match: {paths: [/2]}, upstreams: [http://127.0.0.1:9]}
limits: [{name: cap, desc: ` + hiddenDesc + `, resource: one, key: [ip], threshold: 5}]`)))
	must(0, w.Control.SetArchived(w.t.Context(), record.System, "shop", false, hiddenDesc))
	must(w.Control.Publish(w.t.Context(), record.System, control.Edit{App: "shop", Base: control.Live, Reason: hiddenDesc, Change: control.ReplaceAll(set)}))
}

func (w *walk) lastAudit() int64 {
	return must(w.Insight.Audit(w.t.Context(), record.System, record.AuditFilter{Limit: 1})).Entries[0].ID
}

var publishButton = regexp.MustCompile(`name="publish" value="(\w+)"`)

// send makes a route's request, and presses Publish if the answer offers that.
func (w *walk) send(route string, r right, headers ...string) (refused bool, status int, body string) {
	method, path, _ := strings.Cut(route, " ")
	path = strings.NewReplacer("{app}", "shop", "{name}", "wei", "{id}", "1", "*", "static/base.css").Replace(path)
	content := r.body
	if !strings.HasPrefix(path, "/api/") {
		content += "&reason=x"
	}
	request := must(http.NewRequest(method, w.url+path+"?"+r.query, strings.NewReader(content)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasSuffix(path, "/live") || strings.HasSuffix(path, "/uplink") {
		headers = append(headers, "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==")
		request.Body, request.ContentLength = nil, 0
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response := must(http.DefaultTransport.RoundTrip(request))
	defer response.Body.Close()
	if status = response.StatusCode; status != http.StatusSwitchingProtocols {
		body = string(must(io.ReadAll(response.Body)))
	}
	if button := publishButton.FindStringSubmatch(body); button != nil && method == http.MethodPost && !strings.Contains(r.body, "publish=") {
		r.body += "&publish=" + button[1]
		return w.send(route, r, headers...)
	}
	toLogin := strings.HasPrefix(response.Header.Get("Location"), "/login") && route != "POST /logout"
	return status == http.StatusUnauthorized || status == http.StatusForbidden || toLogin, status, body
}

func TestEveryRouteAsEveryCaller(t *testing.T) {
	w := startWalk(t)
	routes := 0
	must(0, chi.Walk(w.Router(), func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		route := method + " " + path
		r, listed := rights[route]
		if routes++; !listed {
			t.Errorf("say in rights who may use %s", route)
			return nil
		}
		api := strings.HasPrefix(path, "/api/") || path == "/metrics"
		for caller := nobody; caller <= instance; caller++ {
			w.resetShop()
			cookie, bearer := "Cookie: "+sessionCookie+"="+w.sessions[caller], "Authorization: Bearer "+w.tokens[caller]
			credential, wrongKind := cookie, bearer
			if api {
				credential, wrongKind = bearer, cookie
			}
			want := caller >= r.least && caller != instance || caller == instance && r.toInstance
			want = want && (!r.editors || caller != appViewer)
			before := w.lastAudit()
			if r.least == nobody {
				want, credential = true, "Cookie: "
			} else if refused, status, _ := w.send(route, r, wrongKind); !refused {
				t.Errorf("%s took the wrong kind of credential from level %d: %d", route, caller, status)
			}
			if !api && r.least != nobody && (method != http.MethodGet || strings.HasSuffix(path, "/live")) {
				if refused, status, _ := w.send(route, r, credential, "Origin: https://elsewhere.example"); !refused {
					t.Errorf("%s served another site for level %d: %d", route, caller, status)
				}
			}
			refused, status, body := w.send(route, r, credential)
			if refused == want || status >= http.StatusInternalServerError {
				t.Errorf("%s for level %d: status %d, want it served: %t", route, caller, status, want)
			}
			if !want && w.lastAudit() != before {
				t.Errorf("%s refused level %d, but did something", route, caller)
			}
			if caller < appViewer && strings.Contains(body, hiddenDesc) {
				t.Errorf("%s shows level %d an app that it may not view", route, caller)
			}
		}
		return nil
	}))
	if routes != len(rights) {
		t.Errorf("there are %d routes, and rights lists %d", routes, len(rights))
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	w := startWalk(t)
	var manyRoles strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&manyRoles, `"a%d": "viewer",`, i)
	}
	put := func(limit string) string {
		return `{"baseVersion": 1, "reason": "x", "rules": {"limits": [` + limit + `]}}`
	}
	for _, c := range []struct {
		route  string
		right  right
		status int
		want   string
	}{
		{"PUT /api/v1/apps/{app}/rules", right{body: put(`{"name": "a", "resource": "*", "threshold": 1}`)}, 422, `rule \"a\": desc: is required`},
		{"PUT /api/v1/apps/{app}/rules", right{body: put(`{"name": "a", "desc": "d", "resource": "*", "threshold": -1}`)}, 422, `rule \"a\": threshold`},
		{"PUT /api/v1/apps/{app}/rules", right{body: put(`{"name": "a", "desc": "d", "resource": "*", "treshold": 1}`)}, 422, `did you mean \"threshold\"`},
		{"PUT /api/v1/apps/{app}/rules", right{body: put(strings.Repeat(" ", maxAPIBody))}, 413, "over the limit"},
		{"POST /api/v1/plans", right{body: `{"apps": [` + strings.Repeat("{},", wire.MaxValues+1) + `{}]}`}, 413, "limit of 500000 values"},
		{"PUT /api/v1/apps/{app}/rules", right{body: put(`{"name": "a", "key": [` + strings.Repeat("1,", wire.MaxValues+1) + `1]}`)}, 422, `rule \"a\"`},
		{"PUT /api/v1/apps/{app}/rules", right{body: `{"reason": "x", "rules": {}}`}, 422, "baseVersion"},
		{"PUT /api/v1/apps/{app}/rules", right{body: `{"baseVersion": 1, "reason": "x"}`}, 422, "give the whole rule set"},
		{"PUT /api/v1/apps/{app}/rules", right{body: `{"baseVersion": 1, "resaon": "x"}`}, 400, "resaon"},
		{"PUT /api/v1/apps/a b/rules", right{body: `{"baseVersion": 0, "reason": "x", "rules": {}}`}, 422, "cannot name an app"},
		{"POST /api/v1/apps/{app}/rollback", right{body: `{"to": true, "reason": "x"}`}, 422, "to: this field cannot be"},
		{"POST /api/v1/users", right{body: `{"name": "u", "role": "none", "apps": {` + manyRoles.String() + `"a": "viewer"}}`}, 422, "at most 10000 apps"},
		{"GET /api/v1/apps/{app}/traffic", right{query: "from=yesterday"}, 400, "RFC 3339"},
		{"GET /api/v1/audit", right{query: "actor=%00"}, 400, "NUL"},
		{"GET /api/v1/apps/gone/rules", right{}, 404, `there is no app \"gone\"`},
	} {
		if _, status, body := w.send(c.route, c.right, "Authorization: Bearer "+w.tokens[teamAdmin]); status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s %.80s: got %d %s, want %d with %s", c.route, c.right.body, status, body, c.status, c.want)
		}
	}
	if app := must(w.Control.App(t.Context(), record.System, "shop")); app.Version != 1 {
		t.Errorf("the live version moved to %d", app.Version)
	}
}

func TestLoginLeadsOnlyToThisConsole(t *testing.T) {
	for next, want := range map[string]string{
		"/apps/shop?range=1h": "/apps/shop?range=1h", "": "/", "//elsewhere.example": "/", "https://elsewhere.example": "/",
		`/\elsewhere.example`: "/", "/\t/elsewhere.example": "/", "///elsewhere.example": "/",
	} {
		if got := localPath(next); got != want {
			t.Errorf("localPath(%q) = %q, want %q", next, got, want)
		}
	}
}
