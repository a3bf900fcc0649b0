package engine

import (
	"net/http"
	"slices"

	"github.com/sluice-gateway/sluice/internal/rules"
)

type accessRule struct {
	rule
	key    key
	listed valueSet[struct{}]
	allow  bool // only those listed, not all but them

	anyClaim bool     // every value is listed
	stranger *Refusal // for a call that lacks the token that an allow list needs
}

func (c *compiler) addAccess(a *rules.Access) {
	if a.Mode == rules.Off {
		return
	}
	refusal := newRefusal(a.Name, rules.KindAccess, http.StatusForbidden, "Access is denied.", rules.Answer{})
	r := &accessRule{rule: c.newRule(a.Mode, refusal), key: newKey(a.Key), allow: len(a.Allow) > 0}
	for _, entry := range slices.Concat(a.Allow, a.Deny) {
		r.listed.add(r.key, entry, struct{}{})
	}
	r.anyClaim = a.ListsAnyClaim()
	if r.allow && r.key.has(fromJWT) {
		challenge := rules.Answer{Headers: map[string]string{"WWW-Authenticate": "Bearer"}}
		r.stranger = newRefusal(a.Name, rules.KindAccess, http.StatusUnauthorized, "The request needs a valid bearer token.", challenge)
	}
	c.put(r, a.Resource, a.Regex)
}

func (r *accessRule) bind(to *resource) { to.access = append(to.access, r) }

// refused returns the reading of the key that the list refuses, or nil if it admits them all.
func (r *accessRule) refused(c *Call, in *member) *member {
	if c.release.identity != nil && c.unreadable(r.key) != nil {
		return in
	}
	if r.allow && r.key.isOnly(fromJWT) {
		if r.allowsClaim(c) {
			return nil
		}
		return in
	}
	if !r.admits(c, in) {
		return in
	}
	if !c.ambiguous {
		return nil
	}
	others, ok := c.otherReadings(r.key, in)
	if !ok {
		return in
	}
	for i := range others {
		if !r.admits(c, &others[i]) {
			return &others[i]
		}
	}
	return nil
}

// allowsClaim needs only one of a list such as roles: the issuer vouches for each, so they are no rival readings.
func (r *accessRule) allowsClaim(c *Call) bool {
	return slices.ContainsFunc(c.claimValues(r.key[0].name), func(value string) bool {
		_, listed := r.listed.find(value)
		return listed || r.anyClaim
	})
}

// admits lets in only the very spelling that is allowed, and no spelling of what is denied.
func (r *accessRule) admits(c *Call, in *member) bool {
	if r.key.isOnly(fromIP) {
		_, listed := r.listed.findAddr(c.client())
		return listed == r.allow
	}
	value := r.key.value(c, in)
	if value == "" {
		return !r.allow
	}
	if r.allow {
		_, listed := r.listed.find(value)
		return listed
	}
	_, listed := r.listed.findSpelling(value, c.canonical(r.key, value))
	return !listed && !r.anyClaim
}

func (c *Call) checkAccess() {
	for i := range c.members {
		in := &c.members[i]
		for _, r := range in.access {
			if r.refused(c, in) == nil {
				c.admit(&r.rule)
			} else {
				c.deny(r)
			}
		}
	}
}

func (c *Call) deny(r *accessRule) {
	switch problem := c.unreadable(r.key); {
	case problem != nil:
		c.refuseUnreadable(&r.rule, problem)
	case r.stranger != nil && c.token().claims == nil:
		c.refuseWith(&r.rule, r.stranger)
	default:
		c.refuse(&r.rule, 0)
	}
}
