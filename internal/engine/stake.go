package engine

import (
	"math"

	"github.com/sluice-gateway/sluice/internal/limit"
)

// Stake is what the rules lose if a call is given up when its caller leaves,
// while the service works on.
type Stake uint8

// The stakes, lowest first.
const (
	// NoStake is that of rules which only count arrivals.
	NoStake Stake = iota
	// Measured means that a rule reads the call's latency, outcome or answer.
	Measured
	// HoldsPlace means that a rule bounds the calls at once, and counts this one.
	HoldsPlace
)

// Stake is the highest that a rule has in a call that passed. Rules in shadow
// have theirs, or they would not count what they would refuse.
func (c *Call) Stake() Stake {
	if c.seated {
		return HoldsPlace
	}
	for i := range c.claims {
		if cl := &c.claims[i]; cl.inFlight && cl.wasCharged() {
			return HoldsPlace
		}
	}
	for _, r := range c.admittedBy {
		if !math.IsInf(r.bounds.Concurrency, 1) || !math.IsInf(r.bounds.Latency, 1) {
			return HoldsPlace
		}
	}
	if len(c.tickets) > 0 || c.AwaitsAnswer() {
		return Measured
	}
	return NoStake
}

// PlacesLeft is the least limit.PlacesLeft of a call that passed, among the enforced rules that bound the calls at once.
func (c *Call) PlacesLeft() float64 {
	left := math.Inf(1)
	for i := range c.claims {
		if cl := &c.claims[i]; cl.inFlight && cl.checks() && !cl.shadow && cl.n > 0 {
			places := cl.quota.Capacity() / cl.n
			left = min(left, limit.PlacesLeft(places-cl.result.Remaining/cl.n-1, places))
		}
	}
	for i := 0; c.seated && i < len(c.seating.seats); i++ {
		if s := &c.seating.seats[i]; !c.claims[s.claim].shadow {
			left = min(left, s.PlacesLeft)
		}
	}
	for _, r := range c.admittedBy {
		if !r.shadow {
			left = min(left, r.PlacesLeft)
		}
	}
	return left
}
