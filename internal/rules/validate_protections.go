package rules

import (
	"math"
	"mime"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A written default is always accepted, so that a rule stays valid after WithDefaults.
func (l *Limit) check(c checker) { c.limit(l.WithDefaults()) }

func (c checker) limit(l Limit) {
	c.resource(l.Resource, l.Regex)
	c.between("threshold", l.Threshold, 0, MaxThreshold)
	c.between("burst", l.Burst, 0, MaxThreshold)
	c.between("cost", float64(l.Cost), 1, 1e9)
	c.limitWindow(&l)
	c.duration("warmUp", l.WarmUp)
	c.must(l.Burst == 0 || l.Algorithm == TokenBucket, "burst", "applies only to algorithm token-bucket")
	queues := l.Algorithm == LeakyBucket || l.Algorithm == Adaptive
	if l.MaxWait != nil && c.must(queues, "maxWait", "applies only to algorithms leaky-bucket and adaptive") {
		c.duration("maxWait", *l.MaxWait)
	}
	if l.Algorithm == Concurrency {
		c.must(l.Threshold == math.Trunc(l.Threshold), "threshold", "must be a whole number of calls for algorithm concurrency")
		c.must(l.Window == DefaultWindow, "window", "does not apply to algorithm concurrency")
		c.must(l.WarmUp == 0, "warmUp", "does not apply to algorithm concurrency")
		c.must(l.Scope != Cluster, "scope", "concurrency is counted on each instance and cannot be a cluster limit")
	}
	if l.Algorithm == Adaptive {
		c.adaptive(&l)
	}
	c.limitKey(&l)
	c.limitDescriptor(&l)
	c.limitTiers(&l)
	c.limitFairness(&l)
	c.limitCounting(&l)
	c.limitCallers(&l)
	c.limitScope(&l)
	c.answer("refusal", l.Refusal)
}

func (c checker) limitKey(l *Limit) {
	c.keys(l.Key)
	c.filter("keyFilter", l.KeyFilter)
	if len(l.Key) == 0 {
		c.must(l.KeyFilter == Filter{}, "keyFilter", "applies only to a limit with a key")
		c.must(l.Missing == MissingIP, "missing", "applies only to a limit with a key")
		c.must(len(l.Exceptions) == 0, "exceptions", "apply only to a limit with a key")
	}
	for _, value := range sortedKeys(l.Exceptions) {
		c.keyValue("exceptions", value, l.Key)
		if threshold := l.Exceptions[value]; !(threshold >= 0 && threshold <= MaxThreshold) {
			c.bad("exceptions", value, "%s needs a threshold from 0 to %.0f, but has %v", MaxThreshold, threshold)
		}
	}
}

func (c checker) limitCallers(l *Limit) {
	c.text("origin", l.Origin, MaxTextLength)
	c.text("chain", l.Chain, MaxTextLength)
	if l.Related != "" {
		c.text("related", l.Related, MaxTextLength)
		c.must(l.Chain == "", "related", "cannot be combined with chain")
		c.must(len(l.Key) == 0, "related", "counts all traffic of the other resource, so it cannot be combined with a key")
		c.must(l.Scope != Cluster, "related", "is counted on each instance and cannot be a cluster limit")
	}
}

func (c checker) limitScope(l *Limit) {
	c.must(l.Scope != Cluster || l.WarmUp == 0, "warmUp", "follows each instance's own traffic and cannot be part of a cluster limit")
	c.must(l.FlowID >= 0, "flowId", "must not be negative")
	if l.Scope != Cluster {
		const message = "applies only to scope cluster"
		c.must(l.Outage == OutageShare, "outage", message)
		c.must(l.OutageThreshold == 0, "outageThreshold", message)
		c.must(l.FlowID == 0, "flowId", message)
	} else if l.OutageThreshold != 0 && c.between("outageThreshold", l.OutageThreshold, 0, MaxThreshold) {
		c.must(l.OutageThreshold <= l.Threshold, "outageThreshold", "must not be above threshold")
		c.must(l.Outage == OutageShare, "outageThreshold", "applies only to outage share")
	}
}

func (b *Breaker) check(c checker) {
	c.resource(b.Resource, b.Regex)
	c.must(b.Strategy != "", "strategy", "is required: slow-ratio, error-ratio or error-count")
	if c.between("threshold", b.Threshold, 0, MaxThreshold) && (b.Strategy == SlowRatio || b.Strategy == ErrorRatio) {
		c.must(b.Threshold <= 1, "threshold", "is a ratio from 0 to 1: write 0.5 for 50%")
	}
	if b.Strategy == SlowRatio {
		c.must(b.SlowerThan != 0, "slowerThan", "is required for strategy slow-ratio")
	} else {
		c.must(b.SlowerThan == 0, "slowerThan", "applies only to strategy slow-ratio")
	}
	c.between("minRequests", float64(b.MinRequests), 0, math.MaxInt32)
	c.duration("slowerThan", b.SlowerThan)
	c.duration("window", b.Window)
	c.duration("openFor", b.OpenFor)
	c.duration("probeTimeout", b.ProbeTimeout)
	c.answer("fallback", b.Fallback)
}

func (a *Access) check(c checker) {
	c.resource(a.Resource, a.Regex)
	c.must(len(a.Key) > 0, "key", "is required: say what the list holds, such as ip")
	c.keys(a.Key)
	c.must(len(a.Allow)+len(a.Deny) > 0, "allow", "either allow or deny needs at least one entry")
	c.must(len(a.Allow) == 0 || len(a.Deny) == 0, "deny", "cannot be combined with allow; use two rules")
	for _, value := range a.Allow {
		c.keyValue("allow", value, a.Key)
	}
	for _, value := range a.Deny {
		c.keyValue("deny", value, a.Key)
	}
}

func (s *System) check(c checker) {
	hasBound := s.MaxCPU != nil || s.MaxLoad != nil || s.MaxQPS != nil || s.MaxConcurrency != nil || s.MaxLatency != nil
	c.must(hasBound, "maxCpu", "set at least one of maxCpu, maxLoad, maxQps, maxConcurrency and maxLatency")
	c.fairKeys(s.FairBy)
	if s.MaxCPU != nil {
		c.must(*s.MaxCPU >= 0 && *s.MaxCPU <= 1, "maxCpu", "is a fraction from 0 to 1: write 0.8 for 80%")
	}
	if s.MaxLoad != nil {
		c.between("maxLoad", *s.MaxLoad, 0, MaxThreshold)
	}
	if s.MaxQPS != nil {
		c.between("maxQps", *s.MaxQPS, 0, MaxThreshold)
	}
	if s.MaxConcurrency != nil {
		c.between("maxConcurrency", float64(*s.MaxConcurrency), 0, MaxThreshold)
	}
	if s.MaxLatency != nil {
		c.duration("maxLatency", *s.MaxLatency)
	}
}

func (c checker) resource(name string, regex bool) {
	if !c.must(strings.TrimSpace(name) != "", "resource", `is required: a route, a group, a name used in code, or "*"`) {
		return
	}
	if regex {
		c.regex("resource", name)
	} else {
		c.text("resource", name, MaxTextLength)
	}
}

func (c checker) keys(keys []Key) {
	if len(keys) > MaxKeyParts {
		c.fail("key", "has more than the limit of %d parts", MaxKeyParts)
		return
	}
	for i, key := range keys {
		if slices.Contains(keys[:i], key) {
			c.bad("key", string(key), "%s is given twice")
		}
		c.key("key", key)
	}
}

// keyValue checks an entry of an access list or of a limit's exceptions.
func (c checker) keyValue(field, value string, key []Key) {
	if !c.must(value != "", field, "has an empty entry") || !c.text(field, value, MaxTextLength) {
		return
	}
	if len(key) == 1 && key[0] == Key(FromIP) && !isAddressOrRange(value) {
		c.bad(field, value, "%s is neither an IP address nor a range such as 192.0.2.0/24")
	}
}

func isAddressOrRange(value string) bool {
	if strings.Contains(value, "/") {
		_, err := netip.ParsePrefix(value)
		return err == nil
	}
	addr, err := netip.ParseAddr(value)
	return err == nil && addr.Zone() == ""
}

func (c checker) answer(field string, a Answer) {
	if a.IsZero() {
		return
	}
	for _, name := range sortedKeys(a.Headers) {
		c.editedHeader(field+".headers", name, a.Headers[name])
	}
	if a.Status != 0 {
		c.between(field+".status", float64(a.Status), 200, 599)
	}
	c.text(field+".body", a.Body, MaxBodyLength)
	c.must(a.Body == "" || a.Status != 204 && a.Status != 304, field+".body", "cannot be sent with status 204 or 304")
	if a.ContentType != "" && c.line(field+".contentType", a.ContentType, MaxNameLength) {
		media, _, err := mime.ParseMediaType(a.ContentType)
		c.must(err == nil && strings.Contains(media, "/"), field+".contentType", "must be a media type such as text/html")
	}
	if a.Redirect != "" && c.line(field+".redirect", a.Redirect, MaxTextLength) {
		u, err := url.Parse(a.Redirect)
		ok := err == nil && ((u.Scheme == "http" || u.Scheme == "https") && u.Host != "" || strings.HasPrefix(a.Redirect, "/"))
		c.must(ok, field+".redirect", "must be an http:// or https:// URL, or a path that starts with /")
		c.must(a.Status == 0 || slices.Contains([]int{301, 302, 303, 307, 308}, a.Status), field+".status", "must be 301, 302, 303, 307 or 308 for a redirect")
	}
}
