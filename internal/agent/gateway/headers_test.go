package gateway

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
)

func TestResponseHeadersAreOnTheGatewaysOwnAnswers(t *testing.T) {
	t.Parallel()
	const edits = "responseHeaders: {set: {Access-Control-Allow-Origin: '*', Cache-Control: max-age=60}}"
	g := start(t, Options{}, routeTo(deadBackend(t), edits)+
		"limits: [{name: l, desc: d, resource: all, threshold: 1, window: 1h, refusal: {headers: {cache-control: no-store}}}]")
	for _, want := range []string{"502 [*] [max-age=60]", "429 [*] [no-store]"} {
		got := g.get("/")
		equal(t, "answer", fmt.Sprint(got.StatusCode, got.Header[allowOriginField], got.Header["Cache-Control"]), want)
	}
}

func TestTheUpstreamLearnsWhatARedirectNeeds(t *testing.T) {
	t.Parallel()
	upstream := "http://" + backend(t, echo)
	open := start(t, Options{}, "")
	behind := start(t, Options{TrustedProxies: must(request.ParseProxies([]string{"127.0.0.0/8"}))}, "")
	const claims = "Host: a\r\nX-Forwarded-Prefix: /outer/\r\nX-Forwarded-Proto: https\r\nVia: 1.1 cdn"
	for _, c := range []struct {
		g                            *testGateway
		fields, target, header, want string
	}{
		{open, "", "/api/x", "Host: a", "[] [80] [1.1 sluice]"},
		{open, "stripPrefix: 2", "/api/v1/x", "Host: [::1]:8080", "[/api/v1] [8080] [1.1 sluice]"},
		{open, "stripPrefix: 1", "/api", "Host: 10.0.0.1", "[/api] [80] [1.1 sluice]"},
		{open, "stripPrefix: 2", `//a.test;x/\b,c/x`, "Host: a", "[/a.test/%5Cb%2Cc] [80] [1.1 sluice]"},
		{open, `rewrite: {regex: "^/api/(.*)", to: /$1}`, "/api/x", "Host: a", "[/api] [80] [1.1 sluice]"},
		{open, "stripPrefix: 1", "/api/x", claims, "[/api] [80] [1.1 cdn, 1.1 sluice]"},
		{open, "stripPrefix: 1, requestHeaders: {add: {X-Forwarded-Prefix: /own}, set: {X-Forwarded-Proto: https}, remove: Via}",
			"/api/x", "Host: a", "[/own] [443] []"},
		{behind, "stripPrefix: 1", "/api/x", claims, "[/outer/api] [443] [1.1 cdn, 1.1 sluice]"},
		{behind, "", "/api/x", claims + "\r\nX-Forwarded-Port: 8443", "[/outer/] [8443] [1.1 cdn, 1.1 sluice]"},
	} {
		c.g.apply(routeTo(upstream, c.fields))
		h := c.g.ask("GET " + c.target + " HTTP/1.1\r\n" + c.header + "\r\n\r\n").seen(t).Header
		equal(t, c.target+" with "+c.fields, fmt.Sprint(h["X-Forwarded-Prefix"], h["X-Forwarded-Port"], h["Via"]), c.want)
	}
}

func TestStrippingCannotChangeWhereAHiddenSlashLeads(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, routeTo("http://"+backend(t, echo), "stripPrefix: 1"))
	g.get("/a%2Fb/admin%2Fusers").expect(t, 400, "not valid")
	equal(t, "target", g.get("/a/admin%2Fusers").seen(t).Target, "/admin%2Fusers")
}

func TestTheTighterFiguresWin(t *testing.T) {
	t.Parallel()
	upstream := backend(t, func(w http.ResponseWriter, r *http.Request) {
		if left := r.FormValue("left"); left != "" {
			w.Header().Set(engine.LimitHeader, "500")
			w.Header().Set(engine.RemainingHeader, left)
		}
		w.WriteHeader(must(strconv.Atoi(r.FormValue("status"))))
	})
	g := start(t, Options{}, routeTo("http://"+upstream)+
		"limits: [{name: l, desc: d, resource: all, key: path, threshold: 100, window: 1h}]")
	for target, want := range map[string]string{
		"/a?status=429&left=0":   "[500] [0] 0",
		"/b?status=200&left=7":   "[500] [7] 0",
		"/c?status=200&left=400": "[100] [99] 1",
		"/d?status=200&left=x":   "[100] [99] 1",
		"/e?status=200":          "[100] [99] 1",
		"/f?status=429":          "[] [] 0",
	} {
		h := g.get(target).Header
		got := fmt.Sprint(h.Values(engine.LimitHeader), h.Values(engine.RemainingHeader), len(h.Values(engine.ResetHeader)))
		equal(t, target, got, want)
	}
}

func TestCORS(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		var reached atomic.Int64
		upstream := p.backend(func(w http.ResponseWriter, _ *http.Request) {
			reached.Add(1)
			w.Header().Set(allowOriginField, "*")
		})
		g := start(t, Options{}, routeTo(upstream, "cors: {origins: ['https://*.shop.test', 'http://localhost:*'], methods: [GET, PUT], "+
			"headers: Authorization, exposeHeaders: X-Total, credentials: true, maxAge: 10m}")+
			"limits: [{name: l, desc: d, resource: all, threshold: 3, window: 1h, refusal: {headers: {X-Queue: 7}}}]")
		ask := func(origin, method, headers string) reply {
			return do(p.client, g.request("OPTIONS", "/", nil,
				"Origin", origin, engine.PreflightMethod, method, engine.PreflightHeaders, headers))
		}
		for _, origin := range []string{"https://m.shop.test", "https://a.b.shop.test", "http://localhost", "http://localhost:3000"} {
			got := ask(origin, "PUT", "authorization")
			got.expect(t, 204, "")
			for name, want := range map[string]string{
				allowOriginField: origin, allowCredentialsField: "true", "Access-Control-Allow-Methods": "PUT",
				"Access-Control-Allow-Headers": "authorization", "Access-Control-Max-Age": "600",
			} {
				equal(t, name, strings.Join(got.Header[name], "|"), want)
			}
		}
		for _, c := range [][4]string{
			{"https://m.shop.test.evil.test", "PUT", "", "origin"}, {"https://evilshop.test", "PUT", "", "origin"},
			{"null", "PUT", "", "origin"},
			{"http://localhost", "DELETE", "", "method"}, {"http://localhost", "PUT", "authorization,x-other", "headers"},
		} {
			got := ask(c[0], c[1], c[2])
			got.expect(t, 403, c[3])
			equal(t, "a grant to "+c[0], got.Header.Get(allowOriginField), "")
		}
		equal(t, "preflights passed on", reached.Load(), 0)

		var got reply
		for _, c := range [][2]string{
			{"http://localhost", "200 [http://localhost] [Origin]"}, {"https://evil.test", "200 [] [Origin]"}, {"", "200 [] [Origin]"},
			{"http://localhost", "429 [http://localhost] [Origin]"},
		} {
			got = do(p.client, g.request("GET", "/", nil, "Origin", c[0]))
			equal(t, "from "+c[0], fmt.Sprint(got.StatusCode, got.Header[allowOriginField], got.Header["Vary"]), c[1])
		}
		for _, name := range []string{"X-Total", "Retry-After", "X-Queue"} {
			equal(t, name+" is exposed", strings.Contains(got.Header.Get(exposeHeadersField), name), true)
		}
	})
}

func TestRepeatedAndMalformedValuesAreRead(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(echo))+`access:
- {name: c, desc: d, resource: all, key: "cookie:s", deny: [bot, 张三]}
- {name: h, desc: d, resource: all, key: "header:X-User", deny: bot}`)
		for _, header := range [][]string{
			{"Cookie", "s=张三"}, {"Cookie", "s=bot" + strings.Repeat(";a", 3000)}, {"Cookie", "s=ann", "Cookie", "s=bot"},
			{"X-User", "ann", "X-User", "bot"}, {"X_User", "bot"},
		} {
			do(p.client, g.request("GET", "/", nil, header...)).expect(t, 403, "")
		}
		do(p.client, g.request("GET", "/", nil, "X-User", "ann", "Cookie", "s=ann")).expect(t, 200, "")
	})
}
