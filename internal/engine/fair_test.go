package engine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// sender is a stream of calls at random moments.
type sender struct {
	kind    string  // under which its calls are summed
	rate    float64 // a second
	entry   func(n int) Entry
	from    time.Duration
	inBeats bool // its calls are evenly spaced
}

type arrival struct {
	at time.Duration
	by *sender
}

type served struct{ asked, passed float64 }

func (s served) part() float64 { return s.passed / s.asked }

// crowd is traffic whose first stretch is left out of the figures.
type crowd struct {
	senders        []sender
	skip, duration time.Duration
	holds          time.Duration // how long a call lasts, on average
}

func (s crowd) arrivals(random *rand.Rand) (all []arrival) {
	for i := range s.senders {
		by := &s.senders[i]
		gap := float64(time.Second) / by.rate
		for at := by.from + time.Duration(random.Float64()*gap); at < s.duration; {
			all = append(all, arrival{at, by})
			if by.inBeats {
				at += time.Duration(gap)
			} else {
				at += time.Duration(random.ExpFloat64() * gap)
			}
		}
	}
	slices.SortFunc(all, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	return all
}

// play returns what each kind of sender got each second, with the sum under "".
func (s crowd) play(r *rig) map[string]served {
	type running struct {
		call *Call
		ends int64
	}
	random := rand.New(rand.NewPCG(1, 2))
	perSecond := 1 / (s.duration - s.skip).Seconds()
	got, call := map[string]served{}, new(Call)
	var open []running
	for n, a := range s.arrivals(random) {
		r.at(a.at)
		for len(open) > 0 && open[0].ends <= r.now {
			open[0].call.Finish(Success, open[0].ends)
			open = open[1:]
		}
		entry := a.by.entry(n)
		entry.Inbound = true
		v := r.Enter(call, &entry, r.now)
		passed := 0.0
		if v.Refusal == nil {
			passed = perSecond
			ends := r.now + int64(v.Wait) + int64(float64(s.holds)*(0.5+random.Float64()))
			at, _ := slices.BinarySearchFunc(open, ends, func(o running, t int64) int { return cmp.Compare(o.ends, t) })
			open = slices.Insert(open, at, running{call, ends})
			call = new(Call)
		}
		if a.at >= s.skip {
			for _, kind := range []string{a.by.kind, ""} {
				got[kind] = served{got[kind].asked + perSecond, got[kind].passed + passed}
			}
		}
	}
	for _, o := range open {
		o.call.Finish(Success, o.ends)
	}
	return got
}

func nthAddress(n int) string {
	return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}).String()
}

func newcomer(n int) Entry { return from(nthAddress(n), strconv.Itoa(n)) }

func script(i int) Entry { return from(fmt.Sprint("192.0.2.", i), fmt.Sprint("script", i)) }

// sale is buyers who want 120 a second, and after three seconds 20 scripts that bring the total to 800.
func sale(buyer func(n int) Entry, script func(i, n int) Entry) crowd {
	s := crowd{skip: 5 * time.Second, duration: 20 * time.Second, holds: 60 * time.Millisecond}
	s.senders = []sender{{kind: "buyers", rate: 120, entry: buyer}}
	for i := range 20 {
		entry := func(n int) Entry { return script(i, n) }
		s.senders = append(s.senders, sender{kind: "scripts", rate: 34, from: 3 * time.Second, entry: entry})
	}
	return s
}

func plainSale() crowd { return sale(newcomer, func(i, _ int) Entry { return script(i) }) }

const byUserAndAddress = `fairBy: ["arg:0", ip]`

func fairLimitFile(fields string) string { return oneLimit(byUserAndAddress + ", " + fields) }

func fairSystemFile(fields string) string {
	return "system:\n- {name: l, " + byUserAndAddress + ", " + fields + "}"
}

// totals all give 200 a second to calls of 60 ms. Places that are kept free go unused, so few places do less well:
// by Erlang's loss model, no way to share 12 serves 85% of these buyers and uses more than 86%.
var totals = []struct {
	name, file   string
	buyers, used float64
}{
	{"sliding", fairLimitFile("threshold: 200"), 0.97, 0.9},
	{"fixed", fairLimitFile("algorithm: fixed-window, threshold: 200"), 0.97, 0.9},
	{"token", fairLimitFile("algorithm: token-bucket, threshold: 200"), 0.97, 0.97},
	{"small token", fairLimitFile("algorithm: token-bucket, threshold: 200, burst: 20"), 0.97, 0.97},
	{"leaky", fairLimitFile("algorithm: leaky-bucket, threshold: 200, maxWait: 250ms"), 0.97, 0.97},
	{"cluster", fairLimitFile("scope: cluster, threshold: 200"), 0.97, 0.9},
	{"concurrency", fairLimitFile("algorithm: concurrency, threshold: 12"), 0.85, 0.8},
	{"system QPS", fairSystemFile("maxQps: 200"), 0.97, 0.9},
	{"system concurrency", fairSystemFile("maxConcurrency: 12"), 0.85, 0.8},
}

func wantServed(t *testing.T, got map[string]served, buyers, used float64) {
	t.Helper()
	t.Logf("buyers %.3f, used %.3f", got["buyers"].part(), got[""].passed/200)
	if part := got["buyers"].part(); part < buyers {
		t.Errorf("%.3f of buyers were served, want at least %v", part, buyers)
	}
	if part := got[""].passed / 200; part < used || part > 1.01 {
		t.Errorf("%.3f of the total was used, want from %v to all", part, used)
	}
}

func TestFairByServesBuyersBeforeScripts(t *testing.T) {
	for _, total := range totals {
		t.Run(total.name, func(t *testing.T) {
			wantServed(t, plainSale().play(newRig(t, total.file)), total.buyers, total.used)
		})
	}
}

func TestFairByLeavesNoEscape(t *testing.T) {
	const proxy = "198.51.100.1"
	name := func(i int) string { return fmt.Sprint("script", i) }
	own := func(i int) string { return fmt.Sprint("192.0.2.", i) }
	behindProxy := func(n int) Entry { return from(proxy, strconv.Itoa(n)) }
	for what, traffic := range map[string]crowd{
		"scripts change their ID":      sale(newcomer, func(i, n int) Entry { return from(own(i), strconv.Itoa(n)) }),
		"scripts take turns with IDs":  sale(newcomer, func(i, n int) Entry { return from(own(i), fmt.Sprint(i, "-", n%19)) }),
		"scripts change their address": sale(newcomer, func(i, n int) Entry { return from(nthAddress(n), name(i)) }),
		"scripts give no ID":           sale(newcomer, func(i, _ int) Entry { return from(own(i)) }),
		"scripts give nothing":         sale(newcomer, func(_, _ int) Entry { return job }),
		"buyers have no ID":            sale(func(n int) Entry { return from(nthAddress(n)) }, func(i, _ int) Entry { return script(i) }),
		"all share an address":         sale(behindProxy, func(i, _ int) Entry { return from(proxy, name(i)) }),
		"and scripts give no ID":       sale(behindProxy, func(_, _ int) Entry { return from(proxy) }),
	} {
		t.Run(what, func(t *testing.T) {
			wantServed(t, traffic.play(newRig(t, fairLimitFile("threshold: 200"))), 0.97, 0.9)
		})
	}
}

func TestBuyersBehindOneAddressGoBeforeScriptsOnTheirOwn(t *testing.T) {
	traffic := sale(func(n int) Entry { return from("198.51.100.1", strconv.Itoa(n)) }, func(i, _ int) Entry { return script(i) })
	traffic.skip = 10 * time.Second // until then, each script's few first calls add up to much
	wantServed(t, traffic.play(newRig(t, fairLimitFile("threshold: 200"))), 0.9, 0.9)
}

// maxMin is the naive model: it raises one level for all until the total is given out.
func maxMin(rates []float64, total float64) (level float64) {
	for given := 0.0; given < total; level += 0.01 {
		given = 0
		for _, rate := range rates {
			given += min(rate, level)
		}
	}
	return level
}

func TestFairBySharesAsMaxMinDoes(t *testing.T) {
	for _, total := range totals {
		t.Run(total.name, func(t *testing.T) {
			for seed := range uint64(3) {
				random := rand.New(rand.NewPCG(seed, 0))
				traffic := crowd{skip: 5 * time.Second, duration: 35 * time.Second, holds: 60 * time.Millisecond}
				var rates []float64
				for i := range 7 {
					rates = append(rates, float64(int(4)<<i)*(0.6+random.Float64()))
					entry := func(int) Entry { return script(i) }
					traffic.senders = append(traffic.senders, sender{kind: strconv.Itoa(i), rate: rates[i], entry: entry})
				}
				got := traffic.play(newRig(t, total.file))
				level := maxMin(rates, got[""].passed)
				for i := range rates {
					one := got[strconv.Itoa(i)]
					want := min(one.asked, level)
					if off := one.passed/want - 1; off < total.buyers-1.12 || off > 1.12-total.buyers {
						t.Errorf("seed %d: a key that asked for %.1f a second got %.1f, want about %.1f", seed, one.asked, one.passed, want)
					}
				}
			}
		})
	}
}

func TestFairByRefusesNobodyWhileThereIsRoom(t *testing.T) {
	for _, total := range totals {
		t.Run(total.name, func(t *testing.T) {
			r := newRig(t, total.file)
			traffic := crowd{duration: 10 * time.Second, holds: 40 * time.Millisecond, senders: []sender{
				{kind: "buyers", rate: 60, entry: newcomer, inBeats: true},
				{kind: "script", rate: 130, entry: func(int) Entry { return script(0) }, inBeats: true},
			}}
			if got := traffic.play(r)[""]; got.passed != got.asked {
				t.Errorf("at 95%% of the total, %v", got)
			}

			r = newRig(t, total.file)
			plainSale().play(r)
			traffic.skip, traffic.duration = 25*time.Second, 35*time.Second
			traffic.senders[0].from, traffic.senders[1].from = 20*time.Second, 20*time.Second
			traffic.senders[1].rate = 110
			if got := traffic.play(r)[""]; got.passed != got.asked {
				t.Errorf("after a surge, %v", got)
			}
		})
	}
}

// Calls that come at random now and then find a total spent although it has room on average. That is no shortage.
func TestFairByAddsNoRefusalsToThoseOfChance(t *testing.T) {
	traffic := crowd{duration: time.Minute, holds: 60 * time.Millisecond, senders: []sender{
		{kind: "buyers", rate: 60, entry: newcomer},
		{kind: "script", rate: 60, entry: func(int) Entry { return script(0) }},
	}}
	for _, total := range totals {
		plain := traffic.play(newRig(t, strings.Replace(total.file, byUserAndAddress+", ", "", 1)))["script"].part()
		if fair := traffic.play(newRig(t, total.file))["script"].part(); fair < plain-0.01 {
			t.Errorf("%s: at 60%% load, %.3f of the heavy key's calls passed, and without fairBy %.3f", total.name, fair, plain)
		}
	}
}

func TestOneKeyAloneGetsAllOfAFairTotal(t *testing.T) {
	for _, algorithm := range counting {
		for _, threshold := range []int{1, 10, 1000} {
			r := newRig(t, fairLimitFile(fmt.Sprintf("algorithm: %s, threshold: %d, window: 1h", algorithm, threshold)))
			r.wantBurst(threshold, script(0))
			r.wantBurst(0, newcomer(1))
		}
	}
}

func TestALongFixedWindowKeepsRoomForItsUsualBuyers(t *testing.T) {
	traffic := crowd{skip: 2 * time.Minute, duration: 3 * time.Minute, senders: []sender{
		{kind: "buyers", rate: 5, entry: newcomer},
		{kind: "script", rate: 200, from: 2 * time.Minute, entry: func(int) Entry { return script(0) }},
	}}
	got := traffic.play(newRig(t, fairLimitFile("algorithm: fixed-window, threshold: 600, window: 1m")))
	if got["buyers"].part() < 0.8 || got[""].passed < 9 {
		t.Errorf("in the first window of the surge, %v", got)
	}
}

func TestFairByKeepsToPriority(t *testing.T) {
	const groups = "\ngroups: [{name: pay, priority: high, match: {paths: [/pay]}}]"
	paying := func(int) Entry {
		entry := script(0)
		entry.HTTP = true
		entry.Request.(*fakeRequest).path = "/pay"
		return entry
	}
	traffic := crowd{skip: 3 * time.Second, duration: 15 * time.Second, senders: []sender{
		{kind: "partner", rate: 100, entry: paying},
		{kind: "buyers", rate: 40, entry: newcomer},
		{kind: "script", rate: 600, entry: func(int) Entry { return script(1) }},
	}}
	for _, file := range []string{fairLimitFile("threshold: 200"), fairSystemFile("maxQps: 200")} {
		got := traffic.play(newRig(t, file+groups))
		if got["partner"].part() < 0.95 || got["buyers"].part() < 0.9 || got[""].passed < 175 {
			t.Errorf("%s: %v", file, got)
		}
	}
}

func TestWhatAnotherRuleRefusesIsKeptNoRoom(t *testing.T) {
	file := `limits:
- {name: l, resource: job, threshold: 200, ` + byUserAndAddress + `}
- {name: each, resource: job, key: ["arg:0"], threshold: 8}`
	wantServed(t, plainSale().play(newRig(t, file)), 0.97, 0.9)
}

func TestEachTotalOfAPatternIsSharedByItself(t *testing.T) {
	traffic := plainSale()
	quiet := func(int) Entry {
		entry := script(0)
		entry.Resource = "job2"
		return entry
	}
	traffic.senders = append(traffic.senders, sender{kind: "elsewhere", rate: 150, entry: quiet, inBeats: true})
	got := traffic.play(newRig(t, "limits: [{name: l, resource: 'job.*', regex: true, threshold: 200, "+byUserAndAddress+"}]"))
	if got["elsewhere"].part() != 1 || got["buyers"].part() < 0.97 {
		t.Errorf("got %v", got)
	}
}

func TestASystemRuleShedsScriptsForTheCPU(t *testing.T) {
	r := newRig(t, fairSystemFile("maxCpu: 0.5"))
	traffic, buyers, passed := plainSale(), served{}, 0.0
	for second := range 20 {
		traffic.skip = time.Duration(second) * time.Second
		traffic.duration = traffic.skip + time.Second
		for i := range traffic.senders {
			traffic.senders[i].from = traffic.skip
		}
		traffic.senders[0].entry = func(n int) Entry { return newcomer(second*1000 + n) }
		got := traffic.play(r)
		r.Sample(got[""].passed/400, 0)
		if second >= 10 {
			buyers = served{buyers.asked + got["buyers"].asked, buyers.passed + got["buyers"].passed}
			passed += got[""].passed / 10
		}
	}
	if buyers.part() < 0.9 || passed < 180 || passed > 220 {
		t.Errorf("%v a second passed, with buyers at %v", passed, buyers)
	}
}
