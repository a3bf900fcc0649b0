package tuning

import (
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Idle finds the rules of set that were already in force a week ago, in then, and
// whose series are not among those that had traffic since. Java instances count
// resources alone, so with byResource a rule is judged by its resource.
func Idle(set, then *rules.Set, busy map[record.Series]bool, byResource bool) (findings rules.Problems) {
	olds := then.All()
	old := make(map[string]bool, len(olds))
	for _, rule := range olds {
		old[rule.Head().Name] = rules.ModeOf(rule) != rules.Off
	}
	for _, rule := range set.All() {
		series := record.SeriesOf(rule)
		if byResource && series.Kind == record.RuleSeries {
			series = SeriesOfResource(countedResource(rule))
		}
		if !old[rule.Head().Name] || rules.ModeOf(rule) == rules.Off || busy[series] {
			continue
		}
		if len(busy) == 0 {
			return rules.Problems{rules.Problem{}.Saying("no rule of this app has seen traffic for a week")}
		}
		findings.Add(rules.Problem{Rule: rule.Head().Name}.Saying("has seen no traffic for a week"))
	}
	return findings
}

// countedResource gives all traffic for a rule that names no single resource.
func countedResource(rule rules.Rule) string {
	name := rules.ResourceOf(rule)
	if name == "" || rules.IsRegex(rule) {
		return rules.AllTraffic
	}
	return name
}
