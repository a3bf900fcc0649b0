package sentinel

import (
	"math"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// A source is the limit that a rule's counts were cut from.
type source struct {
	totals
	name string // if it is an existing limit, as the rule does not state its totals
}

// existingSources is for lists that have lost their totals to a dashboard, or are older than those.
func existingSources(target Target, existing *rules.Set) map[flowID]source {
	sources := map[flowID]source{}
	x := newExporter([]Type{Flow, ParamFlow}, existing, target)
	for typ, list := range x.lists {
		for _, o := range list {
			config, _ := o["clusterConfig"].(object)
			if t, ok := config["limit"].(totals); ok {
				sources[flowID{config["flowId"].(int64), typ == ParamFlow}] = source{t, o["name"].(string)}
			}
		}
	}
	return sources
}

// source finds the limit behind a rule that was published for Sluice's token server.
func (e *entry) source(l *rules.Limit) (source, bool) {
	if e.typ == GatewayFlow { // never published as a cluster rule
		return source{}, false
	}
	const field = "clusterConfig.limit"
	stated := e.get(field)
	if stated.Blank() || e.im.asLoaded {
		s, ok := e.im.sources[flowIDOf(l)]
		return s, ok
	}
	number := func(n *tree.Node) float64 {
		if n.Blank() {
			return 0
		}
		f, err := n.Float()
		if err != nil {
			e.Fail(field, err)
		}
		return f
	}
	t := totals{
		Threshold: number(stated.Get("threshold")), BurstCount: number(stated.Get("burstCount")),
		OutageThreshold: number(stated.Get("outageThreshold")), Exceptions: map[string]float64{},
	}
	if closed := stated.Get("closed"); !closed.Blank() {
		var err error
		if t.Closed, err = closed.Bool(); err != nil {
			e.Fail(field, err)
		}
	}
	if exceptions := stated.Get("exceptions"); !exceptions.Blank() {
		for i := range exceptions.Items {
			t.Exceptions[exceptions.Items[i].Key] = number(&exceptions.Items[i])
		}
	}
	return source{totals: t}, true
}

// restoreTotals turns l from a client's fallback into the limit. A count that someone has edited is one instance's share.
func (e *entry) restoreTotals(l *rules.Limit, s source, instances int) {
	e.im.target.TokenServer = true
	f, perWindow := newFallback(l.WithDefaults(), s.totals, instances), countsPerWindow(l.WithDefaults())
	timesAll := func(share float64) float64 { return roundOff(share * float64(instances) / s.inOutage()) }
	restore := func(count, total, perWindow float64) float64 {
		isOlderShare := s.name != "" && count == max(math.Floor(total/perWindow/float64(instances)), 1)
		if count == f.count(total/perWindow) || isOlderShare && total > 0 {
			return total
		}
		return timesAll(count * perWindow)
	}
	l.Threshold = restore(roundOff(l.Threshold/perWindow), s.Threshold, perWindow)
	for value, count := range l.Exceptions {
		l.Exceptions[value] = restore(count, s.Exceptions[value], 1)
	}
	if len(l.Key) > 0 && l.Algorithm != rules.LeakyBucket {
		extra := e.amount("burstCount")
		if extra == f.extra(s.BurstCount) {
			extra = s.BurstCount
		} else {
			extra = timesAll(extra)
		}
		if extra > 0 && l.Threshold > 0 {
			l.Algorithm, l.Burst = rules.TokenBucket, l.Threshold+extra
		}
	}
	switch {
	case l.Outage == rules.OutageOpen:
	case s.Closed:
		l.Outage = rules.OutageClosed
	case s.OutageThreshold > 0:
		l.OutageThreshold = roundOff(l.Threshold * s.inOutage())
	}
	if e.get("name").Blank() {
		l.Name = s.name
	}
}
