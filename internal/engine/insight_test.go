package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func counted(key string, pass, block, shadow int64) wire.KeyCount {
	return wire.KeyCount{KeyID: wire.KeyID{Key: key}, Pass: pass, Block: block, Shadow: shadow}
}

func TestFewKeysAreCountedExactly(t *testing.T) {
	r := newRig(t, `limits:
- {name: hard, resource: job, key: ['arg:0'], threshold: 30, window: 1h}
- {name: soft, resource: job, key: ['arg:0'], threshold: 10, window: 1h, mode: shadow}
- {name: all, resource: job, threshold: 1e6}`)
	var hard, soft []wire.KeyCount
	for n := int64(ExactKeys); n > 0; n-- {
		key := "user-" + strconv.FormatInt(n, 10)
		r.burst(int(n), withArgs(key))
		passed := min(n, 30)
		hard, soft = append(hard, counted(key, passed, n-passed, 0)), append(soft, counted(key, passed, 0, max(passed-10, 0)))
	}
	keys := r.Drain(r.now).Keys
	if want := (wire.RuleKeys{Top: hard}); !reflect.DeepEqual(keys["hard"], want) {
		t.Errorf("got %v, want %v", keys["hard"], want)
	}
	if len(keys) != 2 || !slices.Contains(keys["soft"].Top, soft[0]) || !slices.Contains(keys["soft"].Top, soft[85]) {
		t.Errorf("got %v, want %v for the shadow rule", keys, soft)
	}
	if again := r.Drain(r.now); again.Keys != nil || again.Refusals != nil {
		t.Errorf("a second Drain gave %+v", again)
	}
}

func TestBusyKeysStandOutOfAFlood(t *testing.T) {
	const calls = 100_000
	r, c := newRig(t, `limits: [{name: l, resource: job, key: ['arg:0'], threshold: 1e9}]`), new(Call)
	random, truth := rand.New(rand.NewPCG(1, 2)), map[string]int64{}
	for i := range calls {
		key := "once-" + strconv.Itoa(i)
		switch n := random.IntN(100); {
		case n < 20:
			key = "steady-" + strconv.Itoa(n%4)
		case n < 70 && i > calls*3/4:
			key = "late"
		}
		truth[key]++
		r.Enter(c, new(withArgs(key)), r.now)
	}
	keys := r.Drain(r.now).Keys["l"]
	if total := keys.Cut(0).Others; total != calls || keys.Others == 0 || len(keys.Top) > ExactKeys {
		t.Fatalf("%d keys and %d others account for %d calls", len(keys.Top), keys.Others, total)
	}
	for i, k := range keys.Top {
		if k.Pass > truth[k.Key] || i < 5 && (truth[k.Key] == 1 || k.Pass < truth[k.Key]/2) {
			t.Errorf("place %d is %s with %d of its %d calls", i, k.Key, k.Pass, truth[k.Key])
		}
	}
}

func TestAShownKeyMeansThatValueAloneInAList(t *testing.T) {
	for _, tc := range []struct {
		key, value string
		hashed     bool
	}{
		{"header:X-User", "alice", false}, {"header:X-User", "a,b/c 名", false}, {"header:X-User", "10.0.0.0/8", true},
		{"header:X-User", "a\xff", true}, {"header:X-User", "a\x00", true}, {"header:X-User", HashValue("bob"), true},
		{"header:X-User", strings.Repeat("x", 5000), true}, {"header:Authorization", "Bearer abc", true},
		{"header:x-api-key", "abc", true}, {"query:access_token", "abc", true}, {"cookie:id", "abc", true},
		{"ip', 'header:X-User", "a,b", false}, {"ip', 'cookie:id", "abc", true},
	} {
		req := func(value string) Entry {
			header := http.Header{"X-User": {value}, "Authorization": {value}, "X-Api-Key": {value}, "Cookie": {"id=" + value}}
			u := &url.URL{Path: "/", RawQuery: "access_token=" + url.QueryEscape(value)}
			return Entry{Resource: "job", Request: &request.Std{R: &http.Request{URL: u, Header: header, RemoteAddr: "[2001:db8::1]:80"}}}
		}
		r := newRig(t, "limits: [{name: l, resource: job, key: ['"+tc.key+"'], threshold: 1, window: 1h}]")
		r.burst(2, req(tc.value))
		report := r.Drain(r.now)
		shown := report.Keys["l"].Top[0].Key
		if report.Refusals[0].Key != shown || tc.hashed != (strings.HasPrefix(shown, hashPrefix) && shown != tc.value) {
			t.Errorf("%s %q shows as %q, and in a refusal as %q", tc.key, tc.value, shown, report.Refusals[0].Key)
		}
		quoted, _ := json.Marshal(shown)
		r.apply("access: [{name: a, resource: job, key: ['" + tc.key + "'], deny: [" + string(quoted) + "]}]")
		if r.burst(1, req(tc.value)) != 0 || r.burst(1, req("bob"))+r.burst(1, req("10.1.2.3")) != 2 {
			t.Errorf("%s: denying %q does not deny %q alone", tc.key, shown, tc.value)
		}
	}
}

func TestARefusalHoldsNoSecret(t *testing.T) {
	r := newRig(t, "{}")
	r.SetSource(Source{Seq: 7})
	r.apply(`routes: [{name: reset, match: {paths: ['/reset/{token}/{step}']}, upstreams: ['http://127.0.0.1:1']}]
limits: [{name: l, resource: reset, key: [path], threshold: 0}]`)
	r.route(&fakeRequest{
		method: "GET", host: "Shop.test:80", path: "/reset/s3cr%65t/two;jsessionid=s3cret", client: netip.MustParseAddr("192.0.2.1"),
		header: http.Header{"X-Request-Id": {"id-1"}},
	})
	r.SetSource(Source{Seq: 8})
	r.apply("{}")
	report := r.Drain(r.now)
	got := report.Refusals[0]
	want := wire.Refusal{
		At: got.At, Seq: 7, Rule: "l", Resource: "reset", Status: 429, RetryMs: got.RetryMs, RequestID: "id-1", Client: "192.0.2.1",
		KeyID: wire.KeyID{Key: HashValue("/reset/s3cret/two")}, Method: "GET", Host: "shop.test", Path: "/reset/******/two",
	}
	if text, _ := json.Marshal(report); got != want || strings.Contains(string(text), "s3cr") {
		t.Errorf("got %s, want %+v", text, want)
	}
}

func TestACanaryThatComesAndGoesWithinOneReportIsNamed(t *testing.T) {
	r := newRig(t, "{}")
	for _, canary := range []int64{0, 4, 0} {
		r.SetSource(Source{Seq: 7, Canary: canary})
		r.apply(`limits: [{name: l, resource: job, threshold: 0}]`)
		r.burst(1, withArgs())
		r.now += int64(time.Millisecond)
	}
	report := r.Drain(r.now)
	slices.SortFunc(report.Refusals, func(a, b wire.Refusal) int { return cmp.Compare(a.At, b.At) })
	var ofRefusals []int64
	for _, refusal := range report.Refusals {
		ofRefusals = append(ofRefusals, refusal.Canary)
	}
	if report.Canary != 4 || !slices.Equal(ofRefusals, []int64{0, 4, 0}) {
		t.Errorf("the report names canary %d, and its refusals %v", report.Canary, ofRefusals)
	}
	if next := r.Drain(r.now); next.Canary != 0 {
		t.Errorf("the next report names canary %d", next.Canary)
	}
}

func TestALongCanaryIsNamedUpToTheReportInWhichItEnds(t *testing.T) {
	r := newRig(t, "{}")
	r.SetSource(Source{Seq: 7, Canary: 4})
	r.apply("{}")
	named := []int64{r.Drain(r.now).Canary, r.Drain(r.now).Canary}
	r.SetSource(Source{Seq: 8})
	r.apply("{}")
	named = append(named, r.Drain(r.now).Canary, r.Drain(r.now).Canary)
	if !slices.Equal(named, []int64{4, 4, 4, 0}) {
		t.Errorf("the reports name the canaries %v", named)
	}
}

func TestAStormOfRefusalsIsSampledAndHidesNobody(t *testing.T) {
	r := newRig(t, `limits: [{name: l, resource: job, key: ['arg:0'], threshold: 0}]`)
	for _, want := range []int{refusalBurst, refusalRate} {
		r.burst(3000, withArgs("bot"))
		for _, customer := range []string{"ann", "bob", "cat"} {
			r.burst(1, withArgs(customer))
		}
		report := r.Drain(r.now)
		listed := len(report.Refusals)
		customers := len(slices.DeleteFunc(report.Refusals, func(r wire.Refusal) bool { return r.Key == "bot" }))
		if listed-customers != want || customers < 2 || int64(listed)+report.Unlisted != 3003 { // two keys may share a bit
			t.Errorf("%d listed, %d of them customers, and %d unlisted", listed, customers, report.Unlisted)
		}
	}
}

func TestExplain(t *testing.T) {
	r := newRig(t, `routes: [{name: order, match: {paths: [/order/**]}, upstreams: ['http://127.0.0.1:1']}]
groups: [{name: writes, match: {methods: [POST]}}, {name: reads, match: {methods: [GET]}}]
access: [{name: bots, resource: '*', key: [ip], deny: [192.0.2.0/24], mode: shadow}]
limits:
- {name: user, resource: order, key: ['header:X-User'], threshold: 0, exceptions: {vip: 1}, window: 1h}
- {name: item, resource: writes, key: ['query:item'], missing: skip, threshold: 5}
- {name: partner, resource: order, origin: partner, threshold: 5}
- {name: browse, resource: reads, threshold: 5}
system: [{name: shed, maxQps: 100}]`)
	explain := func(user string) (x wire.Explanation, effects []string) {
		req := &fakeRequest{
			method: "POST", path: "/x/../order//1", header: http.Header{"X-User": {user}}, client: netip.MustParseAddr("192.0.2.9"),
		}
		x = r.Explain(Entry{Request: req}, r.now)
		for _, m := range x.Rules {
			effects = append(effects, m.Rule+" "+string(m.Effect))
		}
		return x, effects
	}
	for range 2 { // asking uses nothing up
		x, effects := explain("vip")
		want := []string{"bots refuses", "user counts", "item other-key", "partner other-caller", "shed counts"}
		if x.Route != "order" || !slices.Equal(x.Groups, []string{"writes"}) || !slices.Equal(effects, want) ||
			x.RefusedBy != "" || !x.Rules[1].Exception {
			t.Errorf("got %+v", x)
		}
	}
	if x, _ := explain("ann"); x.RefusedBy != "user" || x.Status != 429 {
		t.Errorf("got %+v", x)
	}
}

// BenchmarkHotKeys is BenchmarkThreeLimits over all stripes at 100,000 calls a
// second, with the Drain of each second, and with and without the sketches.
func BenchmarkHotKeys(b *testing.B) {
	for _, keys := range []int{50, 10_000} {
		for _, sketched := range []bool{false, true} {
			b.Run(fmt.Sprintf("%d-keys/sketched=%t", keys, sketched), func(b *testing.B) {
				r, requests, calls := newRig(b, shop(1, "algorithm: token-bucket, threshold: 1e6")), busyRequests(keys), make([]Call, 17)
				r.current.Load().hasKeys = sketched
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					now := epoch + int64(i)*10_000
					r.Enter(&calls[i%len(calls)], &Entry{Resource: "order", Request: &requests[i%keys]}, now)
					if i%100_000 == 99_999 {
						r.Drain(now)
					}
				}
			})
		}
	}
}
