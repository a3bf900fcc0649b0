package limit

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// longestPeriod is how much of its own demand an instance leases ahead.
	longestPeriod = second / 10
	// Below this many permits in a period, a limit is not leased by its rate.
	leasedFrom = 5
	// A key is warm, and its share means something, from this many recent permits.
	warmFrom = 10
	// certainlyKept is how long a ledger keeps a count after it was last asked, at least.
	certainlyKept = second
	// manyTimes matches the ledger, which leases a sixteenth of what is left of a low limit.
	manyTimes = 16
)

// Lease holds the permits that a ledger gave this instance for one key, and
// works out when to ask for more. Callers lock, and have one Ask out at a time.
//
// The ledger answers at some instant between the sending of an Ask and the
// arrival of its Grant. So permits start counted from the arrival and end
// counted from the sending, and no clocks need to agree.
type Lease struct {
	quota       Quota
	runs        []run
	corrections []Correction
	missed      []Spending

	demand  float64 // since the last Ask
	earlier float64 // the demand in the period before that
	askedAt int64
	spare   float64 // that the last Ask wanted

	born      int64
	clockLead int64 // the ledger's clock is at most this far ahead of ours
	grantedAt int64
	left      float64
	resetAt   int64
	drained   float64 // permits that a bucket was short of rest

	// Until quietUntil the ledger is known to have less than shortOf.
	quietUntil, retryAt int64
	shortOf             float64

	own, share float64 // of Grant.Total
}

// run is a Run on this instance's clock.
type run struct {
	Run
	lag   int64 // the round trip that brought it
	spare bool
}

// Follow holds the lease to q. Permits from another quota are given back.
func (l *Lease) Follow(q *Quota) {
	if l.quota.Spec == q.Spec {
		return
	}
	l.Lapse(math.MaxInt64)
	if l.quota.Algorithm != q.Algorithm {
		*l = Lease{}
	}
	l.quota, l.quietUntil = *q, 0
}

// Long reports whether the window is over a second, so that a permit too many is not soon made up for.
func (q *Quota) Long() bool { return q.span > second }

func (q *Quota) isBucket() bool { return q.Algorithm == TokenBucket || q.Algorithm == LeakyBucket }

// reach is how far apart in time two permits that are usable at once can be.
func (q *Quota) reach() int64 {
	switch q.Algorithm {
	case TokenBucket:
		return roughly((q.capacity - 1) * q.gap)
	case LeakyBucket:
		return int64(q.MaxWait)
	default:
		return q.span
	}
}

func (q *Quota) period() int64 { return min(longestPeriod, q.reach()/5) }

// usable returns how many of r's permits a request can use, and how many before
// them have lapsed. A request counts at any instant from its arrival to now.
func (l *Lease) usable(r *run, arrival, now int64) (usable, lapsed float64) {
	switch late := arrival - r.End; {
	case r.Start > now:
		return 0, 0
	case late <= 0:
		return r.Permits, 0
	case l.quota.isBucket():
		lapsed = min(math.Ceil(float64(late)*l.quota.rate), r.Permits)
		return r.Permits - lapsed, lapsed
	default:
		return 0, r.Permits
	}
}

// Check says whether a request can have n permits. If only the ledger can tell,
// it returns how many the lease lacks.
func (l *Lease) Check(n float64, arrival, now int64) (result Result, lacks float64) {
	result.Reset = max(l.resetAt-now, 0)
	held, nextStart := 0.0, int64(0)
	for i := range l.runs {
		r := &l.runs[i]
		usable, lapsed := l.usable(r, arrival, now)
		if l.quota.Algorithm == LeakyBucket {
			if usable < n {
				continue // a turn is in one piece
			}
			if held == 0 {
				result.Wait = max(l.slot(r, lapsed)+r.lag-now, 0)
			}
		}
		if held += usable; r.Start > now && nextStart == 0 {
			nextStart = r.Start
		}
	}
	switch {
	case held >= n:
		result.OK, result.Remaining = true, min(l.left+held-n, l.quota.capacity)
	case nextStart != 0 && n-held <= l.held(now):
		result.Wait = nextStart - now
	case now < l.quietUntil && n-held >= l.shortOf:
		result.Wait = max(l.retryAt, l.quietUntil) - now
	default:
		lacks = n - held
	}
	return result, lacks
}

func (l *Lease) slot(r *run, i float64) int64 { return r.End + roughly(i*l.quota.gap) }

// held is the permits that have not lapsed at now, whether or not they have started.
func (l *Lease) held(now int64) (held float64) {
	for i := range l.runs {
		_, lapsed := l.usable(&l.runs[i], now, math.MaxInt64)
		held += l.runs[i].Permits - lapsed
	}
	return held
}

// Take uses n of the permits that Check found, and returns how many were not there.
func (l *Lease) Take(n float64, arrival, now int64) (short float64) {
	for i := 0; i < len(l.runs) && n > 0; i++ {
		r := &l.runs[i]
		usable, lapsed := l.usable(r, arrival, now)
		if usable == 0 || l.quota.Algorithm == LeakyBucket && usable < n {
			continue
		}
		taken := min(usable, n)
		n -= taken
		r.Permits -= lapsed + taken
		if l.quota.isBucket() {
			r.End = l.slot(r, lapsed+taken)
		} else if r.spare && l.quota.Algorithm == SlidingWindow {
			// The ledger counts a spare permit as used at its last moment, until told better.
			slice := max(l.quota.span/1000/LedgerSlices, 1)
			if used := ((now+l.clockLead)/1000/slice + 1) * slice; used < r.Stamp {
				l.correct(r.Stamp, -taken)
				l.correct(used, taken)
			}
		}
	}
	return n
}

func (l *Lease) correct(stamp int64, permits float64) {
	for i := len(l.corrections) - 1; i >= 0; i-- {
		if l.corrections[i].Stamp == stamp {
			l.corrections[i].Permits += permits
			return
		}
	}
	l.corrections = append(l.corrections, Correction{stamp, permits})
}

// Vacate puts back a leaky bucket's turn that its caller left.
func (l *Lease) Vacate(n float64, turn int64) {
	at := slices.IndexFunc(l.runs, func(r run) bool { return r.End > turn })
	if at < 0 {
		at = len(l.runs)
	}
	l.runs = slices.Insert(l.runs, at, run{Run: Run{Permits: n, End: turn}})
}

// Lapse drops the runs that are used up or over at now, and notes what to give back.
func (l *Lease) Lapse(now int64) {
	kept := l.runs[:0]
	for i := range l.runs {
		r := &l.runs[i]
		if _, lapsed := l.usable(r, now, math.MaxInt64); lapsed < r.Permits {
			kept = append(kept, *r)
		} else if lapsed > 0 {
			l.correct(r.Stamp, -lapsed)
		}
	}
	l.runs = kept
}

// LapsesAt is when the last permit in hand is over. ok is false if there is nothing to settle.
func (l *Lease) LapsesAt() (at int64, ok bool) {
	for i := range l.runs {
		r := &l.runs[i]
		if at = max(at, r.End); l.quota.isBucket() {
			at = max(at, l.slot(r, r.Permits-1))
		}
	}
	return at, len(l.runs)+len(l.corrections) > 0
}

// Demand counts a request that the lease admitted or refused.
func (l *Lease) Demand(n float64) { l.demand += n }

// Low reports whether it is time to ask for more, before any request has to wait.
func (l *Lease) Low(now int64) bool {
	return l.spare > 0 && now >= l.quietUntil && l.held(now) < l.spare/4
}

// Settle returns an Ask that only gives back, corrects and reports.
func (l *Lease) Settle(now int64) Ask {
	q := &l.quota
	ask := Ask{
		Algorithm: q.Algorithm, Capacity: q.capacity, Gap: q.gap, Span: q.reach(), Least: 1, Period: q.period(),
		Memory: 2 * max(second, q.span), Born: l.born, Corrections: l.corrections, At: now, Missed: l.missed,
	}
	if q.isBucket() && q.Long() && now < l.resetAt {
		ask.Seen = []Spending{{l.grantedAt, l.drained}}
	}
	l.earlier = (l.earlier + l.demand) * float64(ask.Period) / float64(ask.Period+max(now-l.askedAt, 1))
	l.corrections, l.missed, l.demand, l.askedAt, l.spare = nil, nil, 0, now, 0
	return ask
}

// Ask returns what to ask for, when requests wait for that many permits and one of them lacks least.
func (l *Lease) Ask(waiting, least float64, now int64) Ask {
	latest := l.demand / float64(max(now-l.askedAt, 1))
	ask := l.Settle(now)
	ask.Need, ask.Least = waiting, max(least, 1)
	period, expected := float64(ask.Period), l.earlier
	if l.quota.Algorithm == FixedWindow { // what is left at the window's end is of no use
		expected *= min(max(float64(l.quota.span-(now+l.clockLead)%l.quota.span)/period, 0.4), 1)
	}
	if spare := math.Floor(expected); spare >= 2 {
		ask.Spare, l.spare = spare, spare
		lasts := spare / max(latest, l.earlier/period)
		ask.Lead = roughly(min(max(1.5*lasts-spare*l.quota.gap, 0), period))
	}
	if inPeriod := float64(ask.Period) * l.quota.rate; inPeriod >= leasedFrom {
		ask.Ample = math.Floor(1.5 * inPeriod)
	}
	return ask
}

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
	if ask.Algorithm != l.quota.Algorithm || ask.Gap != l.quota.gap || ask.Capacity != l.quota.capacity {
		return false // a release came in between
	}
	if g.Born != l.born {
		forgot = l.born != 0 && now-l.grantedAt < certainlyKept
		l.runs, l.corrections, l.own = l.runs[:0], nil, 0
	}
	l.own *= math.Exp(-float64(now-l.grantedAt) / float64(ask.Memory))
	granted := 0.0
	for _, r := range g.Runs {
		if r.Start > 0 {
			r.Start += now
		}
		spare := r.End > 0
		r.End += l.askedAt
		l.runs = append(l.runs, run{r, now - l.askedAt, spare})
		granted += r.Permits
	}
	l.own += granted
	if whole && !forgot {
		// On average the others are halfway through their latest grant, and so this one counts by half.
		if l.share = 0; l.own >= warmFrom {
			l.share = min((l.own-granted/2)/(g.Total-granted/2), 1)
		}
	}
	l.born, l.clockLead, l.grantedAt, l.left, l.resetAt = g.Born, g.At-l.askedAt, now, g.Left, now+g.Reset
	l.drained = float64(g.Reset) * l.quota.rate
	l.quietUntil, l.retryAt, l.shortOf = now+g.Again, now+g.Retry, g.Left+1
	if g.Retry > 0 && ask.Ample > 0 && ask.Spare > 0 && ask.Algorithm != FixedWindow {
		// Permits now come back one by one. Let some gather, for a time that
		// varies so that no instance always asks just after another.
		l.quietUntil = max(l.quietUntil, now+roughly(float64(ask.Period)*(0.6+0.3*rand.Float64())))
	}
	return forgot
}

// Scarce reports whether the ledger has lately had too little left to give n more.
func (l *Lease) Scarce(n float64, now int64) bool {
	return l.born != 0 && now-l.grantedAt < second && l.left < n
}

// Plenty reports whether the ledger has lately had many times n left.
func (l *Lease) Plenty(n float64, now int64) bool {
	return l.born != 0 && now-l.grantedAt < second && l.left >= manyTimes*n
}

// Miss notes n permits that were admitted without the ledger, for the next Ask to report.
func (l *Lease) Miss(n float64, now int64) {
	horizon := l.quota.Horizon(now)
	l.missed = slices.DeleteFunc(l.missed, func(s Spending) bool { return s.At <= horizon })
	l.missed = coarsen(append(l.missed, Spending{now, n}))
}

// Owes reports whether the ledger has yet to hear of some permits.
func (l *Lease) Owes() bool { return len(l.missed) > 0 }

// Missed is a copy of what the ledger has yet to hear of, oldest first.
func (l *Lease) Missed() []Spending { return slices.Clone(l.missed) }

// Unanswered keeps what a failed Ask was to report. If it did arrive, that counts twice, which errs towards refusing.
func (l *Lease) Unanswered(ask *Ask) { l.missed = coarsen(slices.Concat(ask.Missed, l.missed)) }

// Quota is the one that the lease follows.
func (l *Lease) Quota() *Quota { return &l.quota }

// Share is this instance's recent part of what the ledger granted, or zero for a cold key.
func (l *Lease) Share() float64 { return l.share }

// Shared returns q for an instance whose share of it is known, or else that is one of peers.
func (q *Quota) Shared(share, peers, n float64) Quota {
	whole := math.Round
	if share == 0 {
		share, whole = 1/peers, math.Ceil
	}
	// A low limit is shared in whole permits; the rate of a high one is kept as it is.
	if part := q.Threshold * share; q.Threshold >= 1 && part < 100 && (!q.isBucket() || part < 1) {
		share = min(max(whole(part-slack), 1)/q.Threshold, 1)
	}
	return q.Scaled(share, n)
}
