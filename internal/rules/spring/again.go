package spring

import (
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// The rules that come with a route are named after it.
const (
	closedSuffix  = "-closed"
	limiterSuffix = "-rate-limiter"
)

// spareRenamed protects what an earlier import gave a route that has been renamed since.
// Laid over name by name, this one would take those rules off a route that still serves.
func (im *importer) spareRenamed() {
	if im.Existing == nil {
		return
	}
	spare := func(name, suffix, resource string) {
		end := strings.LastIndex(name, suffix)
		if end > 0 && name[:end] != resource && im.KindOf(resource) == rules.KindRoute {
			im.Spare(name)
		}
	}
	for _, access := range im.Existing.Access {
		spare(access.Name, closedSuffix, access.Resource)
	}
	for _, limit := range im.Existing.Limits {
		spare(limit.Name, limiterSuffix, limit.Resource)
	}
}

// noteSurvivor says that leaving a route out does not take away the one of an earlier import.
func (r *route) noteSurvivor() {
	isExisting := func(route *rules.Route) bool { return route.Name == r.rule.Name }
	if r.LeftOut() && r.im.Existing != nil && slices.ContainsFunc(r.im.Existing.Routes, isExisting) {
		r.im.Note(r.line, "", "the route %s that is already there stays as it is, and goes on serving; change or delete it", tree.Quote(r.rule.Name))
	}
}
