package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// A limit that a release drops is retired with its counts, for as long as they matter. It may be back
// soon: by a rollback, at the end of a temporary change, or because the release was an old snapshot.

const (
	// maxRetired bounds the small tables, which are outside the budget.
	maxRetired = 10_000
	// spareMemory is what retired limits must leave of the budget to those in force.
	spareMemory = keyMemory / 4
)

type retiree struct {
	identity string
	*limitState
}

// likeness is what a limit is known by when it comes back: its name, and what it counts.
type likeness struct{ Name, Subject string }

func likenessOf(l *rules.Limit) likeness {
	return likeness{l.Name, fmt.Sprintf("%q %q %t", l.Resource, l.Key, l.CountsInFlight())}
}

func (s *limitState) isEmpty() bool {
	return s.table.Empty() && (s.limiters == nil || !s.limiters.haveCalls())
}

func (e *Engine) retire(identity string, state *limitState) {
	if state.isEmpty() {
		state.table.Close()
		return
	}
	e.retired = append(e.retired, retiree{identity, state})
	if len(e.retired) > maxRetired {
		e.dropRetiree(0)
	}
}

func (e *Engine) dropRetiree(i int) {
	e.retired[i].table.Close()
	e.retired = slices.Delete(e.retired, i, i+1)
}

// recallRetired puts into states the counts of each limit of set that is back.
func (e *Engine) recallRetired(set *rules.Set, states map[string]*limitState) {
	if len(e.retired) == 0 {
		return
	}
	// A limit that comes back takes its name as its identity, which it may not have had.
	known := map[likeness]*limitState{}
	for _, r := range e.retired {
		was := r.definition.likeness()
		known[was] = r.limitState
		known[likeness{Name: r.identity, Subject: was.Subject}] = r.limitState
	}
	recalled := map[*limitState]bool{}
	var displaced []retiree
	for _, l := range set.Limits {
		identity := e.identities.Of(l.Name)
		present := states[identity]
		if present != nil && present.inFlight == l.CountsInFlight() {
			continue
		}
		is := likenessOf(new(l.WithDefaults()))
		state := cmp.Or(known[likeness{Name: identity, Subject: is.Subject}], known[is])
		if state == nil || recalled[state] {
			continue
		}
		states[identity] = state
		recalled[state] = true
		if present != nil {
			displaced = append(displaced, retiree{identity, present})
		}
	}
	e.retired = slices.DeleteFunc(e.retired, func(r retiree) bool { return recalled[r.limitState] })
	for _, r := range displaced {
		e.retire(r.identity, r.limitState)
	}
}

// tidyRetired is tidy for the retired limits. The oldest go first when memory is short.
func (e *Engine) tidyRetired(now int64) {
	for len(e.retired) > 0 && e.budget.Left() < spareMemory {
		e.dropRetiree(0)
	}
	for range min(len(e.retired), tidiedAtOnce) {
		e.tidiedRetiree = (e.tidiedRetiree + 1) % len(e.retired)
		r := e.retired[e.tidiedRetiree]
		r.tidy(maxIdleLeases/len(e.retired), now)
		if r.isEmpty() {
			e.dropRetiree(e.tidiedRetiree)
		}
	}
}
