package engine

import (
	"net/http"

	"github.com/sluice-gateway/sluice/internal/request"
)

// This file has the ways into the engine. Each says what the call enters, and decide.go does the rest.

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
	// NoHeaders says that nobody will tell the caller how much is left, so a verdict that passes may lack the figures.
	NoHeaders bool
}

// Route decides a request to the gateway, under the rules of its first route and of all its groups.
func (e *Engine) Route(c *Call, req request.Request, now int64) *Verdict {
	c.reset(e, req, true)
	c.verdict.Refusal = c.readPaths(false)
	if c.verdict.Refusal != nil {
		return &c.verdict
	}
	method := req.Method()
	if method == http.MethodOptions && c.isPreflight() {
		c.routePreflight()
		if c.verdict.Preflight {
			return &c.verdict
		}
	}
	c.findResources(method, atGateway)
	return c.decide(c.afterBodyWait(now))
}

// Advise is Route for a request that another proxy forwards: with its path as it was sent, and even if it has no route.
// No preflight is let past the rules, as it would reach the upstream.
func (e *Engine) Advise(c *Call, req request.Request, now int64) *Verdict {
	c.reset(e, req, true)
	c.verdict.Refusal = c.readPaths(true)
	if c.verdict.Refusal != nil {
		return &c.verdict
	}
	c.findResources(req.Method(), besideProxy)
	return c.decide(c.afterBodyWait(now))
}

// Enter decides a call to a resource that code names.
func (e *Engine) Enter(c *Call, entry *Entry, now int64) *Verdict {
	req := entry.Request
	if req == nil {
		req = request.None{}
	}
	c.reset(e, req, entry.Inbound)
	c.cost = float64(max(entry.Cost, 1))
	c.chain = entry.Chain
	if entry.Origin != "" || !entry.Inbound {
		c.originName = entry.Origin
		c.read = readOrigin | originGiven
	}
	if !c.enteredLast(entry.Resource) {
		c.entered = e.named(c.release, entry.Resource, &c.spare)
		c.enteredIn = c.release
	}
	if c.memberIndex(c.entered) < 0 {
		appendMember(&c.members, c.entered)
	}
	if entry.HTTP && c.release.hasGroups {
		c.verdict.Refusal = c.readPaths(true)
		if c.verdict.Refusal != nil {
			return &c.verdict
		}
		c.findResources(req.Method(), inService)
		now = c.afterBodyWait(now)
	}
	if entry.NoHeaders && c.hasOneCount() {
		return c.decideOneCount(now)
	}
	return c.decide(now)
}

// enteredLast reports whether c.entered is still the resource with that name. The spare one never is, as it keeps the caller's string.
func (c *Call) enteredLast(name string) bool {
	return c.enteredIn == c.release && c.entered != &c.spare && c.entered.id == name
}

// Ask decides n permits of the cluster limit with that name alone, as a token
// server does, whatever origin or chain the limit names. A limit with a key is
// asked for each value, and charges all or none. Ask returns nil if no such
// limit is in force. A call that passes is finished as any other.
func (e *Engine) Ask(c *Call, name string, n int, values []string, now int64) *Verdict {
	c.reset(e, request.None{}, false)
	r := c.release.byClusterLimit[name]
	if r == nil {
		return nil
	}
	in := appendMember(&c.members, r)
	if len(values) == 0 || len(r.limits[0].key) == 0 {
		values = []string{""}
	}
	c.keyIsGiven = true
	c.cost = float64(max(n, 1))
	for _, value := range values {
		c.givenKey = value
		c.gatherClaims(in, now)
		c.mergeLastClaim()
	}
	now = c.decideClaims(now)
	return c.conclude(now)
}

// mergeLastClaim sees to it that a count is checked once, for all the values that share it.
func (c *Call) mergeLastClaim() {
	last := len(c.claims) - 1
	for i := range last {
		if c.claims[i].hash == c.claims[last].hash {
			c.claims[i].n += c.claims[last].n
			c.claims = c.claims[:last]
			return
		}
	}
}
