package engine

import (
	"net/http"
	"slices"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// A key has several readings if a header, a parameter or a cookie is repeated, or
// if the path has. The ordinary way takes the first and sets Call.ambiguous. Only
// then does this file come into play, so it may allocate.

const maxKeyReadings = request.MaxValues

// Why a limit cannot judge a request.
const (
	tooManyValues = "The request gives too many values for one header, parameter, cookie or field."
	twoSpellings  = "The request gives different values for two headers whose names differ only by _ and -."
)

// keyReading has a value for each part of a key.
type keyReading [rules.MaxKeyParts]string

// otherClaim remembers which reading a claim was made for.
type otherClaim struct {
	rule *limitRule
	hash uint64
	in   *member
}

// otherReadings returns the member once for each reading of k but the first, or false if they are too many.
func (c *Call) otherReadings(k key, in *member) ([]member, bool) {
	if !c.ambiguous || len(k) == 0 {
		return nil, true
	}
	readings := []keyReading{{}}
	for i := range k {
		values := k[i].values(c, in)
		incomplete := k[i].source == fromPath && c.paths.TooMany
		if incomplete || len(readings)*len(values) > maxKeyReadings {
			return nil, false
		}
		var longer []keyReading
		for _, reading := range readings {
			for _, value := range values {
				reading[i] = value
				longer = append(longer, reading)
			}
		}
		readings = longer
	}
	others := make([]member, len(readings)-1)
	for i := range others {
		others[i] = *in
		others[i].reading = &readings[i+1]
	}
	return others, true
}

// values are the part's distinct readings, the first first. It stops once they are too many.
func (p *keyPart) values(c *Call, in *member) []string {
	values := []string{p.value(c, in)}
	add := func(more ...string) {
		for _, value := range more {
			if len(values) <= maxKeyReadings && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	switch p.source {
	case fromHeader, fromQuery, fromCookie:
		v := c.valuesOf(p.source, p.name)
		add(v.Exact...)
		add(v.Alike...)
	case fromJWT, fromBody:
		v := c.identityValues(p)
		add(v.Exact...)
		add(v.Alike...)
	case fromOrigin:
		if c.read&originGiven == 0 {
			header := keyPart{source: fromHeader, name: c.release.originHeader}
			return header.values(c, in)
		}
	case fromPath:
		add(request.TrimSlash(c.paths.Plain))
		for _, path := range c.paths.Others {
			add(request.TrimSlash(path))
		}
	case fromParam:
		add(c.paramReadings(p.name, in)...)
	default:
	}
	return values
}

// paramReadings are the values of a path variable, in each match of each reading of the path.
func (c *Call) paramReadings(name string, in *member) (values []string) {
	if len(c.paths.Others) == 0 {
		return nil
	}
	hasOwn := in.param(name) != ""
	for _, m := range slices.Concat(c.members, c.rematches) {
		if value := m.param(name); value != "" && (!hasOwn || m.resource == in.resource) {
			values = append(values, value)
		}
	}
	return values
}

// gatherOtherClaims claims a count for each further reading of each limit's key.
func (c *Call) gatherOtherClaims(now int64) {
	for i := range c.members {
		in := &c.members[i]
		for j, use := range in.limits {
			others, problem := c.limitReadings(use, in)
			if problem != "" {
				c.refuseWith(&use.rule, newRefusal(use.name, rules.KindLimit, http.StatusBadRequest, problem, rules.Answer{}))
			}
			if len(others) == 0 {
				continue
			}
			withOneLimit := *in.resource
			withOneLimit.limits = in.limits[j : j+1]
			for k := range others {
				others[k].resource = &withOneLimit
				c.gatherOtherClaim(&others[k], now)
			}
		}
	}
}

// limitReadings is otherReadings for a limit, or else says why the limit cannot judge the request.
func (c *Call) limitReadings(use limitUse, in *member) (others []member, problem string) {
	if !use.checks() || (use.chain != "" && use.chain != c.chain) {
		return nil, ""
	}
	origin := keyPart{source: fromOrigin}
	if use.origin != "" && len(origin.values(c, in)) > 1 {
		return nil, tooManyValues
	}
	if !c.isForCaller(use.limitRule, in) {
		return nil, ""
	}
	if slices.ContainsFunc(use.key, c.isContradicted) {
		return nil, twoSpellings
	}
	others, ok := c.otherReadings(use.key, in)
	if !ok {
		return nil, tooManyValues
	}
	return others, ""
}

// isContradicted reports whether a header is there, and has a further value under a name with _ for -.
// A proxy that vouches for the one lets the other through, so to count both would let a caller spend anybody's quota.
func (c *Call) isContradicted(p keyPart) bool {
	name := p.name
	if p.source == fromOrigin && c.read&originGiven == 0 {
		name = c.release.originHeader
	} else if p.source != fromHeader {
		return false
	}
	v := c.valuesOf(fromHeader, name)
	return len(v.Exact) > 0 && slices.ContainsFunc(v.Alike, func(value string) bool { return value != v.First() })
}

// gatherOtherClaim claims the count of one reading, unless another reading has.
func (c *Call) gatherOtherClaim(in *member, now int64) {
	at := len(c.claims)
	c.gatherClaims(in, now)
	if len(c.claims) == at {
		return
	}
	added := &c.claims[at]
	sameCount := func(cl claim) bool { return cl.limitRule == added.limitRule && cl.hash == added.hash }
	if slices.ContainsFunc(c.claims[:at], sameCount) {
		c.claims = c.claims[:at]
		return
	}
	c.otherClaims = append(c.otherClaims, otherClaim{added.limitRule, added.hash, in})
}

// readingOf is the member from which the claim's key is read.
func (c *Call) readingOf(cl *claim) *member {
	for _, other := range c.otherClaims {
		if other.rule == cl.limitRule && other.hash == cl.hash {
			return other.in
		}
	}
	if in := c.describedBy(cl); in != nil {
		return in
	}
	return c.memberUnder(cl.limitRule)
}

// refusedReading is the member from which to read the key that r refused: the first reading, if that is among them.
func (c *Call) refusedReading(r *limitRule, in *member) *member {
	refused := in
	for i := range c.claims {
		if cl := &c.claims[i]; cl.limitRule == r && !cl.result.OK {
			refused = c.readingOf(cl)
			if refused.reading == nil && refused.descriptor == nil {
				return in
			}
		}
	}
	return refused
}

// distinct keeps the first of each, so that a rule counts a request once, however many readings it judged.
func distinct[T comparable](list []T) []T {
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(item T) bool {
		again := seen[item]
		seen[item] = true
		return again
	})
}
