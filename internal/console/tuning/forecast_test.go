package tuning

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	epoch     = 1_900_000_800 // a whole hour, in Unix time
	shopRoute = "routes: [{name: shop, desc: d, match: {paths: [/**]}, upstreams: [http://127.0.0.1:9]}]\n"
)

func parse(t testing.TB, file string) *rules.Set {
	t.Helper()
	set, err := rules.Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// shop has one route, and limits on it that are written "name: fields".
func shop(t testing.TB, limits ...string) *rules.Set {
	t.Helper()
	for i, l := range limits {
		name, fields, _ := strings.Cut(l, ": ")
		limits[i] = fmt.Sprintf("{name: %s, desc: d, resource: shop, %s}", name, fields)
	}
	return parse(t, shopRoute+"limits: ["+strings.Join(limits, ", ")+"]")
}

type visit struct {
	request.None
	at   int64
	user string
}

func (visit) Method() string                              { return "GET" }
func (visit) Path() string                                { return "/buy" }
func (v visit) HeaderValues(_ string, to *request.Values) { to.Add(v.user) }

// sale is four minutes of traffic by the second: waves of 20 to 180 a second, with spikes
// and a lull. Three users send a third of it.
func sale(even bool) (seconds [][]visit) {
	random := rand.New(rand.NewPCG(1, 2))
	for s := range int64(240) {
		rate := 100 + 80*math.Sin(float64(s)/25)
		if s%97 == 0 {
			rate *= 4
		} else if s/20 == 7 {
			rate = 0
		}
		var visits []visit
		gap := random.ExpFloat64
		if even {
			gap = func() float64 { return 1 }
		}
		for at := gap() / 2 / rate; at < 1; at += gap() / rate {
			user := random.IntN(9)
			if user >= 3 {
				user = random.IntN(5000)
			}
			visits = append(visits, visit{at: (epoch+s)*1e9 + int64(at*1e9), user: fmt.Sprint("u", user)})
		}
		seconds = append(seconds, visits)
	}
	return seconds
}

// serve is the model: it gives each request, which takes 50 ms, to the real engine.
func serve(t *testing.T, set *rules.Set, seconds [][]visit) (reports []wire.Report) {
	t.Helper()
	const takes = int64(50 * time.Millisecond)
	e := engine.New()
	if err := e.Apply(set); err != nil {
		t.Fatal(err)
	}
	type call struct {
		engine.Call
		ends int64
	}
	var open []*call
	for s, visits := range seconds {
		for _, v := range visits {
			for ; len(open) > 0 && open[0].ends <= v.at; open = open[1:] {
				open[0].Finish(engine.Success, open[0].ends)
			}
			c := new(call)
			if verdict := e.Route(&c.Call, v, v.at); verdict.Refusal == nil {
				c.ends, open = v.at+int64(verdict.Wait)+takes, append(open, c)
			}
		}
		reports = append(reports, e.Drain((epoch+int64(s)+1)*1e9))
	}
	return reports
}

// historyOf keeps reports as a console does, in steps of that many seconds.
func historyOf(reports []wire.Report, step int) History {
	return History{
		Period:    record.Period{From: time.Unix(epoch, 0), To: time.Unix(epoch+int64(len(reports)), 0), Step: int64(step)},
		Instances: 1,
		Scan: func(series record.Series, visit func(record.Point)) error {
			for start := 0; start < len(reports); start += step {
				var sum wire.Counts
				p := record.Point{Time: time.Unix(epoch+int64(start), 0)}
				for _, r := range reports[start : start+step] {
					c := map[record.SeriesKind]wire.Counts{
						record.TotalSeries: r.Total, record.ResourceSeries: r.Resources[series.Name], record.RuleSeries: r.Rules[series.Name],
					}[series.Kind]
					sum.Add(c)
					p.PeakPass, p.PeakBlock = max(p.PeakPass, c.Pass), max(p.PeakBlock, c.Block)
				}
				if p.Pass, p.Block, p.BlockedBy, p.P50 = sum.Pass, sum.Block, sum.BlockedBy, sum.Quantile(0.5)/1000; p.Pass+p.Block > 0 {
					visit(p)
				}
			}
			return nil
		},
		Keys: func(rule string) (stretches []record.KeyStretch, _ error) {
			for s, r := range reports {
				if keys, ok := r.Keys[rule]; ok {
					stretches = append(stretches, record.KeyStretch{Start: epoch + int64(s), Step: 1, RuleKeys: keys})
				}
			}
			return stretches, nil
		},
	}
}

func forecast(t *testing.T, before, after *rules.Set, renames map[string]string, h History) record.Forecast {
	t.Helper()
	f, err := Forecast(Edit{before, after, renames, rules.Diff(before, after, renames)}, h)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func countsOf(reports []wire.Report, rule string) (sum wire.Counts) {
	for _, r := range reports {
		sum.Add(r.Rules[rule])
	}
	return sum
}

func TestAForecastAgreesWithTheEngine(t *testing.T) {
	// How far the refused share may be off, in points, on even and on random arrivals.
	const even, random = 1, 3
	before := shop(t, "total: threshold: 150")
	sales := map[float64][][]visit{even: sale(true), random: sale(false)}
	records := map[float64][]wire.Report{even: serve(t, before, sales[even]), random: serve(t, before, sales[random])}
	for _, c := range []struct {
		limit     string
		certainty record.Certainty
	}{
		{"threshold: 120", record.Recorded},
		{"threshold: 30", record.Recorded},
		{"threshold: 0", record.Recorded},
		{"threshold: 5000", record.Recorded},
		{"threshold: 0.5", record.Recorded},
		{"threshold: 300, cost: 3", record.Recorded},
		{"threshold: 1000, window: 10s", record.Recorded},
		{"threshold: 9000, window: 1h", record.Recorded},
		{"threshold: 120, algorithm: fixed-window", record.Recorded},
		{"threshold: 5000, window: 1m, algorithm: fixed-window", record.Recorded},
		{"threshold: 120, algorithm: token-bucket", record.Recorded},
		{"threshold: 100, burst: 2000, algorithm: token-bucket", record.Recorded},
		{"threshold: 120, algorithm: leaky-bucket, maxWait: 2s", record.Recorded},
		{"threshold: 120, mode: shadow", record.Recorded},
		{"threshold: 12, window: 100ms", record.Estimated},
		{"threshold: 120, burst: 2, algorithm: token-bucket", record.Estimated},
		{"threshold: 120, algorithm: leaky-bucket, maxWait: 0s", record.Estimated},
		{"threshold: 5, algorithm: concurrency", record.Estimated},
	} {
		for off, traffic := range sales {
			recorded, after := records[off], shop(t, "total: "+c.limit)
			if strings.Contains(c.limit, "concurrency") { // latency is recorded only roughly
				off = 5
			}
			got, want := forecast(t, before, after, nil, historyOf(recorded, 1)).Rules[0], countsOf(serve(t, after, traffic), "total")
			miss := 100 * float64(got.Refused-want.Block-want.Shadow) / float64(got.Requests)
			// An estimate says that bursts would make it refuse more.
			if got.Certainty != c.certainty || miss > off || miss < -off && c.certainty == record.Recorded {
				t.Errorf("%s: %s, %d refused; the engine refuses %d", c.limit, got.Certainty, got.Refused, want.Block+want.Shadow)
			}
			if got.Requests != want.Pass+want.Block || got.RefusedThen != countsOf(recorded, "total").Block {
				t.Errorf("%s: got %+v, of %d requests", c.limit, got.Demand, want.Pass+want.Block)
			}
		}
	}
}

func TestAForecastFromSumsOrKeysIsAFloor(t *testing.T) {
	const perUser = "key: [header:X-User], "
	for _, c := range []struct {
		before, after string
		step          int
	}{
		{"threshold: 150", "threshold: 80", 60},
		{perUser + "threshold: 20", perUser + "threshold: 8", 1},
		{perUser + "threshold: 5", perUser + "threshold: 10, exceptions: {u1: 1000}", 1},
	} {
		traffic, before, after := sale(false), shop(t, "l: "+c.before), shop(t, "l: "+c.after)
		got, want := forecast(t, before, after, nil, historyOf(serve(t, before, traffic), c.step)).Rules[0], countsOf(serve(t, after, traffic), "l")
		if got.Certainty != record.Estimated || !got.TryInShadow || got.Refused > want.Block || got.Refused < want.Block*7/10 {
			t.Errorf("%s: %s, %d refused; the engine refuses %d", c.after, got.Certainty, got.Refused, want.Block)
		}
	}
}

func TestWhatAnotherRuleRefusesIsLeftOut(t *testing.T) {
	const perUser = "per-user: key: [header:X-User], threshold: 5"
	traffic, before, after := sale(false), shop(t, perUser), shop(t, perUser, "total: threshold: 100")
	got, want := forecast(t, before, after, nil, historyOf(serve(t, before, traffic), 1)).Rules[0], countsOf(serve(t, after, traffic), "total")
	// Which of two rules refuses a request may change, so it is the passes that must agree.
	if math.Abs(float64(got.Requests-got.Refused-want.Pass)) > 0.03*float64(got.Requests) || !strings.Contains(got.Notes.Error(), "Other rules refused") {
		t.Errorf("got %+v and %v; the engine passes %d", got.Demand, got.Notes, want.Pass)
	}
}

func TestAnInstanceLimitCountsOncePerInstance(t *testing.T) {
	before := shop(t)
	h := historyOf(serve(t, before, sale(true)), 1)
	alone := forecast(t, before, shop(t, "l: threshold: 120"), nil, h).Rules[0]
	h.Instances = 3
	each := forecast(t, before, shop(t, "l: threshold: 40"), nil, h).Rules[0]
	shared := forecast(t, before, shop(t, "l: threshold: 120, scope: cluster"), nil, h).Rules[0]
	if alone.Refused == 0 || each.Refused != alone.Refused || shared.Refused != alone.Refused || each.Certainty != record.Estimated || *each.PerSecond != 120 {
		t.Errorf("alone %+v, on each of three %+v, shared %+v", alone.Demand, each.Demand, shared.Demand)
	}
}

func TestAForecastSaysWhatItCannotKnow(t *testing.T) {
	const total = "limits: [{name: total, desc: d, resource: shop, threshold: 150}]\n"
	before := parse(t, shopRoute+total)
	h := historyOf(serve(t, before, sale(true)), 1)
	edited := func(old, replacement string) string { return strings.ReplaceAll(shopRoute+total, old, replacement) }
	for name, c := range map[string]struct {
		after   string
		renames map[string]string
		want    string
	}{
		"a new key":        {after: edited("150", "5, key: [ip]"), want: "total unknown shadow: Nothing has counted shop by this key"},
		"a caller":         {after: edited("150", "5, origin: cart"), want: "total unknown shadow: Demand is not recorded by caller"},
		"a quiet resource": {after: edited("resource: shop", "resource: pay"), want: "total unknown shadow: No traffic"},
		"another match":    {after: edited("/**", "/buy"), want: "shop unknown: It would match other requests"},
		"a breaker": {
			after: shopRoute + total + "breakers: [{name: b, desc: d, resource: shop, strategy: error-count, threshold: 5}]", want: "b unknown shadow: Only limits",
		},
		"warm-up":         {after: edited("150", "150, algorithm: token-bucket, warmUp: 10s"), want: "total estimated shadow: Warm-up"},
		"a removal":       {after: shopRoute, want: "total recorded: It would no longer refuse anything"},
		"a description":   {after: edited("desc: d", "desc: e")},
		"cors":            {after: edited("upstreams:", "cors: {origins: '*'}, upstreams:"), want: "shop unknown: With cors"},
		"a renamed route": {after: edited("shop", "store"), renames: map[string]string{"shop": "store"}},
	} {
		var got string
		for _, r := range forecast(t, before, parse(t, c.after), c.renames, h).Rules {
			got += fmt.Sprintf("%s %s%s: %s", r.Rule, r.Certainty, map[bool]string{true: " shadow"}[r.TryInShadow], r.Notes[0].Message)
		}
		if !strings.HasPrefix(cmp.Or(got, "nothing"), cmp.Or(c.want, "nothing")) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARenamedRuleKeepsItsRecord(t *testing.T) {
	before := shop(t, "total: threshold: 150")
	h := historyOf(serve(t, before, sale(true)), 1)
	want := forecast(t, before, shop(t, "total: threshold: 90"), nil, h).Rules[0]
	after := parse(t, strings.ReplaceAll(shopRoute, "shop", "store")+"limits: [{name: cap, desc: d, resource: store, threshold: 90}]")
	if got := forecast(t, before, after, map[string]string{"shop": "store", "total": "cap"}, h).Rules; len(got) != 1 || got[0].Demand != want.Demand {
		t.Errorf("got %+v, want %+v", got, want.Demand)
	}
}

func TestALargeEditIsPreviewedInPart(t *testing.T) {
	var limits []string
	for i := range MaxForecasts + 5 {
		limits = append(limits, fmt.Sprintf("l%d: threshold: 10", i))
	}
	if f := forecast(t, shop(t), shop(t, limits...), nil, historyOf(nil, 1)); len(f.Rules) != MaxForecasts || f.More != 5 {
		t.Errorf("%d rules and %d more", len(f.Rules), f.More)
	}
}
