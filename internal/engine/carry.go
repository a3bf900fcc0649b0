package engine

import (
	"crypto/sha256"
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
	return &limitState{lockRank: e.newLockRank(), inFlight: inFlight, hasher: h, table: limit.Table{Budget: e.budget}}
}

// followRenames moves the state of a limit that is gone to a new one that differs only by
// name. A release says what was renamed; a rule file cannot. It returns the new identities by the old.
func (e *Engine) followRenames(set *rules.Set, states map[string]*limitState) map[string]string {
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
		return nil
	}
	moved := map[string]string{}
	byShape := map[shape]string{}
	for identity, state := range gone {
		byShape[state.definition.shape()] = identity
	}
	for _, l := range added {
		is := shapeOf(l.WithDefaults())
		if was, ok := byShape[is]; ok {
			moved[was] = e.identities.Of(l.Name)
			states[moved[was]] = states[was]
			delete(states, was)
			delete(byShape, is)
		}
	}
	return moved
}

// shape is all of a limit but its name. It is a hash, as it is saved and exceptions hold keys.
type shape [sha256.Size]byte

func shapeOf(l rules.Limit) shape {
	l.Name = ""
	text, _ := json.Marshal(l) // a valid limit is plain data
	return sha256.Sum256(text)
}

// limitDefinition is the limit that a state counts for, or else what an earlier run saved of it.
type limitDefinition struct {
	limit         *rules.Limit
	savedShape    shape
	savedLikeness likeness
}

func (d *limitDefinition) shape() shape {
	if d.limit == nil {
		return d.savedShape
	}
	return shapeOf(*d.limit)
}

func (d *limitDefinition) likeness() likeness {
	if d.limit == nil {
		return d.savedLikeness
	}
	return likenessOf(d.limit)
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
