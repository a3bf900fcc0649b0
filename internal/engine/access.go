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
	c.put(r, a.Resource, a.Regex)
}

func (r *accessRule) bind(to *resource) { to.access = append(to.access, r) }

// refused returns the reading of the key that the list refuses, or nil if it admits them all.
func (r *accessRule) refused(c *Call, in *member) *member {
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
	return !listed
}

func (c *Call) checkAccess() {
	for i := range c.members {
		in := &c.members[i]
		for _, r := range in.access {
			if r.refused(c, in) == nil {
				c.admit(&r.rule)
			} else {
				c.refuse(&r.rule, 0)
			}
		}
	}
}
