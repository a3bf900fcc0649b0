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
	app, limit  string
	engine      *engine.Engine
	refusedFrom int // so many instances, by a client that gets no answer
}

// clientsRefuse reports whether a client that misses a grant may refuse its request. The server is not told how many
// instances the app has, so it errs high: any peer could be a token server with as many clients as this one.
func (t *target) clientsRefuse(clients int64) bool {
	return int(clients)*t.engine.Peers() >= t.refusedFrom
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
		next[key] = append(next[key], target{app, l.Name, e, l.ClientsRefuseFrom()})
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

func (r *reader) decide() reply {
	call, asked := &r.call, &r.request
	clients := r.clients.Load() // before Ask, which may leave the connection to another reader
	t := r.flows.Load().find(flowKey{asked.kind, asked.flowID}, r.namespace)
	if t == nil {
		return reply{status: statusNoSuchRule}
	}
	now := engine.Now()
	v := t.engine.Ask(call, t.limit, asked.permits, asked.values, now)
	switch {
	case v == nil:
		return reply{status: statusNoSuchRule}
	case v.Refusal != nil:
		return reply{status: statusBlocked}
	}
	// How the call goes is not known here, but it keeps its turn in any queue.
	call.Answered(engine.Ignored, now)
	call.Finish(engine.Success, now)
	if t.clientsRefuse(clients) {
		r.holdBack(now)
	}
	// Told to wait for a param rule, a client would decide by itself instead.
	if waitMs := v.Wait.Milliseconds(); waitMs > 0 && asked.kind == flow {
		return reply{statusShouldWait, v.Remaining, waitMs}
	}
	return reply{status: statusOK, count: v.Remaining}
}
