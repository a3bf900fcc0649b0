package envoy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// place is where in a domain's tree a descriptor is.
type place struct {
	domain  string
	entries []string    // as a limit's descriptor has them
	key     []rules.Key // the entries whose values are counted apart
	name    string      // as in the service's statistics, without the domain
	// hides says that some entry has a value, and so takes descriptors from a sibling with none.
	hides bool
}

func (p place) below(key, value string, shared bool) place {
	nth := 1
	for _, entry := range p.entries {
		if earlier, _ := rules.SplitEntry(entry); earlier == key {
			nth++
		}
	}
	entry, name := key, key
	if value != "" {
		entry += "=" + value
		name += "_" + value
		p.hides = true
	}
	p.entries = append(slices.Clip(p.entries), entry)
	p.name += "." + name
	if value == "" || (strings.Contains(value, "*") && !shared) {
		p.key = append(slices.Clip(p.key), rules.EntryKey(key, nth))
	}
	return p
}

func (im *importer) descriptors(parent *tree.Node, at place) {
	list := parent.Get("descriptors").Each()
	for i := range list {
		im.descriptor(&list[i], at)
	}
}

func (im *importer) descriptor(n *tree.Node, at place) {
	isObject := im.hasOnly(n, "descriptors",
		"key", "value", "rate_limit", "descriptors", "shadow_mode", "share_threshold",
		"quota_mode", "detailed_metric", "value_to_metric", "metadata")
	if !isObject {
		return
	}
	key, value, shared := im.text(n, "key"), im.text(n, "value"), im.flag(n, "share_threshold")
	switch {
	case key == "":
		im.fail(n, "key", "is required")
		return
	case strings.ContainsAny(key, "=*"):
		im.fail(n, "key", "%s cannot be kept: Sluice takes no = or * in an entry's key", tree.Quote(key))
		return
	case shared && !strings.Contains(value, "*"):
		im.fail(n, "share_threshold", "applies only to a value with a *")
	}
	at = at.below(key, value, shared)
	id := fmt.Sprintf("%q %q", at.domain, at.entries)
	if im.seen[id] {
		im.fail(n, "key", "%s is given twice", tree.Quote(at.domain+at.name))
		return
	}
	im.seen[id] = true

	if im.flag(n, "detailed_metric") || im.flag(n, "value_to_metric") {
		im.Note(n.Line, "", "metrics are kept by rule and not by value; a limit's page shows its busiest keys")
	}
	if !n.Get("metadata").Blank() {
		im.Note(n.Line, "metadata", "is not kept: answers carry no dynamic metadata")
	}
	switch rate := n.Get("rate_limit"); {
	case !rate.Blank():
		im.rateLimit(n, rate, im.begin(n, at))
	case at.hides && len(n.Get("descriptors").Each()) == 0:
		f := im.begin(n, at)
		f.lift()
		f.limit.Mode = rules.Off
		f.Note("", "has no rate_limit; it is kept as a limit that is off, so that no less specific limit applies to its descriptor")
	}
	im.descriptors(n, at)
}

func (im *importer) begin(n *tree.Node, at place) *found {
	f := &found{Draft: im.Draft(n.Line), limit: &rules.Limit{
		Meta: rules.Meta{Name: at.domain + at.name}, Resource: at.domain, Descriptor: at.entries, Key: at.key,
	}}
	im.found = append(im.found, f)
	return f
}

// lift makes the limit one that no traffic reaches, and that needs neither keys nor Redis.
func (f *found) lift() {
	f.limit.Threshold = rules.Unlimited
	f.limit.Key = nil
}

func (im *importer) rateLimit(descriptor, rate *tree.Node, f *found) {
	if !im.hasOnly(rate, "rate_limit", "unit", "requests_per_unit", "unlimited", "name", "replaces") {
		return
	}
	f.label = im.text(rate, "name")
	f.limit.Name = cmp.Or(f.label, f.limit.Name)
	for _, replaced := range rate.Get("replaces").Each() {
		if !im.hasOnly(&replaced, "replaces", "name") {
			continue
		}
		name := im.text(&replaced, "name")
		if name == "" || name == f.label {
			im.fail(&replaced, "replaces", "must name other limits")
			continue
		}
		f.replaces = append(f.replaces, name)
	}
	if im.flag(descriptor, "shadow_mode") {
		f.limit.Mode = rules.Shadow
	}
	if im.flag(descriptor, "quota_mode") {
		f.Note("quota_mode", "is not kept: the limit refuses a call by itself, and does not wait until all such limits are spent")
	}

	written := strings.TrimSpace(im.text(rate, "unit"))
	unit, hasUnit := UnitNamed(written)
	switch unlimited := im.flag(rate, "unlimited"); {
	case unlimited && hasUnit:
		im.fail(rate, "unit", "cannot be combined with unlimited")
	case unlimited:
		f.lift()
	case !hasUnit:
		im.fail(rate, "unit", "%s is not one of: %s", tree.Quote(written), "second, minute, hour, day, week, month, year")
	default:
		f.rate(unit, rate.Get("requests_per_unit"))
	}
}

func (f *found) rate(unit Unit, requests *tree.Node) {
	var perUnit int64
	var err error
	if requests.Blank() {
		f.Note("requests_per_unit", "is left out, which refuses every request")
	} else {
		perUnit, err = requests.Int()
	}
	if err == nil && (perUnit < 0 || perUnit > math.MaxUint32) {
		err = tree.Errorf("must be from 0 to %d", uint32(math.MaxUint32))
	}
	if err != nil {
		f.Fail("requests_per_unit", err)
		return
	}
	l := f.limit
	l.Algorithm = rules.FixedWindow
	l.Scope = rules.Cluster
	l.Window = unit.Window
	l.Threshold = unit.Threshold(float64(perUnit))
	switch {
	case unit.windows > 1:
		f.Note("unit", "no window is as long as a year, so each month gets a twelfth")
	case unit.Window == rules.Week || unit.Window == rules.Month:
		f.Note("unit", "follows the calendar in UTC, where envoyproxy/ratelimit counts periods of 7 or 30 days from 1970")
	}
}
