package sentinel

import (
	"math"
	"strconv"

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

// cutToFallback replaces the counts of o, and returns what they were. l has the window that Sentinel reads.
func (x *exporter) cutToFallback(o object, l rules.Limit, f rules.Fallback) totals {
	count, items := o["count"].(float64), exceptionItems(o)
	t := totals{Threshold: roundOff(count * countsPerWindow(l)), Closed: l.Outage == rules.OutageClosed, Exceptions: map[string]float64{}}
	if l.OutageThreshold > 0 {
		// Finer than roundOff, as the share of each exception is worked out from it.
		t.OutageThreshold, _ = strconv.ParseFloat(strconv.FormatFloat(t.Threshold*l.OutageThreshold/l.Threshold, 'g', 12, 64), 64)
	}
	share := f.Share(count, x.Instances)
	o["count"] = share
	if burst, ok := o["burstCount"].(int32); ok {
		t.BurstCount, o["burstCount"] = float64(burst), f.BurstShare(float64(burst), x.Instances)
	}
	for _, item := range items {
		total := float64(item["count"].(int32))
		t.Exceptions[item["object"].(string)], item["count"] = total, f.Share(total, x.Instances)
	}
	if len(items) > 0 && f.RoundsDown() {
		x.note("exceptions", "without the token server, a Sentinel client admits its share of each, and refuses a value whose share is under 1")
	}
	if l.Algorithm == rules.LeakyBucket && l.Outage != rules.OutageOpen {
		x.noteGap(share * countsPerWindow(l) / seconds(l.Window))
	}
	return t
}

// cutToShares is for Sentinel's own token server, which multiplies the counts by its clients. So none may fall to 0.
func (x *exporter) cutToShares(o object) {
	share := func(total float64) float64 { return max(math.Floor(total/float64(x.Instances)), min(total, 1)) }
	o["count"] = share(o["count"].(float64))
	if burst, ok := o["burstCount"].(int32); ok {
		o["burstCount"] = int32(int(burst) / x.Instances)
	}
	for _, item := range exceptionItems(o) {
		item["count"] = share(float64(item["count"].(int32)))
	}
}

func exceptionItems(o object) []object {
	items, _ := o["paramFlowItemList"].([]object)
	return items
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
