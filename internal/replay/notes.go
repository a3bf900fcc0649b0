package replay

import (
	"maps"
	"net/textproto"
	"slices"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// lacks is what some lines of the log did not record.
type lacks struct{ host, query, referer, agent, latency bool }

func (l *lacks) see(e *entry) {
	l.host = l.host || e.host == ""
	l.query = l.query || e.lacks.query
	l.referer = l.referer || e.lacks.referer
	l.agent = l.agent || e.lacks.agent
	l.latency = l.latency || e.lacks.latency
}

func (l *lacks) key(key rules.Key) bool {
	switch source, name := key.Split(); source {
	case rules.FromIP, rules.FromPath, rules.FromParam:
		return false
	case rules.FromHost:
		return l.host
	case rules.FromQuery:
		return l.query
	case rules.FromHeader:
		switch textproto.CanonicalMIMEHeaderKey(name) {
		case "Host":
			return l.host
		case "Referer":
			return l.referer
		case "User-Agent":
			return l.agent
		}
		return true
	default:
		return true
	}
}

// keysOf lists what a match reads besides the path and the method.
func keysOf(m rules.Match) (keys []rules.Key) {
	if len(m.Hosts) > 0 {
		keys = append(keys, rules.Key(rules.FromHost))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		keys = append(keys, rules.Key("header:"+name))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Query)) {
		keys = append(keys, rules.Key("query:"+name))
	}
	return keys
}

func (l *lacks) notes(set *rules.Set) (notes rules.Problems) {
	for _, rule := range set.All() {
		note := func(text string, args ...any) { notes.Add(rules.Problem{Rule: rule.Head().Name}.Saying(text, args...)) }
		var keys []rules.Key
		timed, so := false, "no request has it"
		switch r := rule.(type) {
		case *rules.Route:
			keys = keysOf(r.Match)
		case *rules.Group:
			keys = keysOf(r.Match)
		case *rules.Access:
			keys = r.Key
		case *rules.Breaker:
			timed = r.Strategy == rules.SlowRatio
		case *rules.Limit:
			inForce := r.WithDefaults()
			keys, timed, so = r.Key, r.CountsInFlight(), "every request falls to missing: "+string(inForce.Missing)
			if r.Algorithm == rules.Adaptive {
				note("the log's latencies would have been shorter had this limit shed load, so its figures are only a rough guide")
			}
			if r.UsesTierTable() {
				note("replay has no tier table, so every key gets the plain threshold")
			}
			if r.TierBy != "" && l.key(r.TierBy) {
				note("the log has no %s, so %s", r.TierBy, "every key gets the plain threshold")
			}
			if r.CostFrom != "" {
				note("the log has no %s, so %s", r.CostFrom, "each answer is charged the limit's cost")
			}
			if inForce.Origin != rules.OriginDefault {
				note("the log does not name the calling app, so the rule applies to no request")
			}
		case *rules.System:
			if timed = r.MaxConcurrency != nil || r.MaxLatency != nil; r.MaxCPU != nil || r.MaxLoad != nil {
				note("the log has neither CPU nor load, so those bounds are never reached")
			}
		}
		if i := slices.IndexFunc(keys, l.key); i >= 0 {
			note("the log has no %s, so %s", keys[i], so)
		}
		for _, key := range rules.FairKeysOf(rule) {
			if l.key(key) {
				note("the log has no %s, so %s", key, "fairBy cannot tell callers apart by it")
			}
		}
		if timed && l.latency {
			note("the log does not say how long requests took, so each ends at once")
		}
	}
	return notes
}
