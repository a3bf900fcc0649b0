package rules

import "cmp"

// FleetRate is the requests a second that the limit allows that many instances
// together, if it keeps one count.
func (l Limit) FleetRate(instances int) (rate float64, ok bool) {
	l = l.WithDefaults()
	if len(l.Key) > 0 || l.Regex || l.Related != "" || l.Origin == OriginOther || l.CountsInFlight() {
		return 0, false
	}
	return l.Threshold * l.Counts(instances) / float64(l.Cost) / l.Window.Length().Seconds(), true
}

// Counts is how many times over that many instances hand out the threshold.
func (l Limit) Counts(instances int) float64 {
	if l.Scope == Cluster {
		return 1
	}
	return float64(max(instances, 1))
}

// Selective reports whether only some callers of its resource meet the limit.
func (l Limit) Selective() bool {
	return l.Chain != "" || cmp.Or(l.Origin, OriginDefault) != OriginDefault
}
