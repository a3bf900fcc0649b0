package engine

import (
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file finds the limits for each descriptor that Envoy sends. described.go decides them.

// DescriptorEntry is one entry of a Descriptor.
type DescriptorEntry struct{ Key, Value string }

// describedLimit is a limit that applies to descriptors, each by itself.
type describedLimit struct {
	// alone is the domain as if it had no other rule. It is in no count, as the call enters the domain itself too.
	alone    *resource
	replaces []string
}

func (d *describedLimit) rule() *limitRule { return d.alone.limits[0].limitRule }

// ofNothing is the subject of a counter that no report has.
const ofNothing subject = 0xff

// domain has the limits on the descriptors of one of Envoy's domains.
type domain struct {
	root descriptorNode
	// byKey are those that state no descriptor. They apply to each that has their key's entries.
	byKey []*describedLimit
}

// descriptorNode is where a descriptor's first entries lead.
type descriptorNode struct {
	limits    []*describedLimit                   // of a descriptor that ends here
	next      map[DescriptorEntry]*descriptorNode // an empty value stands for any
	wildcards []wildcard                          // in the order of the rule file
}

type wildcard struct {
	key   string
	parts []string // between its stars
	node  *descriptorNode
}

// takeDescribed moves the limits on descriptors from their resources to their domains.
func (c *compiler) takeDescribed(limits []*rules.Limit) {
	readsDescriptors := func(l *rules.Limit) bool {
		return l.IsForEnvoy() || slices.ContainsFunc(l.Key, rules.FromDescriptor.Reads)
	}
	if !slices.ContainsFunc(limits, readsDescriptors) {
		return
	}
	c.domains = map[string]*domain{}
	c.described = map[string]*describedLimit{}
	inForce := map[string]*limitRule{}
	for _, r := range c.limits {
		inForce[r.name] = r
		// Envoy leaves out a descriptor that does not apply, and one count for all such calls would refuse most of them.
		if r.key.has(fromDescriptor) && r.missing == rules.MissingIP {
			r.missing = rules.MissingSkip
		}
	}
	uncounted := &counter{subject: ofNothing}
	for _, l := range limits {
		if !l.IsForEnvoy() {
			continue
		}
		if c.domains[l.Resource] == nil {
			c.domains[l.Resource] = new(domain)
		}
		d := c.domains[l.Resource]
		node := d.root.grow(l.Descriptor) // for a limit that is off too, or its descriptors would fall to a less specific one
		r := inForce[l.Name]
		if r == nil {
			continue
		}
		alone := &resource{
			name: l.Resource, id: l.Resource, counter: uncounted, limits: []limitUse{{r, r.role}}, origins: c.resource(l.Resource).origins,
		}
		described := &describedLimit{alone: alone, replaces: l.Replaces}
		c.described[l.Name] = described
		if len(l.Descriptor) > 0 {
			node.limits = append(node.limits, described)
		} else {
			d.byKey = append(d.byKey, described)
		}
	}
	for name := range c.domains {
		r := c.resource(name)
		r.limits = slices.DeleteFunc(r.limits, func(use limitUse) bool { return c.described[use.name] != nil })
	}
}

// grow returns the node that entries lead to.
func (n *descriptorNode) grow(entries []string) *descriptorNode {
	for _, entry := range entries {
		key, value := rules.SplitEntry(entry)
		step := DescriptorEntry{key, value}
		if n.next == nil {
			n.next = map[DescriptorEntry]*descriptorNode{}
		}
		if n.next[step] == nil {
			n.next[step] = new(descriptorNode)
			if strings.Contains(value, "*") {
				n.wildcards = append(n.wildcards, wildcard{key, strings.Split(value, "*"), n.next[step]})
			}
		}
		n = n.next[step]
	}
	return n
}

// find takes the most specific way at each entry and never turns back, as envoyproxy/ratelimit does.
func (n *descriptorNode) find(entries []DescriptorEntry) []*describedLimit {
	for _, entry := range entries {
		n = n.step(entry)
		if n == nil {
			return nil
		}
	}
	return n.limits
}

func (n *descriptorNode) step(entry DescriptorEntry) *descriptorNode {
	if exact := n.next[entry]; exact != nil && entry.Value != "" {
		return exact
	}
	for i := range n.wildcards {
		if w := &n.wildcards[i]; w.key == entry.Key && w.matches(entry.Value) {
			return w.node
		}
	}
	return n.next[DescriptorEntry{Key: entry.Key}]
}

func (w *wildcard) matches(value string) bool {
	last := len(w.parts) - 1
	value, begins := strings.CutPrefix(value, w.parts[0])
	value, fits := strings.CutSuffix(value, w.parts[last])
	fits = fits && begins
	for _, part := range w.parts[1:last] {
		if !fits {
			break
		}
		_, value, fits = strings.Cut(value, part)
	}
	return fits
}

// emptyValue stands for an entry that is there and has no text, which is a key like any other.
const emptyValue = `""`

// value is that of the entry that a key's name stands for, or empty.
func (d *Descriptor) value(written string) string {
	name, nth := rules.SplitEntryName(written)
	for _, entry := range d.Entries {
		if entry.Key != name {
			continue
		}
		nth--
		switch {
		case nth > 0:
		case entry.Value == "":
			return emptyValue
		default:
			return entry.Value
		}
	}
	return ""
}

func (d *Descriptor) hasEntriesOf(k key) bool {
	return !slices.ContainsFunc(k, func(p keyPart) bool { return p.source == fromDescriptor && d.value(p.name) == "" })
}

// descriptorValue reads the member's own descriptor, or else the call's first that has such an entry, as a tier may be in another.
func (c *Call) descriptorValue(in *member, name string) string {
	if d := in.descriptor; d != nil {
		if d.Override != nil {
			return d.Override.Key
		}
		if value := d.value(name); value != "" {
			return value
		}
	}
	for i := range c.descriptors {
		if value := c.descriptors[i].value(name); value != "" {
			return value
		}
	}
	return ""
}
