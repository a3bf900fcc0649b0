package limit

import (
	"sync"
	"sync/atomic"
	"time"
)

// Trip says when a Breaker opens, and for how long.
type Trip struct {
	Ratio        bool // Threshold is a fraction of calls, not a number
	Threshold    float64
	MinCalls     int
	Window       time.Duration
	OpenFor      time.Duration
	ProbeTimeout time.Duration
}

// BreakerState is where a Breaker stands.
type BreakerState uint8

// The states.
const (
	Closed BreakerState = iota
	Open
	HalfOpen
)

// Ticket ties the end of a call to the state in which it was let in, so that a
// straggler decides nothing. It is odd for a probe.
type Ticket uint64

// Probe reports whether the call tests an open breaker.
func (t Ticket) Probe() bool { return t&1 == 1 }

const breakerSlices = 20

// Breaker opens when too many of the calls in a sliding window went badly, and
// closes when a single probe goes well. Asking a closed one takes no lock.
type Breaker struct {
	ticket atomic.Uint64 // even while closed; moves on at each change of state

	mu       sync.Mutex // guards the rest, and changes of ticket
	openedAt int64
	probedAt int64
	probing  bool

	slices   [breakerSlices]outcomes
	sum      outcomes
	newest   int
	newestAt int64 // when the newest slice began
}

type outcomes struct{ calls, bad int64 }

// Allow lets a call in, or else returns how long until one might get in. Each
// ticket that it gives must reach Record or Abandon.
func (b *Breaker) Allow(t *Trip, now int64) (ticket Ticket, wait int64) {
	ticket = Ticket(b.ticket.Load())
	if !ticket.Probe() {
		return ticket, 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch b.state(t, now) {
	case Closed:
		return Ticket(b.ticket.Load()), 0
	case Open:
		return 0, b.openedAt + int64(t.OpenFor) - now
	}
	if b.probing {
		return 0, min(b.probedAt+int64(t.ProbeTimeout)-now, second)
	}
	b.probing = true
	b.probedAt = now
	ticket = Ticket(b.ticket.Add(2)) // still odd, and unlike any earlier probe's
	return ticket, 0
}

// State returns where the breaker stands at now.
func (b *Breaker) State(t *Trip, now int64) BreakerState {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state(t, now)
}

// state opens the breaker again if its probe is overdue. It needs the lock.
func (b *Breaker) state(t *Trip, now int64) BreakerState {
	if !Ticket(b.ticket.Load()).Probe() {
		return Closed
	}
	if deadline := b.probedAt + int64(t.ProbeTimeout); b.probing && now >= deadline {
		b.open(deadline)
	}
	if !b.probing && now < b.openedAt+int64(t.OpenFor) {
		return Open
	}
	return HalfOpen
}

func (b *Breaker) open(at int64) {
	b.ticket.Store((b.ticket.Load() + 1) | 1) // the next odd one
	b.openedAt = at
	b.probing = false
	b.slices, b.sum = [breakerSlices]outcomes{}, outcomes{}
}

// Abandon ends a call that says nothing of the resource. If it was the probe, the next call is.
func (b *Breaker) Abandon(ticket Ticket) {
	if !ticket.Probe() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if ticket == Ticket(b.ticket.Load()) {
		b.probing = false
	}
}

// Record ends a call.
func (b *Breaker) Record(t *Trip, ticket Ticket, bad bool, now int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	state := b.state(t, now)
	switch {
	case ticket != Ticket(b.ticket.Load()): // a straggler
	case state == Closed:
		b.count(t, bad, now)
		if t.exceeded(b.sum) {
			b.open(now)
		}
	case bad: // the probe
		b.open(now)
	default:
		b.probing = false
		b.ticket.Add(1) // even, so closed
	}
}

// Amend makes a call bad that Record was told was good.
func (b *Breaker) Amend(t *Trip, ticket Ticket, now int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	current := Ticket(b.ticket.Load())
	switch {
	case ticket.Probe() && current == ticket+1: // it closed the breaker
		b.open(now)
	case !ticket.Probe() && current == ticket:
		b.slide(t, now)
		isInWindow := b.sum.bad < b.sum.calls
		if isInWindow {
			b.add(outcomes{bad: 1})
		} else {
			b.add(outcomes{calls: 1, bad: 1})
		}
		if t.exceeded(b.sum) {
			b.open(now)
		}
	}
}

func (b *Breaker) count(t *Trip, bad bool, now int64) {
	b.slide(t, now)
	call := outcomes{calls: 1}
	if bad {
		call.bad = 1
	}
	b.add(call)
}

func (b *Breaker) slide(t *Trip, now int64) {
	width := max(int64(t.Window)/breakerSlices, 1)
	if age := now - b.newestAt; age >= width {
		for range min(age/width, breakerSlices) {
			b.newest = (b.newest + 1) % breakerSlices
			b.sum.calls -= b.slices[b.newest].calls
			b.sum.bad -= b.slices[b.newest].bad
			b.slices[b.newest] = outcomes{}
		}
		b.newestAt = now - age%width
	}
}

func (b *Breaker) add(o outcomes) {
	b.slices[b.newest].calls += o.calls
	b.slices[b.newest].bad += o.bad
	b.sum.calls += o.calls
	b.sum.bad += o.bad
}

func (t *Trip) exceeded(o outcomes) bool {
	switch {
	case o.calls < int64(t.MinCalls):
		return false
	case t.Ratio:
		return float64(o.bad)/float64(o.calls) > t.Threshold || o.bad >= o.calls
	default:
		return float64(o.bad) > t.Threshold
	}
}
