package ui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// A summary is a rule in one table row.
type summary struct {
	target  string // what it applies to
	effect  string
	details []string
	mode    rules.Mode
}

func (s *summary) addIf(holds bool, detail string) {
	if holds {
		s.details = append(s.details, detail)
	}
}

func summarize(ctx context.Context, rule rules.Rule) (s summary) {
	switch r := rule.(type) {
	case *rules.Route:
		s = summary{target: matchText(ctx, r.Match), effect: "→ " + some(ctx, r.Upstreams)}
		if len(r.Upstreams) == 0 {
			s.effect = t(ctx, "no upstreams: for sluice decide")
		}
		s.addIf(r.StripPrefix > 0, t(ctx, "strips %d", r.StripPrefix))
		s.addIf(r.Rewrite.Regex != "" || r.PrefixPath != "", t(ctx, "rewrites the path"))
	case *rules.Group:
		s = summary{target: matchText(ctx, r.Match), effect: t(ctx, "%s priority", word(ctx, string(cmp.Or(r.Priority, rules.Normal))))}
	case *rules.Limit:
		s = summarizeLimit(ctx, r.WithDefaults())
	case *rules.Breaker:
		s = summarizeBreaker(ctx, r.WithDefaults())
	case *rules.Access:
		s = summary{target: r.Resource, effect: t(ctx, "denies %s", some(ctx, r.Deny)), details: []string{some(ctx, r.Key)}, mode: r.Mode}
		if len(r.Allow) > 0 {
			s.effect = t(ctx, "allows only %s", some(ctx, r.Allow))
			if r.ListsAnyClaim() {
				s.effect = t(ctx, "allows only verified tokens")
			}
		}
	case *rules.System:
		s = summary{target: rules.AllTraffic, mode: r.Mode}
		var bounds []string
		for field, value := range RuleValues(r) {
			if strings.HasPrefix(field, "max") && value[0] != "" {
				bounds = append(bounds, field+" "+value[0])
			}
		}
		slices.Sort(bounds)
		s.effect = strings.Join(bounds, ", ")
	}
	if keys := rules.FairKeysOf(rule); len(keys) > 0 {
		s.effect = t(ctx, "%s, heaviest refused first by %s", s.effect, some(ctx, keys))
	}
	return s
}

func rateText(ctx context.Context, threshold string, w rules.Window) string {
	switch w {
	case rules.Day:
		return t(ctx, "%s per calendar day", threshold)
	case rules.Week:
		return t(ctx, "%s per calendar week", threshold)
	case rules.Month:
		return t(ctx, "%s per calendar month", threshold)
	default:
		return t(ctx, "%s per %s", threshold, w)
	}
}

func summarizeLimit(ctx context.Context, l rules.Limit) summary {
	s := summary{
		target: l.Resource, effect: rateText(ctx, number(l.Threshold), l.Window),
		details: []string{string(l.Algorithm)}, mode: l.Mode,
	}
	if len(l.Descriptor) > 0 {
		s.target += ": " + strings.Join(l.Descriptor, ", ")
	}
	switch {
	case l.Threshold == rules.Unlimited:
		s.effect = t(ctx, "unlimited")
	case !l.HasThreshold():
		s.effect = t(ctx, "what the service can take")
	case l.Algorithm == rules.Adaptive:
		s.effect = t(ctx, "what the service can take, up to %s at once", number(l.Threshold))
	case l.Algorithm == rules.Concurrency:
		s.effect = t(ctx, "%s at once", number(l.Threshold))
	}
	if len(l.Key) > 0 {
		s.effect = t(ctx, "%s for each %s", s.effect, some(ctx, l.Key))
	}
	s.addIf(l.Burst > 0, t(ctx, "burst %s", number(l.Burst)))
	s.addIf(l.MaxWait != nil, t(ctx, "waits up to %s", cmp.Or(l.MaxWait, new(rules.Duration))))
	s.addIf(l.WarmUp > 0, t(ctx, "warms up over %s", l.WarmUp))
	s.addIf(l.Cost > 1, t(ctx, "cost %d", l.Cost))
	s.addIf(l.TimeZone != "", l.TimeZone)
	s.addIf(!l.CountWhen.IsZero(), t(ctx, "counts only status %s", strings.Trim(fmt.Sprint(l.CountWhen.Status), "[]")))
	s.addIf(l.CostFrom != "", t(ctx, "cost from %s", l.CostFrom))
	s.addIf(l.BanFor > 0, t(ctx, "bans for %s", l.BanFor))
	s.addIf(len(l.Exceptions) > 0, plural(ctx, len(l.Exceptions), "%d exception", "%d exceptions"))
	for _, tier := range slices.Sorted(maps.Keys(l.Tiers)) {
		s.details = append(s.details, t(ctx, "tier %s: %s", tier, number(l.Tiers[tier])))
	}
	s.addIf(l.TierBy != "", t(ctx, "tier from %s", l.TierBy))
	s.addIf(l.KeyFilter != rules.Filter{}, t(ctx, "some keys only"))
	s.addIf(l.Origin != rules.OriginDefault, t(ctx, "from %s", l.Origin))
	s.addIf(len(l.Replaces) > 0, t(ctx, "replaces %s", some(ctx, l.Replaces)))
	s.addIf(l.Related != "", t(ctx, "counts %s", l.Related))
	s.addIf(l.Chain != "", t(ctx, "within %s", l.Chain))
	s.addIf(l.Scope == rules.Cluster, t(ctx, "across the cluster"))
	return s
}

func summarizeBreaker(ctx context.Context, b rules.Breaker) summary {
	s := summary{target: b.Resource, details: []string{t(ctx, "over %s", b.Window), t(ctx, "stays open %s", b.OpenFor)}, mode: b.Mode}
	switch b.Strategy {
	case rules.SlowRatio:
		s.effect = t(ctx, "%.4g%% slower than %s", b.Threshold*100, b.SlowerThan)
	case rules.ErrorRatio:
		s.effect = t(ctx, "%.4g%% errors", b.Threshold*100)
	case rules.ErrorCount:
		s.effect = t(ctx, "%s errors", number(b.Threshold))
	}
	return s
}

func matchText(ctx context.Context, m rules.Match) string {
	parts := []string{
		some(ctx, m.Methods), some(ctx, m.Hosts), some(ctx, slices.Concat(m.Paths, m.Regex)), some(ctx, slices.Sorted(maps.Keys(m.Headers))),
	}
	if len(m.Query) > 0 {
		parts = append(parts, "?"+some(ctx, slices.Sorted(maps.Keys(m.Query))))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
