package engine

import (
	"net/netip"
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
	// OnPlace, if set, is called when a call that is Queued is ready to Resume. It must not use the engine.
	OnPlace func()

	engine  *Engine
	release *release
	stripe  uint32
	request request.Request
	verdict Verdict

	// What the call enters.
	inbound bool
	cost    float64
	chain   string
	route   int
	members []member

	// Ask gives a key's value, in place of a request that holds it.
	keyIsGiven bool
	// tiersCanWait is set while claims are gathered whose quotas nothing reads before lockClaims.
	tiersCanWait bool
	givenKey     string

	// What Describe was given, and the counts that it claims for each.
	descriptors     []Descriptor
	describedClaims []describedClaim

	// What has been read of the request so far.
	read       requestParts
	paths      request.Path
	hostName   string
	originName string
	clientAddr netip.Addr

	// ambiguous is set once a key is seen to have more readings than the first.
	ambiguous   bool
	otherClaims []otherClaim
	rematches   []member // further matches of the members' resources, by other readings of the path

	// What the rules said.
	applied    []*counter // of the rules that had a say
	objectors  []*rule    // in shadow, that would have refused
	refuser    *rule
	claims     []claim
	tickets    []breakerTicket
	admittedBy []admission
	weighings  []weighing
	fairClaims []fairClaim
	tabs       []tab
	openTabs   int
	lacking    bool // some claim lacks permits that only the ledger can give

	arrival  int64
	began    int64 // once any queueing is over
	open     bool  // it passed, and is not yet finished
	answered bool
	seated   bool // it has, or waits for, places under adaptive limits

	// A Call mostly enters what it entered last time, which saves a look-up.
	entered   *resource
	enteredIn *release

	// Memory that is kept from one use to the next.
	values       request.Values
	doubts       []match // of the search under way
	keyText      []byte
	spelling     []byte
	nameText     []byte
	headerText   []byte
	scaled       []limit.Quota
	sharings     []sharing
	spare        resource
	identityRead callIdentity // valid with readIdentity
	seating      *seating
}

// reset readies the call for a new request, under the release that is in force.
func (c *Call) reset(e *Engine, req request.Request, inbound bool) {
	if c.engine != e {
		c.engine = e
		c.stripe = e.nextStripe.Add(1) % stripes
	}
	c.release = e.current.Load()
	c.request = req
	c.verdict = Verdict{}

	c.inbound = inbound
	c.cost = 1
	c.chain = ""
	c.route = noRoute
	c.members = c.members[:0]
	c.keyIsGiven = false
	c.descriptors = nil
	c.read = 0
	if c.ambiguous {
		c.ambiguous = false
		c.otherClaims = c.otherClaims[:0]
		c.rematches = c.rematches[:0]
		c.paths.Others = c.paths.Others[:0]
	}

	c.applied = c.applied[:0]
	c.objectors = c.objectors[:0]
	c.refuser = nil
	c.claims = c.claims[:0]
	c.tickets = c.tickets[:0]
	c.admittedBy = c.admittedBy[:0]
	c.weighings = c.weighings[:0]
	c.open, c.answered, c.seated = false, false, false
	c.scaled = c.scaled[:0]
	c.sharings = c.sharings[:0]
	c.tabs, c.openTabs = c.tabs[:0], 0

	if inbound {
		appendMember(&c.members, c.release.all)
	}
}

// Answered records how the call went and how long it took, for a call that goes
// on after that, as a stream does. That frees its places under adaptive limits. Only its first use counts.
func (c *Call) Answered(outcome Outcome, now int64) {
	if !c.open || c.answered {
		return
	}
	c.answered = true
	latency := max(now-c.began, 0)
	if len(c.tickets) > 0 {
		c.tellBreakers(outcome, latency, now)
	}
	if len(c.admittedBy) > 0 {
		c.tellSystem(outcome, latency, now)
	}
	if c.seated {
		c.leaveSeats(outcome, latency, now)
	}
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
	if c.openTabs > 0 {
		c.Charge(Answer{Abandoned: true}, now)
	}
	c.open = false
	c.freeClaims(outcome == Ignored, now)
	if len(c.admittedBy) > 0 {
		c.leaveSystem(now)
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
