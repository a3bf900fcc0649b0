package sentinel

import (
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// A client applies a cluster rule's counts by itself when the token server is away or late.
// Sluice's token server never reads them, so for its clients they are only that fallback.

// totals is the limit behind a fallback, for the rule's window. It is published as clusterConfig.limit, which only Import reads.
type totals struct {
	Threshold       float64            `json:"threshold"`
	BurstCount      float64            `json:"burstCount,omitempty"`
	Exceptions      map[string]float64 `json:"exceptions,omitempty"`
	Closed          bool               `json:"closed,omitempty"`
	OutageThreshold float64            `json:"outageThreshold,omitempty"`
}

// inOutage is the part of each total that the instances share when they cannot count together.
func (t totals) inOutage() float64 {
	if t.OutageThreshold > 0 && t.OutageThreshold < t.Threshold {
		return t.OutageThreshold / t.Threshold
	}
	return 1
}

// A fallback turns totals into the counts of one client.
type fallback struct {
	part     float64 // of a total
	roundsUp bool    // a share under 1
}

// newFallback needs l to have the window that Sentinel reads.
func newFallback(l rules.Limit, t totals, instances int) fallback {
	switch {
	case l.Outage == rules.OutageOpen: // the count is not applied, but must load
		return fallback{part: 1, roundsUp: true}
	case t.Closed || l.IsQuota(): // a client cannot know what is spent of a quota
		return fallback{}
	}
	// A permit too many for one key is made up for within a second, and Go instances round it up too.
	return fallback{part: t.inOutage() / float64(instances), roundsUp: len(l.Key) > 0 && l.Window.Length() <= time.Second}
}

// count is in whole permits, as Sentinel enforces no less.
func (f fallback) count(total float64) float64 {
	if f.roundsUp && total > 0 {
		return max(f.extra(total), 1)
	}
	return f.extra(total)
}

// extra is count for a burst, which is never rounded up.
func (f fallback) extra(total float64) float64 { return math.Floor(roundOff(total * f.part)) }

// countsPerWindow is how many times a rule's count fits into its window: a flow rule's count is for a second.
func countsPerWindow(l rules.Limit) float64 {
	if len(l.Key) > 0 {
		return 1
	}
	return seconds(l.Window)
}

func (x *exporter) onlyFallsBack(l rules.Limit) bool {
	return x.TokenServer && l.Scope == rules.Cluster
}

// cutToFallback replaces the counts of o, and returns what they were.
func (x *exporter) cutToFallback(o object, l rules.Limit) totals {
	count, items := o["count"].(float64), exceptionItems(o)
	t := totals{Threshold: roundOff(count * countsPerWindow(l)), Closed: l.Outage == rules.OutageClosed, Exceptions: map[string]float64{}}
	if l.OutageThreshold > 0 {
		t.OutageThreshold = roundOff(t.Threshold * l.OutageThreshold / l.Threshold)
	}
	f := newFallback(l, t, max(x.Instances, 1))
	o["count"] = f.count(count)
	if burst, ok := o["burstCount"].(int32); ok {
		t.BurstCount, o["burstCount"] = float64(burst), f.extra(float64(burst))
	}
	for _, item := range items {
		total := float64(item["count"].(int32))
		t.Exceptions[item["object"].(string)], item["count"] = total, f.count(total)
	}
	if len(items) > 0 && f.part > 0 && !f.roundsUp {
		x.note("exceptions", "without the token server, a Sentinel client admits its share of each, and refuses a value whose share is under 1")
	}
	if l.Algorithm == rules.LeakyBucket && l.Outage != rules.OutageOpen {
		x.noteGap(f.count(count) * countsPerWindow(l) / seconds(l.Window))
	}
	return t
}

// cutToShares is for Sentinel's own token server, which multiplies the counts by its clients. So none may fall to 0.
func (x *exporter) cutToShares(o object) {
	share := func(total float64) float64 { return max(math.Floor(total/float64(x.Instances)), min(total, 1)) }
	o["count"] = share(o["count"].(float64))
	if burst, ok := o["burstCount"].(int32); ok {
		o["burstCount"] = int(burst) / x.Instances
	}
	for _, item := range exceptionItems(o) {
		item["count"] = share(float64(item["count"].(int32)))
	}
}

func exceptionItems(o object) []object {
	items, _ := o["paramFlowItemList"].([]object)
	return items
}

// ClientsRefuseFrom returns the fewest instances among which a client that gets no answer from Sluice's
// token server refuses a request that the cluster limit l could admit. It is math.MaxInt if no fleet is so large.
func ClientsRefuseFrom(l *rules.Limit) int {
	const largestFleet = 1 << 16
	if !clientsRefuse(l, largestFleet) {
		return math.MaxInt
	}
	return 1 + sort.Search(largestFleet, func(others int) bool { return clientsRefuse(l, 1+others) })
}

// clientsRefuse reads the rule that the clients are given, so that it cannot disagree with them.
func clientsRefuse(l *rules.Limit, instances int) bool {
	x := &exporter{Target: Target{Instances: instances, TokenServer: true}}
	_, write := x.place(l)
	o := write()
	count, _ := o["count"].(float64) // none if Sentinel has no such window
	return count == 0 && l.Threshold > 0 || slices.ContainsFunc(exceptionItems(o), func(item object) bool {
		return item["count"] == 0.0 && l.Exceptions[item["object"].(string)] > 0
	})
}

// noteFallback says what a client does by itself with the count that it is given.
func (x *exporter) noteFallback(l rules.Limit, count float64) {
	switch {
	case l.Outage == rules.OutageOpen:
		x.note("outage", "without the token server, each Sentinel client admits everything")
	case x.Instances == 0:
		x.note("outage", "without the token server, each Sentinel client admits the whole threshold; for sluice token-server, export with --instances")
	case count == 0:
		x.note("outage", "without the token server, or if it answers late, a Sentinel client refuses; with outage open it would admit everything")
	case len(l.Key) > 0:
		x.note("outage", "without the token server, each Sentinel client admits %d in %s for each key", int64(count), l.Window)
	default:
		x.note("outage", "without the token server, each Sentinel client admits %s a second", strconv.FormatFloat(count, 'f', -1, 64))
	}
	if !x.TokenServer && (l.Outage == rules.OutageClosed || l.OutageThreshold > 0) {
		x.note("outage", "Sentinel's clients follow closed and outageThreshold only if they are given Sluice's token server")
	}
}
