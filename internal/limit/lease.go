package limit

import (
	"math"
	"slices"
)

// Lease holds the permits that a ledger gave this instance for one key, and
// works out when to ask for more. Callers lock, and have one Ask out at a time.
//
// The ledger answers at some instant between the sending of an Ask and the
// arrival of its Grant. So permits start counted from the arrival and end
// counted from the sending, and no clocks need to agree.
type Lease struct {
	quota       Quota
	runs        []run        // the permits in hand
	corrections []Correction // for the next Ask
	missed      []Spending   // admitted without the ledger, which has yet to hear of them
	returned    []Spending   // by calls that did not count, for the next Ask
	restartedAt int64        // when a person last reset the count, or zero

	demand  float64 // since the last Ask
	earlier float64 // the demand in the period before that
	askedAt int64
	spare   float64 // that the last Ask wanted
	lavish  bool    // it wanted more than a period will need

	// As of the last Grant.
	born      int64 // when the ledger began the count; zero before any Grant
	clockLead int64 // the ledger's clock is at most this far ahead of ours
	grantedAt int64
	left      float64 // in the ledger
	resetAt   int64
	drained   float64 // permits that a bucket was short of rest
	slack     bool    // all instances together were far below the limit

	// Until quietUntil the ledger is known to have less than shortOf.
	quietUntil, retryAt int64
	shortOf             float64

	own   float64 // this instance's part of Grant.Total
	share float64 // the same as a fraction
}

// run is a Run on this instance's clock.
type run struct {
	Run
	lag   int64 // the round trip that brought it
	spare bool  // asked for ahead of any request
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
	l.quota = *q
	l.quietUntil = 0
}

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

// lapsed is how many of r's permits are over at now.
func (l *Lease) lapsed(r *run, now int64) float64 {
	_, lapsed := l.usable(r, now, math.MaxInt64)
	return lapsed
}

// Check says whether a request can have n permits. If only the ledger can tell,
// it returns how many the lease lacks.
func (l *Lease) Check(n float64, arrival, now int64) (result Result, lacks float64) {
	result.Reset = max(l.resetAt-now, 0)
	held, nextStart := 0.0, int64(0)
	unused := 0.0 // that the next Ask gives back
	for i := range l.runs {
		r := &l.runs[i]
		usable, lapsed := l.usable(r, arrival, now)
		if lapsed >= r.Permits {
			unused += lapsed
		}
		if l.quota.Algorithm == LeakyBucket {
			if usable < n {
				continue // a turn is in one piece
			}
			if held == 0 {
				result.Wait = max(l.slot(r, lapsed)+r.lag-now, 0)
			}
		}
		held += usable
		if r.Start > now && nextStart == 0 {
			nextStart = r.Start
		}
	}
	switch {
	case held >= n:
		result.OK = true
		result.Remaining = min(l.left+held-n, l.quota.capacity)
	case nextStart != 0 && n-held <= l.held(now): // they are in hand, but have not started
		result.Wait = nextStart - now
	case now < l.quietUntil && n-held >= l.shortOf+unused: // the ledger has just said no
		result.Wait = max(l.retryAt, l.quietUntil) - now
	default:
		lacks = n - held
	}
	return result, lacks
}

// slot is the instant until which the i-th permit of a bucket's run is usable.
func (l *Lease) slot(r *run, i float64) int64 { return r.End + roughly(i*l.quota.gap) }

// held is the permits that have not lapsed at now, whether or not they have started.
func (l *Lease) held(now int64) (held float64) {
	for i := range l.runs {
		r := &l.runs[i]
		held += r.Permits - l.lapsed(r, now)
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
			l.restamp(r, taken, now)
		}
	}
	return n
}

// restamp notes when spare permits of a sliding window were really used.
// The ledger counts them as used at their last moment, until told better.
func (l *Lease) restamp(r *run, permits float64, now int64) {
	slice := max(l.quota.span/microsecond/LedgerSlices, 1)
	ledgerNow := (now + l.clockLead) / microsecond
	endOfSlice := (ledgerNow/slice + 1) * slice
	if endOfSlice < r.Stamp {
		l.correct(r.Stamp, -permits)
		l.correct(endOfSlice, permits)
	}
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
		lapsed := l.lapsed(r, now)
		if lapsed < r.Permits {
			kept = append(kept, *r)
		} else if lapsed > 0 {
			l.correct(r.Stamp, -lapsed)
			l.shortOf += lapsed
		}
	}
	l.runs = kept
}

// LapsesAt is when the last permit in hand is over. ok is false if there is nothing to settle.
func (l *Lease) LapsesAt() (at int64, ok bool) {
	for i := range l.runs {
		r := &l.runs[i]
		at = max(at, r.End)
		if l.quota.isBucket() {
			at = max(at, l.slot(r, r.Permits-1))
		}
	}
	return at, len(l.runs)+len(l.corrections) > 0
}

// Quota is the one that the lease follows.
func (l *Lease) Quota() *Quota { return &l.quota }

// Share is this instance's recent part of what the ledger granted, or zero for a cold key.
func (l *Lease) Share() float64 { return l.share }
