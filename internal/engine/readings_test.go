package engine

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// sent is a request as a gateway gets it.
type sent struct {
	request.None
	method, path, query string
	fields              []string
}

// send reads a request line without its version, and header lines after each |.
func send(text string) *sent {
	lines := strings.Split(text, "|")
	method, target, _ := strings.Cut(lines[0], " ")
	path, query, _ := strings.Cut(target, "?")
	return &sent{method: method, path: path, query: query, fields: lines[1:]}
}

func (r *sent) Method() string                              { return r.method }
func (r *sent) Path() string                                { return r.path }
func (r *sent) Client() netip.Addr                          { return netip.AddrFrom4([4]byte{192, 0, 2, 1}) }
func (r *sent) QueryValues(name string, to *request.Values) { to.AddQuery(r.query, name) }

func (r *sent) HeaderValues(wanted string, to *request.Values) {
	for _, line := range r.fields {
		name, value, _ := strings.Cut(line, ": ")
		to.AddField(name, value, wanted)
	}
}

// routes writes routes from their names and matches.
func routes(namesAndMatches ...string) string {
	file := "routes:\n"
	for i := 0; i < len(namesAndMatches); i += 2 {
		file += fmt.Sprintf("- {name: %s, upstreams: 'http://u', match: {%s}}\n", namesAndMatches[i], namesAndMatches[i+1])
	}
	return file
}

// wantStatuses sends requests in turn. Each is written after the status that it must get.
func (r *rig) wantStatuses(steps ...string) {
	r.t.Helper()
	for _, step := range steps {
		want, req, _ := strings.Cut(step, " ")
		status := http.StatusOK
		if _, v := r.route(send(req)); v.Refusal != nil {
			status = v.Refusal.Status
		}
		if fmt.Sprint(status) != want {
			r.t.Errorf("%.120s: got %d", step, status)
		}
	}
}

func TestARequestKeepsItsRouteAndIsUnderThoseOfItsOtherReadings(t *testing.T) {
	r := newRig(t, routes(
		"order", "paths: /order/**", "camel", "paths: /createOrder", "upper", "paths: /Twin", "lower", "paths: /twin",
		"health", "paths: /read/health, methods: GET", "read", "paths: /read/**, methods: GET", "regex", `regex: '/v\d/pay'`,
		"glob", "paths: '/файлы/*.pdf'", "b", "paths: /q, query: {v: b}", "a", "paths: /q, query: {v: {prefix: a}}",
		"beta", "paths: /h, headers: {X-Beta: 'yes'}", "rest", "paths: /**",
	)+"groups: [{name: G, match: {paths: '/admin/{page}', methods: GET}}]")
	for req, want := range map[string]string{
		"GET /order/ABC":                  "order: order",
		"GET /Order/1":                    "rest: order rest",
		"GET /%4Frder/1":                  "rest: order rest",
		"GET /ORDER%2F1":                  "rest: order rest",
		"GET /createOrder":                "camel: camel",
		"GET /createorder":                "rest: camel rest",
		"GET /Twin":                       "upper: lower upper",
		"GET /twin":                       "lower: lower upper",
		"GET /V2/Pay":                     "rest: regex rest",
		"GET /ФАЙЛЫ/a.PDF":                "rest: glob rest",
		"GET /READ/health":                "rest: health rest",
		"HEAD /read/health":               "rest: health rest",
		"HEAD /Read/1":                    "rest: read rest",
		"POST /read/1":                    "rest: rest",
		"HEAD /ADMıN/users":               "rest: G rest",
		"GET /q?v=b&v=b":                  "b: b",
		"GET /q?v=a&v=b":                  "b: a b rest",
		"GET /q?v=c&v=a":                  "a: a rest",
		"GET /q?V=b":                      "rest: b rest",
		"GET /h|X-Beta: no|x-beta: yes":   "beta: beta rest",
		"GET /h|X_Beta: yes":              "rest: beta rest",
		"GET /order%3Bx/1":                "rest: order rest",
		`GET /%3Bx\y%2Forder`:             "rest: order rest",
		"GET /order/1;jsessionid=7":       "order: order",
		"GET /order%2F..%2Fcreateorder/x": "rest: order rest",
	} {
		in := r.resourcesOf(send(req))
		c, _ := r.route(send(req))
		r.Drain(r.now)
		if got := c.chain + ": " + in; got != want {
			t.Errorf("%s gives %s, want %s", req, got, want)
		}
	}
}

func TestARequestWithNoRouteSpendsNoRoutesQuota(t *testing.T) {
	r := newRig(t, routes("order", "paths: /order")+"limits: [{name: l, resource: order, threshold: 1}]")
	r.wantStatuses("200 GET /Order", "200 GET /order", "429 GET /order")
}

func TestAServiceReadsDotSegmentsBothWays(t *testing.T) {
	r := newRig(t, "groups: [{name: g, match: {paths: /admin/**}}]\nlimits: [{name: l, resource: g, threshold: 0}]")
	for _, path := range []string{"/admin/../x", "/admin/%2e%2e/x", "/x/../admin/y", "/x//../admin", "/Admin/x"} {
		if v := r.enter(Entry{Resource: "job", Inbound: true, HTTP: true, Request: send("GET " + path)}); refuser(v) != "l" {
			t.Errorf("%s: %+v", path, v)
		}
	}
}

func TestAPathKeyWithTooManyReadingsIsOnNoAllowList(t *testing.T) {
	r := newRig(t, "access: [{name: a, resource: job, key: path, allow: /open}]")
	for _, path := range []string{"/admin;%2F..%2Fopen", "/open;%2F..%2Fopen"} {
		if v := r.enter(Entry{Resource: "job", Request: send("GET " + path)}); refuser(v) != "a" {
			t.Errorf("%s: %+v", path, v)
		}
	}
}

func TestADoubtfulPathEarnsNoHighPriority(t *testing.T) {
	r := newRig(t, "groups: [{name: pay, match: {paths: /pay/**}, priority: high}, {name: find, match: {paths: /find}, priority: low}]")
	for path, want := range map[string]limit.Priority{
		"/pay/1;x": limit.High, "/pay/..%2Ffind": limit.Low, "/Pay": limit.Normal, "/Find": limit.Low,
	} {
		if c, _ := r.route(send("GET " + path)); c.priority() != want {
			t.Errorf("%s has priority %v, want %v", path, c.priority(), want)
		}
	}
}

func keyedRig(t *testing.T, section, fields string) *rig {
	return newRig(t, routes("item", "paths: '/item/{id}/**'", "rest", "paths: /**")+section+": [{name: l, resource: '*', "+fields+"}]")
}

func TestEachReadingOfAKeyIsCounted(t *testing.T) {
	for key, steps := range map[string][]string{
		"'query:u'": {
			"200 GET /?u=x&u=x", "429 GET /?u=r1&u=x", "429 GET /?u=x&u=r2", "429 GET /?u=r3&%75=%78&u=r4", "429 GET /?u=r5&U=x",
			"200 GET /?u=r1&u=r2", "429 GET /?u=r2",
		},
		"'header:X-User'": {"200 GET /|X-User: x", "429 GET /|X-User: r1|X-User: x", "429 GET /|X_User: x", "200 GET /|X-User: r1"},
		"'cookie:s'": {
			"200 GET /|Cookie: s=x", "429 GET /|Cookie: s=r1; s=x", "429 GET /|Cookie: s=r2|Cookie: s=x", `429 GET /|Cookie: s="x"`,
			"429 GET /|Cookie: s=%78", "429 GET /|Cookie: s=r3; a=1, s=x", "429 GET /|Cookie: s=r4;S=x", "200 GET /|Cookie: s=X",
		},
		"'query:u', 'cookie:s'": {"200 GET /?u=x|Cookie: s=y", "429 GET /?u=r&u=x|Cookie: s=%79; s=r", "200 GET /?u=X|Cookie: s=y"},
		"path":                  {"200 GET /a/b", "429 GET /A/b", "429 GET /a%2Fb", "429 GET /a/b%3Bx", "200 GET /a/c"},
		"'param:id'": {
			"200 GET /item/aB", "429 GET /ITEM/aB", "429 GET /item/aB%2Fx", "429 GET /item/aB%3Bx", "200 GET /item/ab",
		},
		"origin": {"200 GET /|X-Sluice-Origin: x", "429 GET /|X-Sluice-Origin: r|X-Sluice-Origin: x"},
	} {
		t.Run(key, func(t *testing.T) {
			keyedRig(t, "limits", "threshold: 1, window: 1h, key: ["+key+"]").wantStatuses(steps...)
		})
	}
}

// A proxy in front sets X-User for whoever has signed in, and passes X_User on as it came.
func TestAnotherSpellingOfAHeaderSpendsNobodyElsesQuota(t *testing.T) {
	keyedRig(t, "limits", "threshold: 1, window: 1h, key: 'header:X-User'").wantStatuses(
		"400 GET /|X-User: eve|X_User: ann", "200 GET /|X-User: ann", "200 GET /|X-User: eve|X_User: eve",
	)
	keyedRig(t, "limits", "threshold: 1, window: 1h, key: origin").wantStatuses(
		"400 GET /|X-Sluice-Origin: eve|X_Sluice_Origin: pay", "200 GET /|X-Sluice-Origin: pay",
	)
}

func TestExceptionsAndFiltersHoldForEverySpelling(t *testing.T) {
	keyedRig(t, "limits", "threshold: 9, key: path, exceptions: {/Export: 0}").
		wantStatuses("429 GET /export", "429 GET /EXPORT", "200 GET /x")
	keyedRig(t, "limits", "threshold: 0, key: path, keyFilter: {prefix: /Ex}").wantStatuses("429 GET /export", "200 GET /x")
	keyedRig(t, "limits", "threshold: 0, key: path, keyFilter: {regex: /Ex.*}").wantStatuses("429 GET /export", "200 GET /x")
	keyedRig(t, "limits", "threshold: 0, key: 'cookie:s', exceptions: {'"+HashValue("s%3Avip")+"': 9}").
		wantStatuses("200 GET /|Cookie: s=s%3Avip", "429 GET /|Cookie: s=s%3Avip; s=other")
}

func TestListsJudgeEachReading(t *testing.T) {
	keyedRig(t, "access", "key: 'cookie:s', deny: [bot, 张三, a%40b]").wantStatuses(
		"403 GET /|Cookie: s=张三", "403 GET /|Cookie: s=%E5%BC%A0%E4%B8%89", "403 GET /|Cookie: s=bot"+strings.Repeat(";", 3000),
		"403 GET /|Cookie: s=ann; s=bot", "403 GET /|Cookie: s = bot ", "403 GET /|Cookie: s=a@b",
		"200 GET /|Cookie: s=ann; t=bot", "200 GET /",
	)
	keyedRig(t, "access", "key: 'query:u', allow: ann").
		wantStatuses("200 GET /?u=ann&u=ann", "403 GET /?u=ann&u=bob", "403 GET /?u=ann&u=")
	keyedRig(t, "access", "key: path, deny: /Admin").wantStatuses("403 GET /admin", "403 GET /ADMIN/", "200 GET /admins")
	keyedRig(t, "access", "key: path, allow: /open").wantStatuses("200 GET /open", "403 GET /Open", "403 GET /open;x")
}

func TestTooManyValuesAreRefusedByTheRuleThatReadsThem(t *testing.T) {
	batch := func(n int) (query string) {
		for i := range n {
			query += fmt.Sprint("&u=", i)
		}
		return "GET /?" + query
	}
	keyedRig(t, "limits", "threshold: 9, key: 'query:u'").wantStatuses("200 "+batch(maxKeyReadings), "400 "+batch(maxKeyReadings+1))
	keyedRig(t, "limits", "threshold: 9, key: 'query:u', mode: shadow").wantStatuses("200 " + batch(maxKeyReadings+1))
	keyedRig(t, "limits", "threshold: 9, key: 'query:other'").wantStatuses("200 " + batch(maxKeyReadings+1))
	keyedRig(t, "access", "key: 'query:u', deny: bot").wantStatuses("403 " + batch(maxKeyReadings+1) + "&u=bot")
	keyedRig(t, "limits", "threshold: 0, origin: x").wantStatuses("400 GET /|X-Sluice-Origin: r|X-Sluice-Origin: x")
}

func TestReportsNameTheValueThatWasRefused(t *testing.T) {
	r := keyedRig(t, "limits", "threshold: 9, key: 'query:u', exceptions: {x: 0}")
	r.wantStatuses("200 GET /?u=a&u=b", "429 GET /?u=r&u=x")
	report := r.Drain(r.now)
	counts := report.Rules["l"]
	if counts.Pass != 1 || counts.Block != 1 || report.Refusals[0].Key != "x" || len(report.Keys["l"].Top) != 4 {
		t.Errorf("got %+v", report)
	}
	x := r.Explain(Entry{Request: send("GET /?u=r&u=x")}, r.now)
	if x.RefusedBy != "l" || len(x.Rules) != 2 || x.Rules[1].Key != "x" || x.Rules[1].Effect != wire.EffectRefuses {
		t.Errorf("explained as %+v", x)
	}
}

func TestEachValuesPlaceIsFreed(t *testing.T) {
	r := keyedRig(t, "limits", "algorithm: concurrency, threshold: 1, key: 'query:u'")
	held := new(Call)
	r.Route(held, send("GET /?u=a&u=b"), r.now)
	r.wantStatuses("429 GET /?u=a", "429 GET /?u=b")
	held.Finish(Success, r.now)
	r.wantStatuses("200 GET /?u=a", "200 GET /?u=b")
}

const preflight = "OPTIONS /x|Origin: https://shop.example|Access-Control-Request-Method: PUT"

func TestPreflightsSkipLimitsWhoseKeyTheyCannotCarry(t *testing.T) {
	for _, key := range []string{"'header:Authorization'", "'cookie:s', missing: reject", "[ip, 'header:X-User'], missing: shared"} {
		keyedRig(t, "limits", "threshold: 0, key: "+key).wantStatuses(
			"200 "+preflight, "429 OPTIONS /x", "429 "+preflight+"|Authorization: a|Cookie: s=1|X-User: 1")
	}
	for _, key := range []string{"ip", "'query:u'", "'header:User-Agent'"} {
		keyedRig(t, "limits", "threshold: 0, key: "+key).wantStatuses("429 " + preflight)
	}
}

func TestAPreflightTakesTheRouteOfWhatItAsksFor(t *testing.T) {
	r := newRig(t, `
routes:
- {name: beta, match: {paths: /x, headers: {X-Beta: "yes"}}, upstreams: "http://u", cors: {origins: "*"}}
- {name: put, match: {paths: /x, methods: PUT}, upstreams: "http://u", cors: {origins: "*"}}
- {name: rest, match: {paths: /**}, upstreams: "http://u"}
limits: [{name: l, resource: "*", threshold: 0}]`)
	for req, want := range map[string]string{
		preflight: "put",
		preflight + "|Access-Control-Request-Headers: accept, x-beta": "beta",
		strings.Replace(preflight, "PUT", "POST", 1):                  "",
	} {
		x := r.Explain(Entry{Request: send(req)}, r.now)
		if x.Preflight != (want != "") || x.Preflight && x.Route != want || x.Preflight == (x.RefusedBy == "l") {
			t.Errorf("%s: %+v", req, x)
		}
	}
}

func TestARefusalsOwnHeadersReplaceTheStandardOnes(t *testing.T) {
	r := keyedRig(t, "limits", "threshold: 0, refusal: {headers: {retry-after: 30, Cache-Control: no-store}}")
	_, v := r.route(send("GET /"))
	got := http.Header{}
	v.Headers(got.Add)
	if fmt.Sprint(got["Retry-After"], got["Cache-Control"], got["X-Ratelimit-Reason"]) != "[30] [no-store] [l]" {
		t.Errorf("got %v", got)
	}
}

func TestOddSpellingsOfOrdinaryRequestsAllocateNothing(t *testing.T) {
	r, c := keyedRig(t, "limits", "threshold: 1e9, key: [path, 'cookie:s']"), new(Call)
	req := send("GET /Item/Ab%20c|Cookie: a=1; s=s%3A1")
	if allocs := testing.AllocsPerRun(100, func() { r.Route(c, req, r.now) }); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}
