package sentinel

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// breakerStrategies is in the order of Sentinel's grades.
var breakerStrategies = []rules.Strategy{rules.SlowRatio, rules.ErrorRatio, rules.ErrorCount}

func (e *entry) newBreaker(gradeField string) *rules.Breaker {
	b := &rules.Breaker{}
	b.Resource, b.Regex = e.resource()
	if grade := e.enum(gradeField, breakerGrades); grade < len(breakerStrategies) {
		b.Strategy = breakerStrategies[grade]
	} else {
		e.LeaveOut(gradeField, "is %d, which means nothing to Sentinel, so the rule never applies", grade)
	}
	b.MinRequests = int(min(e.amount("minRequestAmount"), math.MaxInt32))
	b.Window = e.period("statIntervalMs", time.Millisecond)
	return b
}

func (e *entry) degrade() {
	b := e.newBreaker("grade")
	b.OpenFor = e.period("timeWindow", time.Second)
	if b.MinRequests == 0 {
		e.LeaveOut("minRequestAmount", "is 0 or missing, so Sentinel drops the rule")
	}
	switch count := e.threshold("count"); b.Strategy {
	case rules.SlowRatio:
		e.slowerThan(b, "count", count)
		b.Threshold = e.ratio("slowRatioThreshold", e.amount("slowRatioThreshold"))
	case rules.ErrorRatio:
		b.Threshold = e.ratio("count", count)
		if b.Threshold == 1 {
			e.repair("count", "is a ratio of 1, which Sentinel never exceeds; Sluice opens when every call fails")
		}
	default:
		b.Threshold = count
	}
	e.finishBreaker(b)
}

func (e *entry) slowerThan(b *rules.Breaker, name string, ms float64) {
	if b.SlowerThan = scale(math.Round(ms), time.Millisecond); b.SlowerThan == 0 {
		e.Note(name, "is 0 ms; the least that Sluice takes is 1 ms")
		b.SlowerThan = rules.Duration(time.Millisecond)
	}
}

// ratio reads a number up to 100 as the percentage that it evidently is.
func (e *entry) ratio(name string, written float64) float64 {
	if written > 100 {
		e.LeaveOut(name, "is %v, but Sentinel takes a ratio up to 1 and drops the rule", written)
	} else if written > 1 {
		e.repair(name, "is %v, but Sentinel takes a ratio up to 1 and drops the rule; it is read as a percentage", written)
		return written / 100
	}
	return written
}

func (e *entry) finishBreaker(b *rules.Breaker) {
	b.Mode = e.mode
	e.finish(b, &b.Meta, b.Resource, string(b.Strategy))
}

func (e *entry) authority() {
	a := &rules.Access{Key: []rules.Key{rules.Key(rules.FromOrigin)}}
	a.Resource, a.Regex = e.resource()
	origins := e.origins()
	own, word := &list{a, &a.Allow, map[string]bool{}}, "allow"
	switch strategy := e.enum("strategy", listStrategies); strategy {
	case 0:
		e.Note("strategy", "is an allow list: Sentinel lets in a caller that gives no name, and Sluice does not")
	case 1:
		own.origins, word = &a.Deny, "deny"
	default:
		e.LeaveOut("strategy", "is %d, which means nothing to Sentinel, so the rule never applies", strategy)
	}
	own.add(origins)

	id := fmt.Sprint(a.Regex, a.Resource)
	first := e.im.lists[id]
	if first != nil && (len(first.rule.Allow) > 0) == (len(a.Allow) > 0) && !e.LeftOut() {
		e.join(first, origins)
		return
	}
	if first != nil {
		e.repair("resource", "already has an authority rule, and Sentinel keeps only the first")
	}
	a.Mode = e.mode
	if e.finish(a, &a.Meta, a.Resource, word) && first == nil {
		e.im.lists[id] = own
	}
}

func (e *entry) origins() []string {
	var origins []string
	for _, item := range e.get("limitApp").Each() {
		for origin := range strings.SplitSeq(strings.TrimSpace(item.Text), ",") {
			trimmed := strings.TrimSpace(origin)
			if trimmed == "" {
				continue
			}
			if trimmed != origin && e.Meant("limitApp", fmt.Sprintf("%.80q", origin), fmt.Sprintf("%.80q", trimmed),
				"has a space beside a comma, which Sentinel takes as part of the name") {
				origin = trimmed
			}
			origins = append(origins, origin)
		}
	}
	if len(origins) == 0 {
		e.LeaveOut("limitApp", "is missing, so Sentinel drops the rule")
	}
	return origins
}

// A list is a resource's first authority rule, the only one that Sentinel keeps.
type list struct {
	rule    *rules.Access
	origins *[]string // the rule's Allow or Deny
	has     map[string]bool
}

// join adds a second rule's names to the first: as two rules, two allow lists
// would let in only the callers that are on both.
func (e *entry) join(first *list, origins []string) {
	if e.Meant("limitApp", "null", fmt.Sprintf("%.200s", strings.Join(origins, ",")),
		"is in a second rule for this resource, and Sentinel keeps only the first; the lists are joined") {
		first.add(origins)
	}
	e.Into(first.rule.Name)
}

func (l *list) add(origins []string) {
	for _, origin := range origins {
		if !l.has[origin] {
			l.has[origin], *l.origins = true, append(*l.origins, origin)
		}
	}
}

func (e *entry) system() {
	s := &rules.System{}
	for metric, name := range systemFields {
		e.systemBound(s, metric, name)
	}
	e.finishSystem(s)
}

// systemFields is in the order of sentinel-golang's metric types.
var systemFields = []string{"highestSystemLoad", "avgRt", "maxThread", "qps", "highestCpuUsage"}

func (e *entry) systemBound(s *rules.System, metric int, name string) {
	bound := e.number(name)
	if bound < 0 {
		return
	}
	switch systemFields[metric] {
	case "highestSystemLoad":
		s.MaxLoad = &bound
	case "avgRt":
		s.MaxLatency = new(scale(math.Ceil(bound), time.Millisecond))
	case "maxThread":
		s.MaxConcurrency = new(int(min(bound, math.MaxInt32)))
	case "qps":
		s.MaxQPS = &bound
	default:
		switch {
		case bound <= 1:
			s.MaxCPU = &bound
		case bound > 100:
			e.Note(name, "is %v, but Sentinel takes a fraction up to 1 and ignores anything more", bound)
		case e.Meant(name, "null", bound/100, "is %v, but Sentinel takes a fraction up to 1 and ignores anything more", bound):
			s.MaxCPU = new(bound / 100)
		}
	}
}

func (e *entry) finishSystem(s *rules.System) {
	parts := []string{string(System)}
	for i, set := range []bool{s.MaxCPU != nil, s.MaxLoad != nil, s.MaxQPS != nil, s.MaxConcurrency != nil, s.MaxLatency != nil} {
		if set {
			parts = append(parts, []string{"cpu", "load", "qps", "concurrency", "latency"}[i])
		}
	}
	if len(parts) == 1 {
		e.LeaveOut("", "sets no valid limit; as the last entry it turns all of Sentinel's system rules off")
	}
	s.Mode = e.mode
	e.finish(s, &s.Meta, parts...)
}
