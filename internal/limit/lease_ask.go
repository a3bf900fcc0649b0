package limit

import (
	"math"
	"slices"
)

// This file is a Lease's side of the talk with the ledger: when to ask, for how much, and what to make of the answer.

// When to ask, and for how much.
const (
	// A period is how much of its own demand an instance leases ahead. It is a small part of
	// the quota's reach, so that what one instance has in hand is never much of the whole.
	longestPeriod   = second / 10
	periodsPerReach = 5
	// lowWater is the part of the spare permits that is still in hand when the next Ask goes out.
	lowWater = 0.25
	// fewestSpare is the least that is worth asking ahead for: a single permit saves no call.
	fewestSpare = 2
	// leastOfPeriod keeps the asks at the end of a fixed window from shrinking to nothing.
	leastOfPeriod = 0.4
	// leadMargin lets a bucket's spare permits outlast demand that is a third slower than expected.
	leadMargin = 1.5
	// A limit that gives highFrom permits in a period is high: they come back too soon to be stranded
	// on one instance. So the ledger gives up to amplePeriods' worth of them, however little is left.
	highFrom     = 5
	amplePeriods = 1.5
	// A key that is granted less than slackBelow of its limit leases for lavishPeriods, so that chance seldom leaves it short.
	slackBelow    = 0.1
	lavishPeriods = 3
	// lavishFrom is the demand in a period from which that takes fewer calls than one for each request.
	lavishFrom = 1
	// Such keys renew their buckets' permits on a common beat, of which a period has this many, so that they share calls.
	beatsPerPeriod = 10
	// rememberedWindows is how slowly Grant.Total fades, so that shares hold steady from one window to the next.
	rememberedWindows = 2
)

// What to make of the answer.
const (
	// A key is warm, and its share means something, from this many recent permits.
	warmFrom = 10
	// certainlyKept is how long a ledger keeps a count after it was last asked, at least.
	certainlyKept = second
	// grantIsFresh is how long a Grant still says something of what the ledger has left.
	grantIsFresh = second
	// manyTimes matches the ledger, which leases a sixteenth of what is left of a low limit.
	manyTimes = 16
	// At a high limit's total, an instance keeps quiet for this part of a period. The part
	// varies by up to quietJitter, so that no instance always asks just after another.
	quietPart   = 0.6
	quietJitter = 0.3
)

func (q *Quota) period() int64 { return min(longestPeriod, q.reach()/periodsPerReach) }

// Demand counts a request that the lease admitted or refused.
func (l *Lease) Demand(n float64) { l.demand += n }

// Low reports whether it is time to ask for more, before any request has to wait.
func (l *Lease) Low(now int64) bool {
	return l.spare > 0 && now >= l.quietUntil && l.held(now) < l.spare*lowWater
}

// RenewsAt is when to ask ahead for a token bucket whose permits will lapse before they run low, or else zero.
func (l *Lease) RenewsAt() int64 {
	lapsesAt, _ := l.LapsesAt()
	if !l.lavish || l.quota.Algorithm != TokenBucket || lapsesAt == 0 {
		return 0
	}
	beat := max(l.quota.period()/beatsPerPeriod, 1)
	latest := lapsesAt - beat/2
	return latest - latest%beat
}

// InDemand reports whether the last two periods have had enough requests to lease for another.
func (l *Lease) InDemand() bool { return l.earlier+l.demand >= 2*lavishFrom }

// Settle returns an Ask that only gives back, corrects and reports.
func (l *Lease) Settle(now int64) Ask {
	q := &l.quota
	ask := Ask{
		Algorithm: q.Algorithm, Capacity: q.capacity, Gap: q.gap, Span: q.reach(), Calendar: q.Calendar,
		Least: 1, Period: q.period(), Memory: rememberedWindows * max(second, q.span),
		Born: l.born, Corrections: l.corrections, At: now, Missed: l.missed, Returned: l.returned, Amended: q.Amended,
		RestartedAt: l.restartedAt,
	}
	if q.isBucket() && q.Long() && now < l.resetAt {
		ask.Seen = []Spending{{l.grantedAt, l.drained}}
	}
	// The earlier demand took a period, and the latest the time since. Together they are scaled to one period.
	l.earlier = (l.earlier + l.demand) * float64(ask.Period) / float64(ask.Period+l.sinceAsked(now))
	l.corrections, l.missed, l.returned = nil, nil, nil
	l.demand, l.spare, l.lavish = 0, 0, false
	l.askedAt = now
	return ask
}

// sinceAsked is never zero, so it can divide.
func (l *Lease) sinceAsked(now int64) int64 { return max(now-l.askedAt, 1) }

// Ask returns what to ask for, when requests wait for that many permits and one of them lacks least.
func (l *Lease) Ask(waiting, least float64, now int64) Ask {
	latestRate := l.demand / float64(l.sinceAsked(now)) // read before Settle resets it
	ask := l.Settle(now)
	ask.Need = waiting
	ask.Least = max(least, 1)
	period := float64(ask.Period)
	expected, permitsPerPeriod := l.expectedDemand(period, now), period*l.quota.rate
	isFarBelow := l.slack && lavishPeriods*expected < slackBelow*permitsPerPeriod
	// A leaky bucket's spare turns would lengthen its queue.
	l.lavish = isFarBelow && expected >= lavishFrom && l.quota.Algorithm != LeakyBucket
	if l.lavish {
		expected *= lavishPeriods
	}
	if spare := math.Floor(expected); spare >= fewestSpare {
		l.spare = spare
		ask.Spare = spare
		ask.Lead = l.lead(spare, max(latestRate, l.earlier/period), period)
	}
	if permitsPerPeriod >= highFrom {
		ask.Ample = math.Floor(amplePeriods * permitsPerPeriod)
	}
	return ask
}

// expectedDemand is how many permits the next period will need.
func (l *Lease) expectedDemand(period float64, now int64) float64 {
	if l.quota.Algorithm != FixedWindow {
		return l.earlier
	}
	// What is left at the window's end is of no use.
	ledgerNow := now + l.clockLead
	_, end := l.quota.Bounds(ledgerNow)
	untilEnd := end - ledgerNow
	return l.earlier * clamp(float64(untilEnd)/period, leastOfPeriod, 1)
}

// lead is how long the first of a bucket's spare permits must stay usable. They lapse one
// gap apart, so if demand is slower than that they need a head start for the last to be used.
func (l *Lease) lead(spare, demandRate, period float64) int64 {
	timeToUse := spare / demandRate
	timeToLapse := spare * l.quota.gap
	return roughly(clamp(leadMargin*timeToUse-timeToLapse, 0, period))
}

// Window is that of the quota that asks, or a second if that is longer.
func (a *Ask) Window() int64 { return a.Memory / rememberedWindows }

// Recall tells a ledger that may have forgotten how long a bucket needs to be at rest again.
func (a *Ask) Recall(rest int64) {
	switch a.Algorithm {
	case TokenBucket:
		a.Debt = min(rest, a.Span-a.Period/2) // leaves enough to lease
	case LeakyBucket:
		a.Debt = min(rest, a.Span)
	default:
	}
}

// Accept takes in the answer to the last Ask, and reports whether the ledger
// has lost the count since the one before. The share is worked out only from a
// ledger that is whole: one that has seen all of the recent traffic.
func (l *Lease) Accept(ask *Ask, g *Grant, whole bool, now int64) (forgot bool) {
	sameQuota := ask.Algorithm == l.quota.Algorithm && ask.Gap == l.quota.gap && ask.Capacity == l.quota.capacity
	if !sameQuota || ask.Calendar != l.quota.Calendar {
		return false // a release came in between
	}
	if ask.RestartedAt != l.restartedAt {
		return false // so did a lift, and the next Ask must not report the old count as seen
	}
	if g.Born != l.born {
		forgot = l.born != 0 && now-l.grantedAt < certainlyKept
		l.runs = l.runs[:0]
		l.corrections = nil
		l.own = 0
	}
	granted := l.addRuns(g.Runs, now)
	l.own *= math.Exp(-float64(now-l.grantedAt) / float64(ask.Memory)) // it fades as Grant.Total does
	l.own += granted
	if whole && !forgot {
		l.share = shareOf(l.own, g.Total, granted)
	}

	l.born = g.Born
	l.clockLead = g.At - l.askedAt
	l.grantedAt = now
	l.left = g.Left
	l.slack = g.Total < slackBelow*float64(ask.Memory)*l.quota.rate && g.Left > l.quota.capacity/2
	l.resetAt = now + g.Reset
	l.drained = float64(g.Reset) * l.quota.rate
	l.quietUntil = now + quietTime(ask, g)
	l.retryAt = now + g.Retry
	l.shortOf = g.Left + 1
	return forgot
}

// addRuns moves the runs to this instance's clock, and returns how many permits they hold.
func (l *Lease) addRuns(runs []Run, now int64) (granted float64) {
	for _, r := range runs {
		if r.Start > 0 {
			r.Start += now
		}
		spare := r.End > 0
		r.End += l.askedAt
		l.runs = append(l.runs, run{Run: r, lag: now - l.askedAt, spare: spare})
		granted += r.Permits
	}
	return granted
}

// shareOf is own as a fraction of total, or zero for a cold key. Both include the latest grant.
func shareOf(own, total, latest float64) float64 {
	if own < warmFrom {
		return 0
	}
	// On average the others are halfway through their latest grant, and so this one counts by half.
	unused := latest / 2
	return min((own-unused)/(total-unused), 1)
}

// quietTime is how long after g the ledger is not asked again for what it did not have.
func quietTime(ask *Ask, g *Grant) int64 {
	if ask.Amended && ask.Ample == 0 {
		if len(g.Runs) > 0 || ask.Need == 0 {
			return 0
		}
		return min(g.Again, recheckAfter)
	}
	highAndSpent := g.Retry > 0 && ask.Ample > 0 && ask.Spare > 0
	if !highAndSpent || ask.Algorithm == FixedWindow {
		return g.Again
	}
	// Permits now come back one by one. Let some gather. The last digits of the
	// ledger's clock are as good as chance, and a run on a given clock can be repeated.
	chance := float64(g.At/microsecond%1000) / 1000
	part := quietPart + quietJitter*chance
	return max(g.Again, roughly(float64(ask.Period)*part))
}

// Scarce reports whether the ledger has lately had too little left to give n more.
func (l *Lease) Scarce(n float64, now int64) bool { return l.isFresh(now) && l.left < n }

// Plenty reports whether the ledger has lately had many times n left.
func (l *Lease) Plenty(n float64, now int64) bool { return l.isFresh(now) && l.left >= manyTimes*n }

func (l *Lease) isFresh(now int64) bool { return l.born != 0 && now-l.grantedAt < grantIsFresh }

// Miss notes n permits that were admitted without the ledger, for the next Ask to report.
func (l *Lease) Miss(n float64, now int64) {
	horizon := l.quota.Horizon(now)
	l.missed = slices.DeleteFunc(l.missed, func(s Spending) bool { return s.At <= horizon })
	l.missed = coarsen(append(l.missed, Spending{now, n}))
}

// Owes reports whether the ledger has yet to hear of some permits.
func (l *Lease) Owes() bool { return len(l.missed)+len(l.returned) > 0 }

// Missed is a copy of what the ledger has yet to hear of, oldest first.
func (l *Lease) Missed() []Spending { return slices.Clone(l.missed) }

// Unanswered keeps what a failed Ask was to report. If it did arrive, that counts twice, which errs towards refusing.
func (l *Lease) Unanswered(ask *Ask) { l.missed = coarsen(slices.Concat(ask.Missed, l.missed)) }
