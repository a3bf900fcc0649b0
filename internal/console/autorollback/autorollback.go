// Package autorollback judges whether a change must be rolled back, by the share of requests that
// are refused or fail soon after it. It only reads: package control acts on its verdicts.
//
// The API and the pages call this a change's "guard" (record.Guard). It has nothing to do with
// the top-level package guard, which is the library that protects a Go service.
package autorollback

import (
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	minWatch, maxWatch = 5 * time.Second, time.Hour
	// maxWatched bounds the resources of one app whose counts are read for each verdict.
	maxWatched = 50
)

// Check says what is wrong with the terms of an automatic rollback, if anything is.
func Check(g record.Guard) error {
	if within := time.Duration(g.Within); within < minWatch || within > maxWatch {
		return fault.Field("guard.within", "a guard watches for 5s to 1h")
	}
	if g.MaxRefused == nil && g.MaxErrors == nil {
		return fault.Field("guard.maxRefused", "a guard needs a bound on refusals, on errors or on both")
	}
	for field, bound := range map[string]*float64{"guard.maxRefused": g.MaxRefused, "guard.maxErrors": g.MaxErrors} {
		if bound != nil && !(*bound >= 0 && *bound < 1) {
			return fault.Field(field, "a bound is a share of requests, from 0 to under 1: write 0.2 for 20%%")
		}
	}
	if g.MinRequests < 0 {
		return fault.Field("guard.minRequests", "a number of requests is not negative")
	}
	return nil
}

// Watched names the resources that a change touches: ruin on a small one would not show in the total.
func Watched(t *rules.Trail) (names []string) {
	for _, m := range t.Marks {
		for _, rule := range []rules.Rule{m.After.Rule, m.Before.Rule} {
			name := rules.ResourceOf(rule)
			if rule != nil && rule.Kind().IsResource() {
				name = rule.Head().Name
			}
			if name != "" && name != rules.AllTraffic && len(names) < maxWatched && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
