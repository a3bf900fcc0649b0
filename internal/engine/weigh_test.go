package engine

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// onePlace are the kinds of rule that weigh calls. Each has room for one call, and no queue.
var onePlace = map[string]string{
	"total":    "limits: [{name: l, resource: '*', algorithm: concurrency, threshold: 1, %s}]",
	"adaptive": "limits: [{name: l, resource: '*', algorithm: adaptive, threshold: 1, maxWait: 0s, %s}]",
	"system":   "system: [{name: l, maxConcurrency: 1, %s}]",
}

func everyRoute(file string) string { return routes("all", "paths: /**") + file }

// occupy takes the one place, as somebody else.
func occupy(r *rig) {
	entry := from("203.0.113.9")
	entry.Inbound = true
	r.begin(entry)
}

// lastOf sends a request ten times, with each # in it made a new number, and returns the last verdict.
func lastOf(r *rig, text string) (v Verdict) {
	for i := range 10 {
		_, v = r.route(send(strings.ReplaceAll(text, "#", fmt.Sprint(i))))
	}
	return v
}

func TestARefusalNamesTheHeavyKey(t *testing.T) {
	const client = "192.0.2.1"
	user := wire.KeyID{By: "header:X-User", Key: "bot"}
	for kind, file := range onePlace {
		for _, tc := range []struct {
			keys, request string
			want          wire.KeyID
		}{
			{"'header:X-User', ip", "GET /|X-User: bot", user},
			{"'header:X-User', ip", "GET /|X-User: u#", wire.KeyID{By: "ip", Key: client}},
			{"'header:X-User', ip", "GET /", wire.KeyID{By: "ip", Key: client}},
			{"'header:X-User'", "GET /", wire.KeyID{By: "header:X-User", Key: client, Missing: true}},
			{"'header:X-User'", "GET /|X-User: u#|X-User: bot", user},
			{"'header:X-User'", "GET /|X-User: bot|X-User: u#", user},
			{"'header:X-User'", "GET /|X-User: |X-User: bot", user},
			{"'header:X-User'", "GET /|X-User: u#|X_User: bot", user},
			{"'query:u'", "GET /?u=u#&u=bot", wire.KeyID{By: "query:u", Key: "bot"}},
		} {
			r := newRig(t, everyRoute(fmt.Sprintf(file, "fairBy: ["+tc.keys+"]")))
			occupy(r)
			v, headers := lastOf(r, tc.request), http.Header{}
			v.SetHeaders(headers)
			report := r.Drain(r.now)
			logged := report.Refusals[len(report.Refusals)-1]
			got := wire.KeyID{By: logged.By, Key: logged.Key, Missing: logged.Missing}
			if got != tc.want || headers.Get(HeavyKeyHeader) != string(tc.want.By) {
				t.Errorf("%s, %q: logged %+v and answered %v, want %+v", kind, tc.request, got, headers, tc.want)
			}
			if top := report.Keys["l"].Top[0]; top.KeyID != tc.want || top.Block < 8 || top.Pass != 0 {
				t.Errorf("%s, %q: the busiest key is %+v, want %+v", kind, tc.request, top, tc.want)
			}
		}
	}
}

func TestANewcomerIsNotCalledHeavy(t *testing.T) {
	for kind, file := range onePlace {
		r := newRig(t, everyRoute(fmt.Sprintf(file, "fairBy: ['header:X-User', ip]")))
		occupy(r)
		lastOf(r, "GET /|X-User: bot")
		_, v := r.route(send("GET /|X-User: buyer")) // from the same address
		report := r.Drain(r.now)
		logged := report.Refusals[len(report.Refusals)-1]
		if v.Refusal == nil || v.HeavyKey != "" || logged.By != "" || logged.Key != "" {
			t.Errorf("%s: %+v, logged as %+v", kind, v, logged)
		}
	}
}

func TestAHeavySecretStaysOnTheInstance(t *testing.T) {
	for key, request := range map[string]string{
		"header:Authorization": "GET /|Authorization: hunter2",
		"cookie:s":             "GET /|Cookie: s=hunter2",
	} {
		r := newRig(t, everyRoute(fmt.Sprintf(onePlace["system"], "fairBy: ['"+key+"']")))
		occupy(r)
		v := lastOf(r, request)
		all := fmt.Sprintf("%+v %+v", v, r.Drain(r.now))
		if v.HeavyKey != rules.Key(key) || strings.Contains(all, "hunter2") || !strings.Contains(all, hashPrefix) {
			t.Errorf("%s: %s", key, all)
		}
	}
}

func TestASecretVariableOfFairByIsMaskedInThePath(t *testing.T) {
	r := newRig(t, routes("reset", "paths: '/reset/{token}'")+fmt.Sprintf(onePlace["total"], "fairBy: ['param:token']"))
	occupy(r)
	v := lastOf(r, "GET /reset/hunter2")
	if all := fmt.Sprintf("%+v", r.Drain(r.now)); v.HeavyKey != "param:token" || strings.Contains(all, "hunter2") {
		t.Errorf("%+v %s", v, all)
	}
}

func TestTooManyValuesHideNobody(t *testing.T) {
	r := newRig(t, everyRoute(fmt.Sprintf(onePlace["total"], "fairBy: ['query:u']")))
	occupy(r)
	request := "GET /?u=first#"
	for i := range 2 * maxKeyReadings {
		request += fmt.Sprint("&u=#-", i)
	}
	if v := lastOf(r, request); v.HeavyKey != "query:u" {
		t.Errorf("got %+v", v)
	}
}

func TestWeightsSurviveAReleaseAndARename(t *testing.T) {
	for kind, file := range onePlace {
		file = everyRoute(fmt.Sprintf(file, "fairBy: ['header:X-User']"))
		r := newRig(t, file)
		lastOf(r, "GET /|X-User: bot")
		occupy(r)
		renamed := strings.Replace(file, "name: l,", "name: renamed,", 1)
		for _, next := range []string{file, renamed, strings.Replace(renamed, "fairBy:", "mode: shadow, fairBy:", 1)} {
			r.apply(next)
			c, _ := r.route(send("GET /|X-User: bot"))
			if heaviest := c.weighings[0].weight.Calls; heaviest < 10 {
				t.Errorf("%s: the script weighs %v under %s", kind, heaviest, next)
			}
		}
	}
}

func TestWeightsSurviveAnotherAlgorithm(t *testing.T) {
	r := newRig(t, fairLimitFile("threshold: 100"))
	r.burst(10, script(0))
	r.apply(fairLimitFile("algorithm: adaptive"))
	if c, _ := r.begin(script(0)); c.weighings[0].weight.Calls < 10 {
		t.Errorf("the script weighs %v", c.weighings[0].weight.Calls)
	}
}

func TestShadowSaysWhomFairByWouldShed(t *testing.T) {
	traffic := plainSale()
	traffic.skip, traffic.duration = 0, 8*time.Second
	for _, file := range []string{fairLimitFile("threshold: 200, mode: %s"), fairSystemFile("maxQps: 200, mode: %s")} {
		enforced, watched := newRig(t, fmt.Sprintf(file, "enforce")), newRig(t, fmt.Sprintf(file, "shadow"))
		traffic.play(enforced)
		if got := traffic.play(watched)[""]; got.passed != got.asked {
			t.Errorf("in shadow, %v", got)
		}
		refused, report := enforced.Drain(enforced.now).Rules["l"].Block, watched.Drain(watched.now)
		if objected := report.Rules["l"].Shadow; objected < refused*98/100 || objected > refused*102/100 {
			t.Errorf("%s: %d would be refused, but %d are", file, objected, refused)
		}
		if top := report.Keys["l"].Top[0]; !strings.HasPrefix(top.Key, "script") || top.Shadow < top.Pass/2 || top.Block != 0 {
			t.Errorf("%s: the busiest key is %+v", file, top)
		}
	}
}

func TestAFairTotalHoldsForManyCallersThroughReleases(t *testing.T) {
	const callers, each, total = 4, 2000, 500
	file := fairLimitFile(fmt.Sprint("window: 1h, threshold: ", total)) + "\n" + fairSystemFile("maxConcurrency: 100")
	file = strings.Replace(file, "name: l,", "name: total,", 1)
	r := newRig(t, file)
	var passed atomic.Int64
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			entry := script(i)
			entry.Inbound = true
			passed.Add(int64(r.burst(each, entry)))
		})
	}
	for range 20 {
		r.apply(file)
		r.Drain(r.now)
	}
	running.Wait()
	if passed.Load() != total {
		t.Errorf("%d passed, want %d", passed.Load(), total)
	}
}
