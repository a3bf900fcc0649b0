package engine

import (
	"net/netip"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/request"
)

// Outcome is how a call ended.
type Outcome uint8

// The outcomes.
const (
	Success Outcome = iota
	// Failure is a connection failure, a timeout or a 5xx.
	Failure
	// Ignored says nothing of the resource, as when the caller hung up.
	Ignored
)

// Call is one request on its way through the engine. The zero value is ready,
// and a Call can be used again once it is refused or finished; after its first
// few uses it allocates nothing. It is for one goroutine at a time.
type Call struct {
	// Patience, if set, shortens the wait for the ledger.
	Patience time.Duration
	// OnWait, if set, is called with no lock held before each such wait.
	OnWait func()

	engine  *Engine
	release *release
	stripe  uint32
	request request.Request
	verdict Verdict

	inbound bool
	cost    float64
	chain   string
	route   int
	asked   bool // by Ask, for the key value in given
	given   string

	read       parts // of the request, so far
	paths      request.Path
	hostName   string
	originName string
	clientAddr netip.Addr

	// ambiguous is set once a key is seen to have more readings than the first.
	ambiguous   bool
	otherClaims []otherClaim
	rematches   []member // further matches of the members' resources, by other readings of the path
	doubts      []match  // of the search under way

	members    []member
	applied    []*counter // of the rules that had a say
	objectors  []*rule    // in shadow, that would have refused
	refuser    *rule
	claims     []claim
	arrival    int64
	lacking    bool // permits that only the ledger can give
	passes     []breakerPass
	admittedBy []*systemRule

	open, answered bool
	began          int64 // once any queueing is over

	// A Call mostly enters what it entered last time, which saves a look-up.
	entered   *resource
	enteredIn *release

	values request.Values

	keyText  []byte
	spelling []byte
	scaled   []limit.Quota
	sharings []sharing
	spare    resource
}

// member is the call's part in one resource.
type member struct {
	*resource
	pattern *pattern // by which path matched, if any
	path    string
	anyCase bool        // it matched only with letter case ignored
	reading *keyReading // if set, stands in for what the request holds
}

// Entry names what a guarded call enters.
type Entry struct {
	Resource string
	// Inbound calls count in the total, and are under "*" and system protection.
	Inbound bool
	// HTTP also puts the call in the groups that Request matches.
	HTTP bool
	// Origin is the calling app. If empty, an inbound call's origin header says.
	Origin string
	// Chain is the resource at which the work entered this service.
	Chain string
	// Cost multiplies each limit's own. Zero is one.
	Cost    int
	Request request.Request // may be nil
}

// Route decides a request to the gateway, under the rules of its first route and of all its groups.
func (e *Engine) Route(c *Call, req request.Request, now int64) *Verdict {
	c.reset(e, req, true)
	c.verdict.Refusal = c.readPaths(false)
	if c.verdict.Refusal != nil {
		return &c.verdict
	}
	if c.isPreflight() && c.routePreflight() {
		c.verdict.Preflight = true
		return &c.verdict
	}
	c.findResources(true)
	return c.decide(now)
}

// Enter decides a call to a resource that code names.
func (e *Engine) Enter(c *Call, entry *Entry, now int64) *Verdict {
	req := entry.Request
	if req == nil {
		req = request.None{}
	}
	c.reset(e, req, entry.Inbound)
	c.cost, c.chain = float64(max(entry.Cost, 1)), entry.Chain
	if entry.Origin != "" || !entry.Inbound {
		c.originName, c.read = entry.Origin, readOrigin|originGiven
	}
	if r := c.entered; r == nil || r == &c.spare || c.enteredIn != c.release || r.id != entry.Resource {
		c.entered, c.enteredIn = e.named(c.release, entry.Resource, &c.spare), c.release
	}
	c.join(member{resource: c.entered})
	if entry.HTTP && c.release.hasGroups {
		c.verdict.Refusal = c.readPaths(true)
		if c.verdict.Refusal != nil {
			return &c.verdict
		}
		c.findResources(false)
	}
	return c.decide(now)
}

// Ask decides n permits of the cluster limit with that name alone, as a token
// server does, whatever origin or chain the limit names. A limit with a key is
// asked for each value, and charges all or none. Ask returns nil if no such
// limit is in force. A call that passes is finished as any other.
func (e *Engine) Ask(c *Call, name string, n int, values []string, now int64) *Verdict {
	c.reset(e, request.None{}, false)
	r := c.release.alone[name]
	if r == nil {
		return nil
	}
	c.join(member{resource: r})
	if len(values) == 0 || len(r.limits[0].key) == 0 {
		values = []string{""}
	}
	c.asked, c.cost = true, float64(max(n, 1))
	for _, c.given = range values {
		c.gatherClaims(&c.members[0], now)
		// A count is checked once, for all the values that share it.
		if last := len(c.claims) - 1; last > 0 {
			if i := slices.IndexFunc(c.claims, func(cl claim) bool { return cl.hash == c.claims[last].hash }); i < last {
				c.claims[i].n += c.claims[last].n
				c.claims = c.claims[:last]
			}
		}
	}
	return c.conclude(c.decideClaims(now))
}

func (c *Call) reset(e *Engine, req request.Request, inbound bool) {
	if c.engine != e {
		c.engine, c.stripe = e, e.nextStripe.Add(1)%stripes
	}
	c.release, c.request, c.inbound = e.current.Load(), req, inbound
	c.verdict, c.refuser, c.open, c.answered = Verdict{}, nil, false, false
	c.cost, c.chain, c.route, c.read, c.asked, c.sharings = 1, "", noRoute, 0, false, c.sharings[:0]
	c.members, c.applied, c.objectors = c.members[:0], c.applied[:0], c.objectors[:0]
	c.claims, c.scaled, c.passes, c.admittedBy = c.claims[:0], c.scaled[:0], c.passes[:0], c.admittedBy[:0]
	if c.ambiguous {
		c.ambiguous, c.otherClaims, c.rematches, c.paths.Others = false, c.otherClaims[:0], c.rematches[:0], c.paths.Others[:0]
	}
	if inbound {
		c.members = append(c.members, member{resource: c.release.all})
	}
}

func (c *Call) join(m member) {
	for i := range c.members {
		if c.members[i].resource != m.resource {
			continue
		}
		if c.ambiguous {
			c.rematches = append(c.rematches, m)
		}
		return
	}
	c.members = append(c.members, m)
}

// joinLast is join for the request's own route, whose match comes before that of any other reading.
func (c *Call) joinLast(m member) {
	for i := range c.members {
		if earlier := c.members[i]; earlier.resource == m.resource {
			c.join(earlier)
			c.members = slices.Delete(c.members, i, i+1)
			break
		}
	}
	c.members = append(c.members, m)
}

func (c *Call) decide(now int64) *Verdict {
	v := &c.verdict
	// Those who are denied get no count in any limit.
	if c.release.hasAccess {
		c.checkAccess()
	}
	if v.Refusal == nil {
		for i := range c.members {
			if in := &c.members[i]; len(in.limits) > 0 {
				c.gatherClaims(in, now)
			}
		}
		if c.ambiguous {
			c.gatherOtherClaims(now)
		}
		if len(c.release.breakers) > 0 {
			c.askBreakers(now)
		}
		now = c.decideClaims(now)
	}
	return c.conclude(now)
}

func (c *Call) conclude(now int64) *Verdict {
	v := &c.verdict
	if c.open = v.Refusal == nil; !c.open {
		c.tellBreakers(Ignored, 0, now)
	}
	c.began = now + int64(v.Wait)
	if c.ambiguous {
		c.applied, c.objectors = distinct(c.applied), distinct(c.objectors)
	}
	c.countDecision()
	return v
}

// decideClaims returns the time at which it decided, which is later than now if it waited for the ledger.
func (c *Call) decideClaims(now int64) int64 {
	applied, objectors := len(c.applied), len(c.objectors)
	c.arrival, c.lacking = now, false
	// The ledger is asked only for a call that nothing else is known to refuse.
	for c.checkClaims(now); c.lacking && c.verdict.Refusal == nil; c.checkClaims(now) {
		c.awaitLeases(now)
		now, c.lacking, c.applied, c.objectors = Now(), false, c.applied[:applied], c.objectors[:objectors]
	}
	if c.verdict.Refusal == nil && c.inbound && len(c.release.system) > 0 {
		c.askSystem(now)
	}
	c.settleClaims(now)
	return now
}

// note records what a rule said. A refusal is put down to the rule that holds the
// call off longest, or for good if wait is zero; note reports whether that is now r.
func (c *Call) note(r *rule, admits bool, wait int64) bool {
	c.applied = append(c.applied, r.counter)
	return !admits && c.object(r, wait)
}

func (c *Call) object(r *rule, wait int64) bool {
	if r.shadow {
		c.objectors = append(c.objectors, r)
		return false
	}
	v, retry := &c.verdict, time.Duration(wait)
	if c.refuser != nil {
		longer := v.RetryAfter != 0 && (retry == 0 || retry > v.RetryAfter)
		if !longer && (retry != v.RetryAfter || r.place > c.refuser.place) {
			return false
		}
	}
	c.refuser, *v = r, Verdict{Refusal: r.refusal, RetryAfter: retry}
	return true
}

// Answered records how the call went and how long it took, for a call that goes
// on after that, as a stream does. Only its first use counts.
func (c *Call) Answered(outcome Outcome, now int64) {
	if !c.open || c.answered {
		return
	}
	c.answered = true
	latency := max(now-c.began, 0)
	c.tellBreakers(outcome, latency, now)
	c.tellSystem(outcome, latency, now)
	if outcome != Ignored {
		c.countOutcome(outcome, latency)
	}
}

// Finish ends a call that passed, and frees what it holds. A call that is
// Ignored while it still has to wait gives its place in the queue back. Finish
// does nothing after a refusal, or a second time.
func (c *Call) Finish(outcome Outcome, now int64) {
	if !c.open {
		return
	}
	c.Answered(outcome, now)
	c.open = false
	c.releaseClaims(outcome == Ignored, now)
	for _, r := range c.admittedBy {
		r.shedder.Lock(now)
		r.shedder.Leave()
		r.shedder.Unlock()
	}
}

// Route is the place in Set.Routes of the request's route, or -1 if it has none.
func (c *Call) Route() int { return c.route }

// Attachment is what ApplyWith was given along with the rules that decided the call.
func (c *Call) Attachment() any { return c.release.attachment }

// Path is the path to forward: as it was sent, with dot segments resolved. It
// holds until the Call is used again.
func (c *Call) Path() string { return c.paths.Forward }

// Param is a path variable of the request's route or groups, or else of the Request itself.
func (c *Call) Param(name string) (string, bool) {
	for i := len(c.members) - 1; i >= 0; i-- { // the route joins last
		if value := c.members[i].param(name); value != "" {
			return value, true
		}
	}
	return c.request.Param(name)
}

func (m *member) param(name string) (value string) {
	if m.pattern != nil {
		value, _ = m.pattern.match(m.path, name, m.anyCase)
	}
	return value
}
