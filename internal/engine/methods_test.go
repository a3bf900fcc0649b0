package engine

import (
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/request"
)

func TestARequestIsUnderTheRulesOfTheMethodThatItAsksFor(t *testing.T) {
	r := newRig(t, routes("create", "paths: /order, methods: POST", "drop", "paths: /order, methods: DELETE", "rest", "paths: /**")+
		"groups: [{name: G, match: {paths: /order, methods: GET}}]")
	for req, want := range map[string]string{
		"POST /order": "create: create",
		"POST /order|X-HTTP-Method-Override: DELETE": "create: create drop",
		"POST /order|x_http_method_override: delete": "create: create drop",
		"POST /order|X-HTTP-Method-Override: ":       "create: create",
		"POST /order?+.method=DELETE":                "create: create drop",
		"POST /order?%5Fmethod%00%=DELETE":           "create: create drop",
		"POST /order?_method=post":                   "create: create",
		"POST /order?a=1&_method=Delete":             "create: create drop",
		"POST /order?_method=PUT&_method=DELETE":     "create: create drop rest",
		"POST /order?_method=HEAD":                   "create: G create rest",
		"PUT /Order?_method=DELETE":                  "rest: drop rest",
	} {
		in := r.resourcesOf(send(req))
		c, _ := r.route(send(req))
		r.Drain(r.now)
		if got := c.chain + ": " + in; got != want {
			t.Errorf("%s gives %s, want %s", req, got, want)
		}
	}
}

func TestASemicolonInAQueryHidesNoKey(t *testing.T) {
	r := newRig(t, routes("all", "paths: /**")+`
limits: [{name: each, resource: all, key: "query:u", missing: skip, threshold: 1, window: 1h}]
access: [{name: bots, resource: all, key: "query:u", deny: [bot]}]`)
	r.wantStatuses(
		"403 GET /?a=1;u=bot", "403 GET /?u=bot;a=1", "200 GET /?u=bot%3Ba=1",
		"200 GET /?u=ann", "429 GET /?u=ann;x=1", "429 GET /?x=2;u=ann", "200 GET /?u=bob;x=1",
	)
}

// posted is a request with a body, and knows whether that was read.
type posted struct {
	*sent
	body string
	held *request.Held
}

func (p *posted) RawQuery() string { return p.query }

func (p *posted) Body(request.Wait) *request.Held {
	if p.held == nil {
		p.held = request.Hold(strings.NewReader(p.body), int64(len(p.body)))
	}
	return p.held
}

func TestABodyIsReadForItsMethodOnlyWhereThatHasRules(t *testing.T) {
	r := newRig(t, routes("all", "paths: /**")+`
groups: [{name: drop, match: {paths: /order, methods: DELETE}}, {name: idle, match: {paths: /cart, methods: DELETE}}]
limits: [{name: none, resource: drop, threshold: 0}, {name: total, resource: all, threshold: 100}]`)
	const form, multipart = "|Content-Type: application/x-www-form-urlencoded", "|Content-Type: multipart/form-data; boundary=b"
	for _, c := range []struct {
		head, body    string
		refused, read bool
	}{
		{"POST /order" + form, "a=1&_method=delete", true, true},
		{"POST /order" + multipart, "--b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nDELETE\r\n--b--\r\n", true, true},
		{"post /order" + form, "_method=delete", true, true},
		{"POST /order" + form, "method=delete", false, true},
		{"POST /order|Content-Type: application/x-ndjson", "{}", false, false},
		{"POST /order|Content-Type: application/json", `{"_method": "DELETE"}`, true, true},
		{"POST /order|Content-Type: text/plain|Content_Type: a/json", `{"_method": "DELETE"}`, true, true},
		{"POST /order" + form + "; charset=utf-16", "%00_%00m%00e%00t%00h%00o%00d=%00D", true, true},
		{"POST /cart|Content-Type: application/json", `{"_method": "DELETE"}`, false, false},
		{"POST /cart" + form, "_method=delete", false, false},
	} {
		req := &posted{sent: send(c.head), body: c.body}
		_, v := r.route(req)
		if refused, read := v.Refusal != nil, req.held != nil; refused != c.refused || read != c.read {
			t.Errorf("%s with %q: refused is %t, and read %t", c.head, c.body, refused, read)
		}
		if req.held != nil {
			req.held.Release()
		}
	}
}

func BenchmarkPost(b *testing.B) {
	const ruleFile = `
groups: [{name: drop, match: {paths: /order, methods: DELETE}}, {name: edit, match: {paths: /order, methods: PUT}}]
limits: [{name: none, resource: drop, threshold: 0}]`
	for name, path := range map[string]string{"DELETE has a rule": "/order", "DELETE has none": "/cart"} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, routes("all", "paths: /**")+ruleFile)
			req := &posted{sent: send("POST " + path + "|Content-Type: application/json"), body: `{"sku": "a-1", "count": 2}`}
			var c Call
			b.ReportAllocs()
			for b.Loop() {
				if r.Route(&c, req, r.now).Refusal != nil {
					b.Fatal("refused")
				}
				c.Finish(Success, r.now)
				if req.held != nil {
					req.held.Release()
					req.held = nil
				}
			}
		})
	}
}
