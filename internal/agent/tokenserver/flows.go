package tokenserver

import (
	"log/slog"
	"slices"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// flowKey names a limit as clients do. Flow and param rules are numbered apart.
type flowKey struct {
	kind kind
	id   int64
}

type target struct {
	app, limit string
	engine     *engine.Engine
}

// flows has more than one target for a key only if apps have chosen the same flowId.
type flows map[flowKey][]target

// Apply puts app's rules in force on e, which no other app may use, and serves their flowIds.
func (s *Server) Apply(app string, e *engine.Engine, set *rules.Set) error {
	if err := e.Apply(set); err != nil {
		return err
	}
	s.applying.Lock()
	defer s.applying.Unlock()
	next := flows{}
	for key, targets := range *s.flows.Load() {
		if others := slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return t.app == app }); len(others) > 0 {
			next[key] = others
		}
	}
	for _, l := range set.Limits {
		if l.FlowID == 0 {
			continue
		}
		key := flowKey{flow, l.FlowID}
		if len(l.Key) > 0 {
			key.kind = param
		}
		if others := next[key]; len(others) > 0 {
			slog.Warn("two apps have one flowId, so it is served only to clients that bear the name of either",
				"flowId", l.FlowID, "app", app, "other", others[0].app)
		}
		next[key] = append(next[key], target{app, l.Name, e})
	}
	s.flows.Store(&next)
	return nil
}

// find never guesses between apps, or one would use up another's quota.
func (f flows) find(key flowKey, namespace string) *target {
	targets := f[key]
	for i := range targets {
		if len(targets) == 1 || targets[i].app == namespace {
			return &targets[i]
		}
	}
	return nil
}

func (s *Server) decide(call *engine.Call, r *request, namespace string) reply {
	t := s.flows.Load().find(flowKey{r.kind, r.flowID}, namespace)
	if t == nil {
		return reply{status: statusNoSuchRule}
	}
	now := engine.Now()
	v := t.engine.Ask(call, t.limit, r.permits, r.values, now)
	switch {
	case v == nil:
		return reply{status: statusNoSuchRule}
	case v.Refusal != nil:
		return reply{status: statusBlocked}
	}
	// How the call goes is not known here, but it keeps its turn in any queue.
	call.Answered(engine.Ignored, now)
	call.Finish(engine.Success, now)
	// Told to wait for a param rule, a client would decide by itself instead.
	if waitMs := v.Wait.Milliseconds(); waitMs > 0 && r.kind == flow {
		return reply{statusShouldWait, v.Remaining, waitMs}
	}
	return reply{status: statusOK, count: v.Remaining}
}
