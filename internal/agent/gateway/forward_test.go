package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/request"
)

func TestRequestsArriveAsSent(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(echo)))
		for _, size := range []int{0, 1, 3000, smallBuffer, maxHeld, maxHeld + 1, 5 << 20} {
			body := strings.Repeat("0123456", size/7+1)[:size]
			for _, reader := range []io.Reader{strings.NewReader(body), io.MultiReader(strings.NewReader(body))} {
				got := do(p.client, g.request("POST", "/a%2Fb/c?x=%20&y", reader, "X-Two", "1", "X-Two", "2")).seen(t)
				equal(t, "request", got.Method+" "+got.Target, "POST /a%2Fb/c?x=%20&y")
				equal(t, "X-Two", strings.Join(got.Header["X-Two"], "|"), "1|2")
				equal(t, "an added Content-Type", got.Header.Get("Content-Type"), "")
				equal(t, fmt.Sprintf("a body of %d from a %T", size, reader), got.Body, body)
			}
		}
	})
}

func TestFormsAreNotEncodedAgain(t *testing.T) {
	t.Parallel()
	const form = "preamble\r\n--b\r\ncontent-disposition: form-data; name=a\r\n\r\n1\r\n--b--\r\n"
	g := start(t, Options{}, routeTo("http://"+backend(t, echo)))
	req := g.request("POST", "/", strings.NewReader(form), "Content-Type", "multipart/form-data; boundary=b")
	equal(t, "body", do(newClient(t, new(http.Transport)), req).seen(t).Body, form)
}

func TestRoutesMatchOnEachPartOfARequest(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, strings.Replace(routeTo(p.backend(echo)), "paths: [/**]",
			"paths: [/a/*], methods: [PUT], hosts: ['*.test'], headers: {x-canary: 'on'}, query: {v: {prefix: '2'}}", 1))
		for want, cases := range map[int][][4]string{
			200: {{"PUT", "/a/b?v=21", "Shop.test:80", "on"}},
			404: {{"GET", "/a/b?v=2", "s.test", "on"}, {"PUT", "/b?v=2", "s.test", "on"}, {"PUT", "/a/b?v=1", "s.test", "on"},
				{"PUT", "/a/b?v=2", "other", "on"}, {"PUT", "/a/b?v=2", "s.test", "off"}},
		} {
			for _, c := range cases {
				req := g.request(c[0], c[1], nil, "X-Canary", c[3])
				req.Host = c[2]
				equal(t, fmt.Sprint(c), do(p.client, req).StatusCode, want)
			}
		}
	})
}

func TestAnswersArriveAsSent(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Content-Type"] = nil
			w.Header()["Set-Cookie"] = []string{"a=1; Path=/", "a=2; Path=/x"}
			w.Header().Set("X-Big", strings.Repeat("b", 60_000))
			switch r.URL.Path {
			case "/204":
				w.WriteHeader(http.StatusNoContent)
			case "/304":
				w.WriteHeader(http.StatusNotModified)
			default:
				w.WriteHeader(http.StatusTeapot)
				says("<html>")(w, r)
			}
		})))
		for _, c := range []struct {
			method, path string
			status       int
			text         string
		}{
			{"GET", "/", 418, "<html>"}, {"HEAD", "/", 418, ""},
			{"GET", "/204", 204, ""}, {"GET", "/304", 304, ""}, {"GET", "/", 418, "<html>"},
		} {
			got := do(p.client, g.request(c.method, c.path, nil))
			got.expect(t, c.status, "")
			equal(t, "body", got.text, c.text)
			equal(t, "cookies", strings.Join(got.Header["Set-Cookie"], "|"), "a=1; Path=/|a=2; Path=/x")
			equal(t, "an added Content-Type", got.Header.Get("Content-Type"), "")
			equal(t, "a long field", len(got.Header.Get("X-Big")), 60_000)
			if c.status == 418 {
				equal(t, "length", got.ContentLength, 6)
			}
		}
	})
}

func TestTrailersPassBothWays(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "X-Declared")
			echo(w, r)
			w.Header().Set("X-Declared", "1")
			w.Header().Set(http.TrailerPrefix+"X-Undeclared", "2")
		})))
		req := g.request("POST", "/", io.MultiReader(strings.NewReader("data")))
		req.Trailer = http.Header{"X-Sum": {"abc"}}
		got := do(p.client, req)
		equal(t, "the request's trailer", got.seen(t).Trailer.Get("X-Sum"), "abc")
		equal(t, "the answer's trailers", got.Trailer.Get("X-Declared")+got.Trailer.Get("X-Undeclared"), "12")
	})
}

func TestPaths(t *testing.T) {
	t.Parallel()
	upstream := "http://" + backend(t, echo)
	g := start(t, Options{}, "")
	for _, c := range []struct{ fields, target, want string }{
		{"", "/a/../b/./c%2Fd?q=/../", "/b/c%2Fd?q=/../"},
		{"", "/a/%2e%2e/b", "/b"},
		{"", "http://shop.test/abs?q", "/abs?q"},
		{"stripPrefix: 1", "/api/order/?q", "/order/?q"},
		{"stripPrefix: 2", "//api/;x/order/1", "/1"},
		{"stripPrefix: 3", "/api", "/"},
		{"prefixPath: /v2/", "/order", "/v2/order"},
		{`stripPrefix: 1, rewrite: {regex: "^/old/(?<rest>.*)", to: "/new/${rest}"}, prefixPath: /v2`, "/api/old/7?q", "/v2/new/7?q"},
		{`rewrite: {regex: "^/files(.*)", to: "$1"}`, "/filesx", "/x"},
	} {
		g.apply(routeTo(upstream, c.fields))
		equal(t, c.target+" with "+c.fields, g.get(c.target).seen(t).Target, c.want)
	}
	for _, target := range []string{"/files../secret", "/files%2e%2e;x/secret", "/files/..%2Fsecret", `/files/..\secret`} {
		g.get(target).expect(t, 400, "not valid")
	}
}

func TestHeaderEditsAndHost(t *testing.T) {
	t.Parallel()
	address := backend(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", "secret")
		w.Header().Set("X-Kept", "1")
		echo(w, r)
	})
	g := start(t, Options{}, routeTo("http://"+address,
		"requestHeaders: {remove: [x-drop, X-Forwarded-Host], set: {X-Set: new}, add: {X-Add: '2'}}",
		"responseHeaders: {remove: [server], add: {X-Kept: '2'}}"))
	got := g.ask("GET / HTTP/1.1\r\nHost: a\r\nX-DROP: 1\r\nx-set: old\r\nX-Add: 1\r\n\r\n")
	h := got.seen(t).Header
	equal(t, "request", fmt.Sprint(h["X-Drop"], h["X-Forwarded-Host"], h["X-Set"], h["X-Add"]), "[] [] [new] [1 2]")
	equal(t, "answer", fmt.Sprint(got.Header["Server"], got.Header["X-Kept"]), "[] [1 2]")
	for fields, want := range map[string]string{
		"": address, "preserveHost: true": "shop.test", "requestHeaders: {set: {host: inner}}": "inner",
	} {
		g.apply(routeTo("http://"+address, fields))
		equal(t, "Host with "+fields, g.get("/").seen(t).Host, want)
	}
}

func TestOnlyEndToEndFieldsPassAndUnchanged(t *testing.T) {
	t.Parallel()
	heads := make(chan string, 1)
	g := start(t, Options{}, routeTo(rawBackend(t, func(w *wire) {
		heads <- w.head()
		w.send("HTTP/1.1 200 OK\r\nConnection: x-hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\nContent-Length: 0\r\n\r\n")
	})))
	const kept = "cookie: b=\"2\";a;  c=%\r\nSOAPAction: x\r\nCookie: d=4\r\n"
	got := g.ask("GET / HTTP/1.1\r\nHost: a\r\nConnection: X-Hop, upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: x\r\n" +
		"X-Hop: 1\r\nKeep-Alive: 1\r\nTE: gzip\r\nProxy-Authorization: x\r\n" + kept + "\r\n")
	head := await(t, "the request", heads)
	for _, name := range []string{"Connection", "Upgrade", "HTTP2-Settings", "X-Hop", "Keep-Alive", "TE", "Proxy-Authorization"} {
		equal(t, name+" forwarded", strings.Contains(head, "\n"+name+":"), false)
		equal(t, name+" returned", got.Header.Get(name), "")
	}
	equal(t, "fields kept as written", strings.Contains(head, kept), true)
}

func TestOnlyTrustedProxiesSpeakForClients(t *testing.T) {
	t.Parallel()
	const claiming = "GET / HTTP/1.1\r\nHost: shop.test\r\nX-Forwarded-For: 192.0.2.1\r\nX-Forwarded-For: 192.0.2.2\r\n" +
		"X-Forwarded-Proto: https\r\nX_Real_IP: 192.0.2.2\r\nX-Sluice-Origin: pay\r\n\r\n"
	ruleFile := routeTo("http://"+backend(t, echo)) + "access: [{name: ban, desc: d, resource: all, key: [ip], deny: [192.0.2.9]}]"
	for _, c := range []struct {
		proxies []string
		want    string
		banned  int
	}{
		{nil, "[127.0.0.1] [http] [shop.test] [] []", 200},
		{[]string{"127.0.0.0/8"}, "[192.0.2.1, 192.0.2.2, 127.0.0.1] [https] [shop.test] [192.0.2.2] [pay]", 403},
	} {
		g := start(t, Options{TrustedProxies: must(request.ParseProxies(c.proxies))}, ruleFile)
		h := g.ask(claiming).seen(t).Header
		got := fmt.Sprint(h["X-Forwarded-For"], h["X-Forwarded-Proto"], h["X-Forwarded-Host"], h["X_real_ip"], h["X-Sluice-Origin"])
		equal(t, "forwarded", got, c.want)
		g.ask(strings.ReplaceAll(claiming, "192.0.2.2", "192.0.2.9")).expect(t, c.banned, "")
	}
}

func TestRequestID(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(requestIDField, r.Header.Get(requestIDField))
			echo(w, r)
		})))
		ids := map[string]bool{}
		for _, given := range []string{"", "", "mine", strings.Repeat("x", maxRequestID+1)} {
			got := do(p.client, g.request("GET", "/", nil, requestIDField, given))
			id := strings.Join(got.seen(t).Header[requestIDField], "|")
			equal(t, "returned", strings.Join(got.Header[requestIDField], "|"), id)
			equal(t, id+" is as given, or new", id == "mine" || len(id) == 32, true)
			ids[id] = true
		}
		equal(t, "four IDs, one of them mine", len(ids) == 4 && ids["mine"], true)
	})
}

func TestNoRulesAndNoRoute(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, "")
	g.get("/").expect(t, 503, "no rules have arrived")
	g.apply(strings.Replace(routeTo(deadBackend(t)), "/**", "/api/**", 1))
	got := g.get("/other")
	got.expect(t, 404, `{"code":404,"message":"no route`)
	equal(t, "type", got.Header.Get("Content-Type"), "application/json")
}

func TestRefusalsAndPassHeaders(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(echo))+`limits:
- {name: by-header, desc: private words, resource: all, key: [header:x-user], missing: skip, threshold: 2, window: 1h}
- {name: by-query, desc: d, resource: all, key: [query:user], missing: skip, threshold: 2, window: 1h}
- {name: by-cookie, desc: d, resource: all, key: [cookie:user], missing: skip, threshold: 2, window: 1h, refusal: {redirect: /wait}}`)
		for rule, as := range map[string]func(user string) *http.Request{
			"by-header": func(user string) *http.Request { return g.request("GET", "/", nil, "X-User", user) },
			"by-query":  func(user string) *http.Request { return g.request("GET", "/?a=1&us%65r="+user, nil) },
			"by-cookie": func(user string) *http.Request { return g.request("GET", "/", nil, "Cookie", "a=1; user="+user) },
		} {
			for _, left := range []string{"1", "0"} {
				h := do(p.client, as("ann")).Header
				equal(t, rule, h.Get("X-RateLimit-Remaining")+" of "+h.Get("X-RateLimit-Limit"), left+" of 2")
				equal(t, "has a reset", h.Get("X-RateLimit-Reset") != "", true)
			}
			got := do(p.client, as("ann"))
			equal(t, "reason", got.Header.Get("X-RateLimit-Reason"), rule)
			equal(t, "has Retry-After", got.Header.Get("Retry-After") != "", true)
			equal(t, "shows desc", strings.Contains(got.text, "private"), false)
			if rule == "by-cookie" {
				equal(t, "redirect", got.Header.Get("Location"), "/wait")
			} else {
				got.expect(t, 429, `"message"`)
			}
			do(p.client, as("bob")).expect(t, 200, "")
		}
	})
}
