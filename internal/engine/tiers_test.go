package engine

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func tableOf(t testing.TB, keysAndTiers ...string) *TierTable {
	table := NewTierTable(0)
	for i := 0; i < len(keysAndTiers); i += 2 {
		setTier(t, table, keysAndTiers[i], keysAndTiers[i+1])
	}
	return table
}

func setTier(t testing.TB, table *TierTable, key, tier string) {
	if err := table.Set(key, tier); err != nil {
		t.Fatal(err)
	}
}

func customer(id string, plans ...string) Entry {
	return Entry{Resource: "job", Request: &fakeRequest{header: http.Header{"X-User": {id}, "X-Plan": plans}}}
}

func tiered(fields string) string {
	return "limits: [{name: plan, resource: job, key: ['header:X-User'], " + fields + "}]"
}

func TestAnExceptionBeatsATierWhichBeatsTheThreshold(t *testing.T) {
	r := newRig(t, tiered("threshold: 2, window: 1h, tiers: {pro: 5, barred: 0}, exceptions: {vip: 3}"))
	r.SetTierTable(tableOf(t, "ann", "pro", "vip", "pro", "bob", "barred", "cy", "of-another-limit", HashValue("secret"), "pro"))
	for id, want := range map[string]int{"ann": 5, "vip": 3, "bob": 0, "cy": 2, "new": 2, "secret": 5, HashValue("secret"): 2} {
		r.wantBurst(want, customer(id))
	}
	x := r.Explain(customer("ann"), r.now).Rules[0]
	if x.Tier != "pro" || x.Exception || *x.Threshold != 5 {
		t.Errorf("Explain says %+v", x)
	}
}

func TestTierByTakesTheLowestReadingAndIgnoresTheTable(t *testing.T) {
	r := newRig(t, tiered("threshold: 2, window: 1h, tiers: {pro: 5, team: 4, barred: 0}, tierBy: 'header:X-Plan'"))
	r.SetTierTable(tableOf(t, "b", "pro"))
	r.wantBurst(5, customer("a", "pro"))
	r.wantBurst(2, customer("b"))
	r.wantBurst(2, customer("c", "gold"))
	r.wantBurst(4, customer("d", "pro", "team"))
	r.wantBurst(2, customer("e", "pro", "gold"))
	r.wantBurst(0, customer("f", "gold", "barred"))
}

func TestOfAClaimsListTheHighestTierHolds(t *testing.T) {
	r := newRig(t, tiered("threshold: 2, tiers: {pro: 5, team: 4}, tierBy: 'header:X-Plan'"))
	tiers := r.current.Load().limits[0].tiers
	if got := tiers.nameOf(tiers.highest([]string{"staff", "team", "pro"})); got != "pro" {
		t.Errorf("got the tier %q", got)
	}
}

func TestTheTableKnowsClientsAsTheyAreCounted(t *testing.T) {
	r := newRig(t, "limits: [{name: plan, resource: job, key: [ip], threshold: 1, window: 1h, tiers: {pro: 3}}]")
	table := tableOf(t)
	for _, typed := range []string{"192.0.2.1", "2001:DB8::7"} {
		entry, _ := NewTableKey([]rules.Key{"ip"}, false).Entry(typed)
		setTier(t, table, entry, "pro")
	}
	r.SetTierTable(table)
	for client, want := range map[string]int{"192.0.2.1": 3, "192.0.2.2": 1, "2001:db8::8": 3} {
		r.wantBurst(want, Entry{Resource: "job", Request: &fakeRequest{client: netip.MustParseAddr(client)}})
	}
}

func TestAChangeOfTierKeepsWhatIsSpent(t *testing.T) {
	for _, algorithm := range []string{"sliding-window", "fixed-window", "token-bucket"} {
		for _, scope := range []string{"instance", "cluster"} {
			t.Run(algorithm+" "+scope, func(t *testing.T) {
				r := newRig(t, tiered("threshold: 4, window: 1h, tiers: {pro: 100, barred: 0}, algorithm: "+algorithm+", scope: "+scope))
				table := tableOf(t, "down", "pro")
				r.SetTierTable(table)
				r.wantBurst(4, customer("up"))
				setTier(t, table, "up", "barred")
				r.wantBurst(0, customer("up"))
				setTier(t, table, "up", "pro")
				r.wantBurst(96, customer("up"))

				r.burst(3, customer("down"))
				setTier(t, table, "down", "")
				r.sleep(5 * time.Minute) // in which the higher tier's bucket would have filled
				r.wantBurst(1, customer("down"))
			})
		}
	}
}

func TestAChangeOfTierKeepsCallsUnderWayAndTheQueue(t *testing.T) {
	r := newRig(t, tiered("threshold: 1, tiers: {pro: 3}, algorithm: concurrency"))
	table := tableOf(t, "ann", "pro")
	r.SetTierTable(table)
	first, _ := r.begin(customer("ann"))
	second, _ := r.begin(customer("ann"))
	setTier(t, table, "ann", "")
	first.Finish(Success, r.now)
	r.wantBurst(0, customer("ann"))
	second.Finish(Success, r.now)
	if r.enter(customer("ann")).Refusal != nil {
		t.Error("a place was not freed after the change")
	}

	r.apply(tiered("threshold: 1, tiers: {pro: 10}, algorithm: leaky-bucket, maxWait: 5s"))
	r.burst(3, customer("ann"))
	setTier(t, table, "ann", "pro")
	if wait := r.enter(customer("ann")).Wait; wait != 2100*time.Millisecond {
		t.Errorf("the next call waits %v, and not behind the queue", wait)
	}
}

func TestALimitInShadowObjectsByTier(t *testing.T) {
	r := newRig(t, tiered("threshold: 1, window: 1h, tiers: {pro: 3}, mode: shadow"))
	r.SetTierTable(tableOf(t, "ann", "pro"))
	for i := range 5 {
		c, v := r.begin(customer("ann"))
		if objected := len(c.objectors) > 0; v.Refusal != nil || objected != (i >= 3) {
			t.Errorf("call %d: refusal %v, objected %v", i, v.Refusal, objected)
		}
	}
}

func TestALimitWithoutItsTableSaysSo(t *testing.T) {
	r := newRig(t, tiered("threshold: 1, tiers: {pro: 3}"))
	detail := func() (all string) {
		for _, state := range r.States(r.now) {
			all += state.Detail
		}
		return all
	}
	if got := detail(); got != wire.TierTableMissing {
		t.Errorf("without a table: %q", got)
	}
	r.SetTierTable(tableOf(t))
	if got := detail(); got != "" {
		t.Errorf("with one: %q", got)
	}
	r.SetTierTrouble(wire.TierTableBehind)
	if got := detail(); got != wire.TierTableBehind {
		t.Errorf("cut off: %q", got)
	}
}

func TestTheTierTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	table, model := NewTierTable(0), map[string]string{}
	for range 50_000 {
		n := random.IntN(5000)
		value := strconv.Itoa(n)
		if got := table.Tier(value); got != model[value] {
			t.Fatalf("%s has the tier %q, want %q", value, got, model[value])
		}
		entry := value
		if n%2 == 0 {
			entry = HashValue(value)
		}
		model[value] = []string{"", "pro", "team"}[random.IntN(3)]
		setTier(t, table, entry, model[value])
		if got := table.Tier(value); got != model[value] {
			t.Fatalf("%s has the tier %q just after it was given %q", value, got, model[value])
		}
	}
}

// BenchmarkTiers decides for 1,000 busy keys, and for a million in turn, with no tiers and with a table of a million.
func BenchmarkTiers(b *testing.B) {
	const entries = 1_000_000
	keys := make([]string, entries)
	for i := range keys {
		keys[i] = fmt.Sprintf("customer-%015d", i)
	}
	for _, form := range []string{"none", "values", "hashes"} {
		r := newRig(b, tiered("threshold: 1e9, window: 24h, algorithm: fixed-window"))
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		if form != "none" {
			r.apply(tiered("threshold: 1e9, window: 24h, algorithm: fixed-window, tiers: {pro: 1e9}"))
			table := NewTierTable(entries)
			for _, key := range keys {
				entry, _ := NewTableKey(nil, form == "hashes").Entry(key)
				setTier(b, table, entry, "pro")
			}
			r.SetTierTable(table)
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		for _, busy := range []int{1000, entries} {
			b.Run(fmt.Sprintf("%s/%d", form, busy), func(b *testing.B) {
				id := []string{""}
				entry := Entry{Resource: "job", Request: &fakeRequest{header: http.Header{"X-User": id}}}
				var c Call
				next := 0
				decide := func() {
					id[0] = keys[next%busy]
					next++
					r.Enter(&c, &entry, r.now)
					c.Finish(Success, r.now)
				}
				for range busy {
					decide()
				}
				b.ReportAllocs()
				for b.Loop() {
					decide()
				}
				b.ReportMetric((float64(after.HeapAlloc)-float64(before.HeapAlloc))/1e6, "MB-table")
			})
		}
	}
}
