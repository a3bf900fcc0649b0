package engine

import (
	"encoding/json"
	"maps"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file carries what a limit has counted from one release into the next.

// terms are the parts of a limit that its counts depend on.
type terms struct {
	identity      string
	spec, slowest limit.Spec
	cluster       bool
}

func (e *Engine) newLimitState(h hasher, inFlight bool) *limitState {
	e.lockRank++
	return &limitState{lockRank: e.lockRank, inFlight: inFlight, hasher: h, table: limit.Table{Budget: e.budget}}
}

// followRenames moves the state of a limit that is gone to a new one that differs only by
// name. A release says what was renamed; a rule file cannot.
func (e *Engine) followRenames(set *rules.Set, states map[string]*limitState) {
	gone := maps.Clone(states)
	var added []*rules.Limit
	for _, l := range set.Limits {
		identity := e.identities.Of(l.Name)
		delete(gone, identity)
		if states[identity] == nil {
			added = append(added, l)
		}
	}
	if len(gone) == 0 || len(added) == 0 {
		return
	}
	byShape := map[string]string{}
	for identity, state := range gone {
		if state.source != nil {
			byShape[shapeOf(*state.source)] = identity
		}
	}
	for _, l := range added {
		shape := shapeOf(l.WithDefaults())
		if was, ok := byShape[shape]; ok {
			states[e.identities.Of(l.Name)] = states[was]
			delete(states, was)
			delete(byShape, shape)
		}
	}
}

func shapeOf(l rules.Limit) string {
	l.Name = ""
	shape, _ := json.Marshal(l) // a valid limit is plain data
	return string(shape)
}

// follow brings the limit's counts in line with its terms, if those have changed. The rule must be in force.
func (e *Engine) follow(r *limitRule) {
	next := terms{r.identity, r.quota.Spec, r.slowest, r.cluster != nil}
	if r.terms == next {
		return
	}
	r.terms = next
	slowest := r.slowest.Quota()
	if r.cluster != nil {
		slowest = slowest.Scaled(1/e.peerCount(0), 1)
		r.cluster.beginRound()
	}
	r.table.Follow(&slowest)
}
