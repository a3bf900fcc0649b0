package tuning

import (
	"regexp"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// proposeAdaptive returns nil for a resource that has a total. One in shadow is on its way, and counts.
// The proposal is fair by what the resource's limits already tell callers apart by, and by address.
func proposeAdaptive(resource string, set *rules.Set) *record.AdaptiveProposal {
	around := append([]string{resource, rules.AllTraffic}, set.EnclosingGroups()[resource]...)
	address := rules.Key(rules.FromIP)
	var keys []rules.Key
	for _, l := range set.Limits {
		if !acts(l) || !isOnAny(l, around) {
			continue
		}
		if len(l.Key) == 0 && l.Related == "" && !l.Selective() {
			return nil
		}
		if len(l.Key) == 1 && l.Key[0] != address && !slices.Contains(keys, l.Key[0]) {
			keys = append(keys, l.Key[0])
		}
	}
	keys = keys[:min(len(keys), rules.MaxFairKeys-1)]
	return &record.AdaptiveProposal{FairBy: append(keys, address)}
}

// isOnAny reports whether the limit is on one of the resources.
func isOnAny(l *rules.Limit, resources []string) bool {
	if !l.Regex {
		return slices.Contains(resources, l.Resource)
	}
	pattern, err := regexp.Compile("^(?:" + l.Resource + ")$")
	return err == nil && slices.ContainsFunc(resources, pattern.MatchString)
}
