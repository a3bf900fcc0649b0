package engine

import (
	"net/http"
	"slices"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// A key has several readings if a header, a parameter or a cookie is repeated, or
// if the path has. The ordinary way takes the first and sets Call.ambiguous. Only
// then does this file come into play, so it may allocate.

// maxKeyReadings leaves room for a batch of IDs, and bounds the counts that one request can touch.
const maxKeyReadings = 100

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
		if len(readings)*len(values) > maxKeyReadings || k[i].source == fromPath && c.paths.tooMany {
			return nil, false
		}
		var longer []keyReading
		for _, reading := range readings {
			for _, reading[i] = range values {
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
		add(v.exact...)
		add(v.alike...)
	case fromOrigin:
		if c.read&originGiven == 0 {
			return (&keyPart{source: fromHeader, name: c.release.originHeader}).values(c, in)
		}
	case fromPath:
		add(trimSlash(c.paths.plain))
		for _, path := range c.paths.others {
			add(trimSlash(path))
		}
	case fromParam:
		add(c.paramReadings(p.name, in)...)
	default:
	}
	return values
}

func (c *Call) paramReadings(name string, in *member) (values []string) {
	if len(c.paths.others) == 0 {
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
			others, ok := c.limitReadings(use, in)
			if !ok && c.note(&use.rule, false, 0) {
				c.verdict.Refusal = tooManyValues(use.name)
			}
			if len(others) == 0 {
				continue
			}
			alone := *in.resource
			alone.limits = in.limits[j : j+1]
			for k := range others {
				others[k].resource = &alone
				c.gatherOtherClaim(&others[k], now)
			}
		}
	}
}

// limitReadings is otherReadings for a limit. One that depends on who calls cannot judge a request that names two callers.
func (c *Call) limitReadings(use limitUse, in *member) ([]member, bool) {
	if use.role&checks == 0 || use.chain != "" && use.chain != c.chain {
		return nil, true
	}
	if use.origin != "" && len((&keyPart{source: fromOrigin}).values(c, in)) > 1 {
		return nil, false
	}
	if !c.applies(use.limitRule, in) {
		return nil, true
	}
	return c.otherReadings(use.key, in)
}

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

func tooManyValues(rule string) *Refusal {
	const message = "The request gives too many values for one header, parameter or cookie."
	return newRefusal(rule, rules.KindLimit, http.StatusBadRequest, message, rules.Answer{})
}

// readingOf is the member from which the claim's key is read.
func (c *Call) readingOf(cl *claim) *member {
	for _, other := range c.otherClaims {
		if other.rule == cl.limitRule && other.hash == cl.hash {
			return other.in
		}
	}
	return c.memberUnder(cl.limitRule)
}

// refusedReading is the member from which to read the key that r refused: the first reading, if that is among them.
func (c *Call) refusedReading(r *limitRule, in *member) *member {
	refused := in
	for i := range c.claims {
		if cl := &c.claims[i]; cl.limitRule == r && !cl.result.OK {
			refused = c.readingOf(cl)
			if refused.reading == nil {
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
