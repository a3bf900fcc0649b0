package rules

import (
	"regexp"
	"slices"
)

// Proxies are the ways in which other proxies ask sluice decide. Neither says how a call ended, nor shows its body.
type Proxies uint8

// The ways.
const (
	ForwardAuth Proxies = 1 << iota
	Envoy
)

// Asked says which proxies ask about each resource.
type Asked map[string]Proxies

// Add notes that a proxy asks about a resource, and so about all traffic.
func (a Asked) Add(resource string, by Proxies) {
	a[resource] |= by
	a[AllTraffic] |= by
}

// AskedOfDecide is what the rules themselves tell, for an app that sluice decide serves.
func AskedOfDecide(s *Set) Asked {
	asked := askedOfAny(s)
	for _, r := range s.Routes {
		asked.Add(r.Name, ForwardAuth)
	}
	for _, g := range s.Groups {
		asked.Add(g.Name, ForwardAuth)
	}
	return asked
}

// askedOfAny has Envoy's domains, which only sluice decide can serve.
func askedOfAny(s *Set) Asked {
	asked := Asked{}
	for _, l := range s.Limits {
		if l.IsForEnvoy() {
			asked.Add(l.Resource, Envoy)
		}
	}
	return asked
}

// RouteWithoutUpstreams is the first route that only sluice decide can serve, or nil.
func (s *Set) RouteWithoutUpstreams() *Route {
	for _, r := range s.Routes {
		if len(r.Upstreams) == 0 {
			return r
		}
	}
	return nil
}

// BlindSpot is what a rule cannot do for a proxy that asks.
type BlindSpot struct {
	Problem
	// Partly says that the rule still limits something.
	Partly bool
}

// BlindSpots lists them for the rules that are not off, and first those that leave a rule with no effect.
// Such a rule is not also said to be partly enforced.
func BlindSpots(s *Set, asked Asked) []BlindSpot {
	if len(asked) == 0 {
		return nil
	}
	var whole, partial []BlindSpot
	escapable := missingPosts(s)
	for _, r := range s.All() {
		by := asked.about(r)
		if by == 0 || ModeOf(r) == Off {
			continue
		}
		f := blindSpotFinder{rule: r.Head().Name}
		if by&ForwardAuth != 0 {
			f.methods(r, escapable)
		}
		f.keys(r, by)
		switch r := r.(type) {
		case *Limit:
			f.limit(r.WithDefaults(), by)
		case *Breaker:
			f.add("", false, "A breaker never opens through forward auth or Envoy, which do not say how a call ended.")
		case *System:
			f.system(r)
		default:
		}
		whole = append(whole, f.whole...)
		if len(f.whole) == 0 {
			partial = append(partial, f.partial...)
		}
	}
	return append(whole, partial...)
}

func (a Asked) about(r Rule) (by Proxies) {
	switch {
	case r.Kind().IsResource():
		return 0
	case r.Kind() == KindSystem:
		return a[AllTraffic]
	case !IsRegex(r):
		return a[ResourceOf(r)]
	}
	pattern, err := regexp.Compile("^(?:" + ResourceOf(r) + ")$")
	for resource, asking := range a {
		if err == nil && resource != AllTraffic && pattern.MatchString(resource) {
			by |= asking
		}
	}
	return by
}

type blindSpotFinder struct {
	rule           string
	whole, partial []BlindSpot
}

func (f *blindSpotFinder) add(field string, partly bool, message string) {
	spot := BlindSpot{Problem{Rule: f.rule, Field: field}.Stating(message), partly}
	if partly {
		f.partial = append(f.partial, spot)
	} else {
		f.whole = append(f.whole, spot)
	}
}

func (f *blindSpotFinder) methods(r Rule, escapable Asked) {
	const message = "Forward auth shows no body, so a POST with _method in its body escapes the rule: " +
		"put the rule on a group that has POST too, or have the upstream ignore _method."
	limit, isLimit := r.(*Limit)
	switch {
	case len(escapable) == 0:
	case escapable.about(r) != 0:
		f.add("resource", true, message)
	case isLimit && escapable[limit.Related] != 0:
		f.add("related", true, message)
	}
}

func (f *blindSpotFinder) keys(r Rule, by Proxies) {
	beyondEnvoy := func(k Key) bool { return !FromDescriptor.Reads(k) && !FromIP.Reads(k) }
	switch {
	case FromBody.ReadBy(r):
		f.add("key", false, "Forward auth and Envoy do not show a request's body, so there the key is always missing.")
	case by&Envoy != 0 && slices.ContainsFunc(AllKeysOf(r), beyondEnvoy):
		f.add("key", by != Envoy, "Envoy sends only descriptors, so there any key but descriptor:NAME and ip is always missing.")
	}
}

func (f *blindSpotFinder) limit(l Limit, by Proxies) {
	switch {
	case l.CountsInFlight():
		f.add("algorithm", false, "Calls at once cannot be counted through forward auth or Envoy, which do not say when a call ends.")
	case !l.CountWhen.IsZero():
		f.add("countWhen", false, "Nothing is counted through forward auth or Envoy, which do not tell the answer's status.")
	case l.CostFrom != "":
		f.add("costFrom", true, "Forward auth and Envoy do not show the answer, so there each call has the limit's usual cost.")
	case by&Envoy != 0 && l.Algorithm == LeakyBucket && *l.MaxWait > 0:
		f.add("maxWait", true, "Envoy cannot make a request wait, so those that would queue pass at once.")
	}
}

func (f *blindSpotFinder) system(s *System) {
	switch partly := s.MaxQPS != nil; {
	case s.MaxLatency != nil || s.MaxConcurrency != nil:
		f.add("", partly, "Latency and calls at once are unknown through forward auth or Envoy, which do not say when a call ends.")
	case s.MaxCPU != nil || s.MaxLoad != nil:
		f.add("", partly, "CPU and load are those of the host that runs sluice decide, and not of the service behind the proxy.")
	}
}
