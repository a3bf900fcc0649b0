package decide

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// maxDomains bounds the domains that are remembered beside those that the rules name.
const maxDomains = 256

// unheard knows the rules that proxies ask about and that need more than proxies tell.
type unheard struct {
	// asked has what proxies have asked about since the start. Its map is replaced, never changed.
	asked atomic.Pointer[rules.Asked]

	mu       sync.Mutex // orders the writers of asked, and guards the rest
	forSet   *rules.Set
	forAsked *rules.Asked
	states   []wire.RuleState
}

func (u *unheard) note(resource string, by rules.Proxies) {
	if asked := u.asked.Load(); asked != nil && ((*asked)[resource]&by != 0 || len(*asked) > maxDomains) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	next := rules.Asked{}
	if asked := u.asked.Load(); asked != nil {
		next = maps.Clone(*asked)
	}
	next.Add(strings.Clone(resource), by)
	u.asked.Store(&next)
}

// States lists the rules that cannot do all they say for the proxies that ask. It logs each when it is first found.
func (s *Server) States() []wire.RuleState {
	live := s.live.Load()
	if live == nil {
		return nil
	}
	u := &s.unheard
	u.mu.Lock()
	defer u.mu.Unlock()
	seen := u.asked.Load()
	if u.forSet == live.set && u.forAsked == seen {
		return u.states
	}
	asked := rules.AskedOfDecide(live.set)
	if seen != nil {
		for resource, by := range *seen {
			asked[resource] |= by
		}
	}
	logged := map[wire.RuleState]bool{}
	for _, state := range u.states {
		logged[state] = true
	}
	u.forSet, u.forAsked, u.states = live.set, seen, nil
	for _, spot := range rules.BlindSpots(live.set, asked) {
		state := wire.RuleState{Rule: spot.Rule, State: wire.StateUnenforced, Detail: spot.Message}
		if spot.Partly {
			state.State = wire.StatePartly
		}
		if !logged[state] {
			s.opts.Log.Warn("a rule is "+state.State, "rule", state.Rule, "why", state.Detail)
		}
		u.states = append(u.states, state)
	}
	return u.states
}
