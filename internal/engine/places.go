package engine

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive"
)

// This file gets a call its places under adaptive limits. That comes before any count is charged,
// so a call that waits in vain spends nothing, and no lock is held while it waits.

// overloadRetry is a guess, as nobody knows when an overload will end.
const overloadRetry = int64(time.Second)

// seat is a call's place under one adaptive limit.
type seat struct {
	adaptive.Place
	limiter  *adaptive.Limiter
	claim    int
	standing adaptive.Standing
}

// seating is what a Call needs for adaptive limits. It is made on first use.
type seating struct {
	seats []seat
	next  int // the seat that is being asked for
	woken chan struct{}
	wake  func()
	timer *time.Timer
}

// decideWithPlaces is the end of decide, under a release that has adaptive limits.
func (c *Call) decideWithPlaces(now int64) *Verdict {
	c.sortClaims()
	c.gatherSeats()
	if c.seated && (len(c.seating.seats) < len(c.claims) || c.verdict.Refusal != nil) {
		// A call that another rule refuses must not take anyone's room in the queue.
		refused := c.foreseeRefusal(now)
		if refused {
			c.seated = false
			return c.conclude(now)
		}
	}
	return c.takeSeats(now)
}

// gatherSeats takes over the claims on adaptive limits, which then neither check nor charge a count.
func (c *Call) gatherSeats() {
	c.seated = slices.ContainsFunc(c.claims, func(cl claim) bool { return cl.adaptive != nil })
	if !c.seated {
		return
	}
	if c.seating == nil {
		c.seating = &seating{woken: make(chan struct{}, 1)}
		c.seating.wake = c.signal
	}
	s := c.seating
	s.seats = s.seats[:0]
	s.next = 0
	for i := range c.claims {
		cl := &c.claims[i]
		if cl.adaptive == nil {
			continue
		}
		cl.role = 0
		place := adaptive.Place{Priority: c.priority(), Wake: s.wake}
		if cl.fair != nil {
			place.Weight = c.weighingOf(&cl.rule).weight.Rank(1)
		}
		s.seats = append(s.seats, seat{Place: place, limiter: cl.adaptive.of(cl.hash), claim: i})
	}
}

func (c *Call) signal() {
	if c.OnPlace != nil {
		c.OnPlace()
	}
	select {
	case c.seating.woken <- struct{}{}:
	default:
	}
}

// foreseeRefusal checks the counts, and leaves no trace unless the call is refused.
func (c *Call) foreseeRefusal(now int64) (refused bool) {
	applied, objectors := len(c.applied), len(c.objectors)
	c.arrival = now
	c.lockClaims(now)
	defer c.unlockClaims()
	c.checkClaims(now)
	if c.verdict.Refusal != nil {
		c.chargeClaims(now)
		return true
	}
	c.applied = c.applied[:applied]
	c.objectors = c.objectors[:objectors]
	return false
}

// takeSeats asks for the places that the call still lacks, and decides it unless it has to wait.
func (c *Call) takeSeats(now int64) *Verdict {
	for s := c.seating; c.seated && s.next < len(s.seats) && c.verdict.Refusal == nil; {
		next := &s.seats[s.next]
		c.claims[next.claim].briefLimiter(now)
		next.standing = next.limiter.Enter(&next.Place, now)
		if next.standing == adaptive.Waiting {
			c.verdict.Queued = true
			c.verdict.Wait = time.Duration(next.Deadline - now)
			return &c.verdict
		}
		c.noteStanding(next)
	}
	return c.concludeSeated(now)
}

func (c *Call) noteStanding(s *seat) {
	c.seating.next++
	cl := &c.claims[s.claim]
	if s.standing == adaptive.Admitted {
		c.admit(&cl.rule)
		return
	}
	c.refuse(&cl.rule, overloadRetry)
}

func (c *Call) concludeSeated(now int64) *Verdict {
	if c.verdict.Refusal == nil || !c.seated {
		now = c.decideClaims(now)
	}
	if !c.seated {
		return c.conclude(now)
	}
	for i := range c.seating.seats {
		s := &c.seating.seats[i]
		c.claims[s.claim].result.OK = s.standing == adaptive.Admitted
	}
	if c.verdict.Refusal != nil {
		c.leaveSeats(Ignored, 0, now)
	}
	return c.conclude(now)
}

// Resume decides a call that is Queued, once OnPlace is called or its Wait is over: it is
// refused unless it has been given its place. Under another adaptive limit it may be Queued again.
func (c *Call) Resume(now int64) *Verdict { return c.resume(false, now) }

// resume refuses a call whose caller has left even if there is a place for it, so that it spends nothing.
func (c *Call) resume(hasLeft bool, now int64) *Verdict {
	s := c.seating
	waiting := &s.seats[s.next]
	waiting.standing = waiting.limiter.Settle(&waiting.Place, now)
	if hasLeft {
		waiting.standing = adaptive.Refused
	}
	select {
	case <-s.woken:
	default:
	}
	c.verdict = Verdict{}
	c.noteStanding(waiting)
	return c.takeSeats(now)
}

// Await waits until a call that is Queued is decided. If ctx ends first, the call is refused.
func (c *Call) Await(ctx context.Context) *Verdict {
	s := c.seating
	for c.verdict.Queued {
		if s.timer == nil {
			s.timer = time.NewTimer(c.verdict.Wait)
		} else {
			s.timer.Reset(c.verdict.Wait)
		}
		select {
		case <-s.woken:
		case <-s.timer.C:
		case <-ctx.Done():
		}
		s.timer.Stop()
		c.resume(ctx.Err() != nil, Now())
	}
	return &c.verdict
}

func (c *Call) leaveSeats(outcome Outcome, latency, now int64) {
	c.seated = false
	for i := range c.seating.next {
		s := &c.seating.seats[i]
		s.limiter.Leave(&s.Place, latency, outcome == Success, now)
	}
}
