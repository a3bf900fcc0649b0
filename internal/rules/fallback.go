package rules

import (
	"math"
	"sort"
	"time"
)

// A Fallback is what a Java client admits of a cluster limit when it gets no answer from Sluice's
// token server. It counts requests, in whole numbers: in each second, or for a key in whole seconds.
type Fallback struct {
	requests float64 // in the client's window, for each permit of a threshold
	part     float64 // of a total, that the instances share
	keyed    bool
	open     bool
	roundsUp bool // a share under 1
}

// Fallback returns what the Java clients of a cluster limit do by themselves.
func (l *Limit) Fallback() Fallback {
	filled := l.WithDefaults()
	window, clientWindow := filled.Window.Length(), time.Second
	f := Fallback{part: 1, keyed: len(l.Key) > 0}
	if f.keyed {
		clientWindow = (time.Duration(l.WindowOfARequest()) + time.Second - 1).Truncate(time.Second)
		// A permit too many for one key is made up for within a second, and Go instances round it up too.
		f.roundsUp = clientWindow <= time.Second
	}
	f.requests = clientWindow.Seconds() / window.Seconds() / float64(filled.Cost)
	switch {
	case l.Outage == OutageOpen: // the count is not applied, but must load
		f.open, f.roundsUp = true, true
	case l.Outage == OutageClosed || max(window, clientWindow) >= ShortestQuota: // a client cannot know what is spent of a quota
		f.part, f.roundsUp = 0, false
	case l.OutageThreshold > 0 && l.OutageThreshold < l.Threshold:
		f.part = l.OutageThreshold / l.Threshold
	}
	return f
}

// WindowOfARequest is the limit's window, stretched if the threshold is less than one request.
func (l *Limit) WindowOfARequest() Duration {
	filled := l.WithDefaults()
	window := filled.Window.Length()
	if requests := l.Threshold / float64(filled.Cost); requests > 0 && requests < 1 {
		return Duration(min(math.Round(float64(window)/requests), float64(MaxDuration)))
	}
	return Duration(window)
}

// Share is one client's count, of a total of requests in the client's window.
func (f Fallback) Share(total float64, instances int) float64 {
	if f.roundsUp && total > 0 {
		return max(f.BurstShare(total, instances), 1)
	}
	return f.BurstShare(total, instances)
}

// BurstShare is Share for a burst, which is never rounded up.
func (f Fallback) BurstShare(total float64, instances int) float64 {
	if f.open {
		instances = 1
	}
	return wholePart(total * f.part / float64(max(instances, 1)))
}

// RoundsDown reports whether clients admit a share, and refuse where that is under 1.
func (f Fallback) RoundsDown() bool { return f.part > 0 && !f.roundsUp }

// Refuses reports whether each client refuses all that falls under a threshold: the limit's own, or an exception's.
func (f Fallback) Refuses(threshold float64, instances int) bool {
	total := threshold * f.requests
	if f.keyed {
		total = wholePart(total)
	}
	return !f.open && f.Share(total, instances) == 0
}

// wholePart rounds down, but not for the noise that scaling a rate leaves.
func wholePart(f float64) float64 { return math.Floor(math.Round(f*1e6) / 1e6) }

// ClientsRefuseFrom returns the fewest instances among which a client that gets no answer from Sluice's
// token server refuses a request that the cluster limit could admit. It is math.MaxInt if no fleet is so large.
func (l *Limit) ClientsRefuseFrom() int {
	lowest := l.Threshold
	for _, threshold := range l.Exceptions {
		if threshold > 0 && (threshold < lowest || lowest == 0) {
			lowest = threshold
		}
	}
	const largestFleet = 1 << 16
	f := l.Fallback()
	if lowest == 0 || !f.Refuses(lowest, largestFleet) {
		return math.MaxInt
	}
	return 1 + sort.Search(largestFleet, func(others int) bool { return f.Refuses(lowest, 1+others) })
}
