package engine

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Property tests draw the same cases on every run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

// resourcesOf names the routes and groups that count a request.
func (r *rig) resourcesOf(req request.Request) string {
	r.route(req)
	return strings.Join(slices.Sorted(maps.Keys(r.Drain(r.now).Resources)), " ")
}

func TestPathsSlipPastNoRule(t *testing.T) {
	r := newRig(t, `
routes:
- {name: order, match: {paths: [/api/order/**]}, upstreams: ["http://127.0.0.1:1"]}
- {name: rest, match: {paths: [/**]}, upstreams: ["http://127.0.0.1:1"]}
groups: [{name: create, match: {paths: [/api/order/create]}}]`)
	for raw, want := range map[string]string{
		"/api/order/create":              "/api/order/create: create order",
		"/api/order/create/":             "/api/order/create/: create order",
		"//api//order/create":            "//api//order/create: create order",
		"/api/%6Frder/create;x=1":        "/api/%6Frder/create;x=1: create order",
		"/api;v=1/;/order/create":        "/api;v=1/;/order/create: create order rest",
		"/x/../api/./order/create":       "/api/order/create: create order",
		"/x//%2e%2E/api/order/create/.":  "/api/order/create/: create order",
		"/../x/..;y/api/order/create":    "/api/order/create: create order",
		"/api/order/..":                  "/api/: rest",
		"/api/order%2Fcreate":            "/api/order%2Fcreate: create order rest",
		"/x/..%2fapi/order/create":       "/x/..%2fapi/order/create: create order rest",
		`/api\order%5Ccreate`:            `/api\order%5Ccreate: create order rest`,
		"/api/order/create%2F..%2F..%2F": "/api/order/create%2F..%2F..%2F: order rest",
		"/api/order/%2563reate":          "/api/order/%2563reate: order",
		"/.well-known/...":               "/.well-known/...: rest",
		"*":                              "*: ",
	} {
		req := &fakeRequest{path: raw}
		in := r.resourcesOf(req)
		c, _ := r.route(req)
		r.Drain(r.now)
		if got := c.Path() + ": " + in; got != want {
			t.Errorf("%s gives %s, want %s", raw, got, want)
		}
	}
	for _, raw := range []string{
		"/a%", "/a%zz", "/a%+1", "/a%00", "/api/order/create#x", "a/b", "/x;%2F..%2Fapi/order/create", "/a%5Cb%2F..%2Fapi",
	} {
		if _, v := r.route(&fakeRequest{path: raw}); v.Refusal == nil || v.Refusal.Status != http.StatusBadRequest {
			t.Errorf("%s: %+v", raw, v)
		}
	}
}

func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"/a/**/b", "/{id:[0-9]{2}}.{ext}", "/a/{*rest}", `/{a:\}}?*`, "/%zz*", `\Qa`, "^*a"} {
		f.Add(seed, "/a/12.json")
	}
	f.Fuzz(func(t *testing.T, text, raw string) {
		for _, m := range []rules.Match{{Paths: []string{text}}, {Regex: []string{text}}} {
			r, p := &rig{New(), t, epoch}, new(request.Path)
			set := &rules.Set{Groups: []*rules.Group{{Meta: rules.Meta{Name: "g", Desc: "g"}, Match: m}}}
			if r.Apply(set) != nil || p.Read(raw, false) != nil || raw == "*" {
				continue
			}
			want := slices.ContainsFunc(append(p.Others, p.Plain), func(reading string) bool {
				_, asSent := patternsOf(m)[0].match(reading, "", false)
				_, anyCase := patternsOf(m)[0].match(reading, "", true)
				return asSent || anyCase
			})
			if found := r.resourcesOf(&fakeRequest{path: raw}) == "g"; found != want {
				t.Fatalf("%+v on %q: the index says %v", m, raw, found)
			}
		}
	})
}

func TestIndexAgreesWithTryingEachRoute(t *testing.T) {
	segments := map[string]string{"a": "/a", "b": "/b", "ab": "/ab", "*": "/[^/]+", "a*": "/a[^/]*", "?b": "/[^/]b", "**": "(/[^/]+)*"}
	hosts := map[string]string{"": ".*", "x.y": `x\.y`, "*.y": `[^.]+\.y`, "**.y": `([^.]+\.)*y`, "x.*": `x\.[^.]+`}
	rapid.Check(t, func(t *rapid.T) {
		set, naive := new(rules.Set), []*regexp.Regexp{}
		for i := range rapid.IntRange(1, 12).Draw(t, "routes") {
			ant, regex := "", ""
			for _, s := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(segments))), 1, 4).Draw(t, "pattern") {
				ant, regex = ant+"/"+s, regex+segments[s]
			}
			m := rules.Match{Paths: []string{ant}}
			if rapid.Bool().Draw(t, "asRegex") {
				m = rules.Match{Regex: []string{regex}}
			}
			host := rapid.SampledFrom(slices.Sorted(maps.Keys(hosts))).Draw(t, "host")
			m.Hosts = strings.Fields(host)
			meta := rules.Meta{Name: fmt.Sprint(i), Desc: "d"}
			set.Routes = append(set.Routes, &rules.Route{Meta: meta, Match: m, Upstreams: []string{"http://u"}})
			naive = append(naive, regexp.MustCompile("^"+hosts[host]+" "+regex+"$"))
		}
		e, c := New(), new(Call)
		if err := e.Apply(set); err != nil {
			t.Fatal(err)
		}
		for range 40 {
			req := &fakeRequest{
				host: rapid.SampledFrom([]string{"y", "x.y", "w.x.y", "x.z"}).Draw(t, "to"),
				path: "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab", "bb"}), 1, 5).Draw(t, "path"), "/"),
			}
			want := slices.IndexFunc(naive, func(re *regexp.Regexp) bool { return re.MatchString(req.host + " " + req.path) })
			e.Route(c, req, epoch)
			if c.Route() != want {
				t.Fatalf("%s%s takes route %d, want %d", req.host, req.path, c.Route(), want)
			}
		}
	})
}

func TestPathVariables(t *testing.T) {
	for _, tc := range [][3]string{
		{"paths: ['/items/{id}']", "/items/%37;x/", "7"},
		{"paths: ['/**/{id}/z']", "/a/b/c/z", "c"},
		{"paths: ['/{id:[0-9]{2}}.{ext}']", "/12.json", "12"},
		{"paths: ['/files/{*id}']", "/files/a/b", "/a/b"},
		{"paths: ['/商品/{id}']", "/%E5%95%86%E5%93%81/1", "1"},
		{`regex: ['/v\d/(?P<id>\w+)']`, "/v2/abc", "abc"},
	} {
		r := newRig(t, "groups: [{name: g, match: {"+tc[0]+"}}]\n"+
			"limits: [{name: l, resource: '*', key: ['param:id'], threshold: 1, exceptions: {'"+tc[2]+"': 0}}]")
		if c, v := r.route(&fakeRequest{path: tc[1]}); v.Refusal == nil {
			id, _ := c.Param("id")
			t.Errorf("%s on %s: id is %q, want %q", tc[0], tc[1], id, tc[2])
		}
	}
}

func TestMatchingANetHTTPRequest(t *testing.T) {
	r := newRig(t, `
groups:
- {name: cookie, match: {headers: {cookie: {}}}}
- {name: header, match: {headers: {x-beta: {prefix: y}}}}
- {name: exact, match: {headers: {x-beta: "yes"}, query: {q: {}}}}
- {name: unlike, match: {headers: {x-beta: "no"}}}
- {name: host, match: {hosts: [shop.example.com]}}
- {name: method, match: {methods: [POST]}}
- {name: query, match: {query: {q: a b}}}
limits: [{name: l, resource: '*', key: ["cookie:sid"], missing: skip, threshold: 0}]`)
	req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://Shop.Example.com.:8080/?x=%zz&%71=a+b", nil)
	req.Header.Set("X-Beta", "yes")
	if got := r.resourcesOf(&request.Std{R: req}); got != "exact header host method query" {
		t.Errorf("in %q", got)
	}
	req.Header.Set("Cookie", "a=1; sid=2")
	v := r.enter(Entry{Resource: "job", Inbound: true, HTTP: true, Request: &request.Std{R: req}})
	if refuser(v) != "l" || len(r.Drain(r.now).Resources) != 7 {
		t.Errorf("with the cookie: %+v", v)
	}
}
