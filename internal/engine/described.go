package engine

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/request"
)

// Descriptor is one of those that Envoy sends about a request.
type Descriptor struct {
	Entries []DescriptorEntry
	// Hits multiplies each limit's cost. With 0, the call only asks whether anything is left.
	Hits float64
	// Spent says that the hits may have been made already, so that a refusal still takes what is left.
	Spent    bool
	Override *Override

	// Standing is filled in by Describe.
	Standing Standing
}

// Override puts a descriptor under one named limit, with a key and a threshold of the caller's.
type Override struct {
	Limit, Key string
	Threshold  float64
}

// Standing is how a descriptor fares under the limit that refuses it, or else the one with the least left.
type Standing struct {
	Rule      string // empty if no limit applies
	Over      bool
	Threshold float64
	Window    time.Duration
	Remaining float64
	Reset     time.Duration
}

// describedClaim says which descriptor a count is claimed for. Several may share a count.
type describedClaim struct {
	rule *limitRule
	hash uint64
	in   *member
}

// Described is a call of Envoy's.
type Described struct {
	Domain      string
	Hits        float64 // for the limits on the domain as a whole
	Descriptors []Descriptor
	Request     request.Request
}

// Describe decides a call of Envoy's as one step: all its descriptors are charged, or none. The call is never Queued.
func (e *Engine) Describe(c *Call, d *Described, now int64) *Verdict {
	c.reset(e, d.Request, true)
	c.cost = d.Hits
	c.descriptors = d.Descriptors
	c.describedClaims = c.describedClaims[:0]
	if r := e.named(c.release, d.Domain, &c.spare); c.memberIndex(r) < 0 {
		appendMember(&c.members, r)
	}
	c.enterDescribed(c.release.domains[d.Domain])
	v := c.decide(now)
	for v.Queued {
		v = c.Resume(now)
	}
	c.noteStandings(now)
	if v.Refusal != nil {
		c.takeWhatIsLeft(now)
	}
	return v
}

// enterDescribed gives the call a member for each limit on each of its descriptors.
func (c *Call) enterDescribed(in *domain) {
	first := len(c.members)
	var replaced, replacedInShadow []string
	enter := func(l *describedLimit, d *Descriptor) {
		appendMember(&c.members, l.alone).descriptor = d
		if l.rule().shadow {
			replacedInShadow = append(replacedInShadow, l.replaces...)
		} else {
			replaced = append(replaced, l.replaces...)
		}
	}
	for i := range c.descriptors {
		d := &c.descriptors[i]
		d.Standing = Standing{}
		switch {
		case d.Override != nil:
			if l := c.release.described[d.Override.Limit]; l != nil {
				enter(l, d)
			}
		case in != nil:
			for _, l := range in.root.find(d.Entries) {
				enter(l, d)
			}
		}
	}
	if in == nil {
		return
	}
	for _, l := range in.byKey {
		before := len(c.members)
		for i := range c.descriptors {
			if d := &c.descriptors[i]; d.hasEntriesOf(l.rule().key) && d.Override == nil {
				enter(l, d)
			}
		}
		if len(c.members) == before { // its entries are spread over several descriptors, or else its key is missing
			appendMember(&c.members, l.alone)
		}
	}
	if len(replaced)+len(replacedInShadow) > 0 {
		// A limit in shadow takes none out of force. Among those in shadow, the counts show what enforcing them all would do.
		kept := slices.DeleteFunc(c.members[first:], func(m member) bool {
			l := m.limits[0]
			return slices.Contains(replaced, l.name) || l.shadow && slices.Contains(replacedInShadow, l.name)
		})
		c.members = c.members[:first+len(kept)]
	}
}

// gatherDescribed is gatherClaims for a member that has a descriptor.
func (c *Call) gatherDescribed(in *member, now int64) {
	cl := c.claimFor(in, max(in.descriptor.Hits, 1), now)
	if cl == nil {
		return
	}
	if in.descriptor.Hits == 0 {
		cl.role = checks
	}
	c.describedClaims = append(c.describedClaims, describedClaim{cl.limitRule, cl.hash, in})
	last := len(c.claims) - 1
	if twin := c.claimOn(cl.limitRule, cl.hash); twin != cl { // a count is checked once, for all that is asked of it
		switch {
		case !twin.charges():
			twin.n, twin.role = cl.n, cl.role
		case cl.charges():
			twin.n += cl.n
		}
		c.claims = c.claims[:last]
	}
}

// claimFor adds the claim of a member that has a descriptor. It returns nil if the limit does not apply.
func (c *Call) claimFor(in *member, hits float64, now int64) *claim {
	at, cost := len(c.claims), c.cost
	c.cost = hits
	c.gatherClaims(in, now)
	c.cost = cost
	if len(c.claims) == at {
		return nil
	}
	cl := &c.claims[at]
	if override := in.descriptor.Override; override != nil {
		spec := cl.quota.Spec
		spec.Threshold = override.Threshold
		c.scaled = append(c.scaled, spec.Quota())
		cl.quota = &c.scaled[len(c.scaled)-1]
	}
	return cl
}

func (c *Call) claimOn(r *limitRule, hash uint64) *claim {
	for i := range c.claims {
		if cl := &c.claims[i]; cl.limitRule == r && cl.hash == hash {
			return cl
		}
	}
	return nil
}

// describedBy is the member for whose descriptor the claim was made, or nil.
func (c *Call) describedBy(cl *claim) *member {
	if len(c.descriptors) == 0 {
		return nil
	}
	for _, described := range c.describedClaims {
		if described.rule == cl.limitRule && described.hash == cl.hash {
			return described.in
		}
	}
	return nil
}

func (c *Call) noteStandings(now int64) {
	for _, described := range c.describedClaims {
		cl := c.claimOn(described.rule, described.hash)
		if cl == nil || cl.inFlight { // Envoy never says when a call ends, so such a limit has no figures to show
			continue
		}
		result := cl.result
		if cl.sharing != nil && cl.lacks > 0 { // the ledger was not asked, as another rule refuses
			result.Remaining, result.Reset = cl.local.Remaining, cl.local.Reset
		}
		if cl.quota.Algorithm == limit.FixedWindow && !cl.isBanned() { // known also where no count was read
			_, end := cl.quota.Bounds(now)
			result.Reset = end - now
		}
		if result.OK && (c.verdict.Refusal != nil || !cl.charges()) {
			result.Remaining += cl.n
		}
		next := Standing{
			Rule: cl.name, Over: !result.OK && !cl.shadow, Threshold: cl.quota.Threshold, Window: cl.quota.Window,
			Remaining: result.Remaining, Reset: time.Duration(cmp.Or(result.Reset, result.Wait)),
		}
		standing := &described.in.descriptor.Standing
		if standing.Rule == "" || next.Over || (!standing.Over && next.Remaining < standing.Remaining) {
			*standing = next
		}
	}
}

// takeWhatIsLeft charges the Spent descriptors of a refused call as far as their limits go. Envoy reports
// a call's cost afterwards in this way, and a limit that kept its last permits would then never refuse.
func (c *Call) takeWhatIsLeft(now int64) {
	verdict := c.verdict
	c.inbound = false
	for _, described := range c.describedClaims {
		in := described.in
		r := described.rule
		holdsUntilEnd := r.inFlight || (r.counting != nil && r.counting.readsAnswer())
		if d := in.descriptor; d.Spent && d.Hits > 1 && !holdsUntilEnd {
			left := c.take(in, 1, now)
			if left >= 1 {
				c.take(in, min(d.Hits-1, left), now)
			}
		}
	}
	c.verdict = verdict
}

// take charges one limit outside any count of calls, and returns how many more hits it has room for.
func (c *Call) take(in *member, hits float64, now int64) (left float64) {
	c.verdict = Verdict{}
	c.refuser = nil
	c.claims = c.claims[:0]
	cl := c.claimFor(in, hits, now)
	if cl == nil {
		return 0
	}
	c.decideClaims(now)
	return math.Floor(cl.result.Remaining / cl.cost)
}
