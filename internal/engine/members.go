package engine

import "slices"

// member is the call's part in one resource: the total, a route, a group or a name from code.
// Variables that hold one are called in, as the call is in it.
type member struct {
	*resource
	pattern *pattern // by which path matched, if any
	path    string
	anyCase bool        // it matched only with letter case ignored
	reading *keyReading // if set, stands in for what the request holds
	// descriptor is set if the member stands for one limit on one of those that Envoy sent.
	descriptor *Descriptor
}

// appendMember fills the new member in where it lies. To build it aside and copy it stalls the CPU on each call.
func appendMember(to *[]member, r *resource) *member {
	*to = append(*to, member{})
	in := &(*to)[len(*to)-1]
	in.resource = r
	return in
}

// memberIndex is the place of r among the call's members, or -1.
func (c *Call) memberIndex(r *resource) int {
	for i := range c.members {
		if c.members[i].resource == r {
			return i
		}
	}
	return -1
}

// join enters the call into the resource that path matched. A further match of the same one is kept for its path variables.
func (c *Call) join(m match, path string) {
	list := &c.members
	if c.memberIndex(m.resource) >= 0 {
		if !c.ambiguous {
			return
		}
		list = &c.rematches
	}
	in := appendMember(list, m.resource)
	in.pattern = m.pattern
	in.path = path
	in.anyCase = m.fit&asSent == 0
}

// joinLast is join for the request's own route, whose match comes before that of any other reading.
func (c *Call) joinLast(m match, path string) {
	if i := c.memberIndex(m.resource); i >= 0 {
		if c.ambiguous {
			c.rematches = append(c.rematches, c.members[i])
		}
		c.members = slices.Delete(c.members, i, i+1)
	}
	c.join(m, path)
}

// param is a path variable of the member's pattern, or empty.
func (m *member) param(name string) (value string) {
	if m.pattern != nil {
		value, _ = m.pattern.match(m.path, name, m.anyCase)
	}
	return value
}
