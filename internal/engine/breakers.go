package engine

import (
	"net/http"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// breakerState holds a rule's breaker for each resource that it is on.
type breakerState struct {
	byResource sync.Map // of *limit.Breaker
}

type breakerRule struct {
	rule
	*breakerState
	trip       limit.Trip
	slowerThan int64 // zero if errors are what counts
}

type breakerUse struct {
	*breakerRule
	breaker *limit.Breaker
}

// breakerTicket is a call's leave from a breaker.
type breakerTicket struct {
	breakerUse
	ticket limit.Ticket
}

func (c *compiler) addBreaker(b rules.Breaker) {
	if b.Mode == rules.Off {
		return // and it is closed when it is next turned on
	}
	id := breakerID{b.Name, b.Resource}
	state := c.old.breakerStates[id]
	if state == nil {
		state = new(breakerState)
	}
	c.breakerStates[id] = state
	const message = "The service is recovering. Try again later."
	refusal := newRefusal(b.Name, rules.KindBreaker, http.StatusServiceUnavailable, message, b.Fallback)
	trip := limit.Trip{
		Ratio:        b.Strategy != rules.ErrorCount,
		Threshold:    b.Threshold,
		MinCalls:     b.MinRequests,
		Window:       time.Duration(b.Window),
		OpenFor:      time.Duration(b.OpenFor),
		ProbeTimeout: time.Duration(b.ProbeTimeout),
	}
	r := &breakerRule{rule: c.newRule(b.Mode, refusal), breakerState: state, trip: trip, slowerThan: int64(b.SlowerThan)}
	c.breakers = append(c.breakers, r)
	c.put(r, b.Resource, b.Regex)
}

// breakerID says whose state a breaker inherits: a rule moved to another resource starts closed.
type breakerID struct{ rule, resource string }

func (r *breakerRule) bind(to *resource) {
	breaker, ok := r.byResource.Load(to.name)
	if !ok {
		breaker, _ = r.byResource.LoadOrStore(to.name, new(limit.Breaker))
	}
	to.breakers = append(to.breakers, breakerUse{r, breaker.(*limit.Breaker)})
}

func (c *Call) askBreakers(now int64) {
	for i := range c.members {
		for _, use := range c.members[i].breakers {
			ticket, wait := use.breaker.Allow(&use.trip, now)
			if wait != 0 {
				c.refuse(&use.rule, wait)
				continue
			}
			c.admit(&use.rule)
			c.tickets = append(c.tickets, breakerTicket{use, ticket})
		}
	}
}

func (c *Call) tellBreakers(outcome Outcome, latency, now int64) {
	for _, t := range c.tickets {
		// A caller who gave up on a call that was already slow has seen a slow call.
		slow := t.slowerThan > 0 && latency > t.slowerThan
		if outcome == Ignored && !slow {
			t.breaker.Abandon(t.ticket)
			continue
		}
		// A breaker on slow calls ignores failures, except that a failed probe does not close it.
		failed := outcome == Failure && (t.slowerThan == 0 || t.ticket.Probe())
		t.breaker.Record(&t.trip, t.ticket, slow || failed, now)
	}
}

// FailedAfterAll corrects a call that was Answered as a Success, and is not yet finished.
func (c *Call) FailedAfterAll(now int64) {
	if !c.open {
		return
	}
	for _, t := range c.tickets {
		if t.slowerThan == 0 || t.ticket.Probe() {
			t.breaker.Amend(&t.trip, t.ticket, now)
		}
	}
	c.countLateError()
}
