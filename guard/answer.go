package guard

import (
	"context"
	"net/http"
	"sync"

	"github.com/sluice-gateway/sluice/internal/engine"
)

// SetStatus says how the guarded calls that ctx is within have ended, for limits with countWhen:
// http.StatusUnauthorized for a wrong password, say. It takes the place of the status that
// a handler writes, so call it before that. Without it, a call of Do or Enter has the
// status 200 if it succeeds and 500 if it fails.
func SetStatus(ctx context.Context, status int) {
	for s := statementIn(ctx); s != nil; s = s.outer {
		s.mu.Lock()
		s.status = status
		s.mu.Unlock()
	}
}

// AddCost adds to what the guarded calls that ctx is within have cost, for limits with costFrom.
// It takes the place of the header that they name, and can be called until the handler returns.
func AddCost(ctx context.Context, permits int) {
	if permits < 0 || permits > engine.MaxCost {
		return
	}
	for s := statementIn(ctx); s != nil; s = s.outer {
		s.mu.Lock()
		s.cost += int64(permits)
		s.hasCost = true
		s.mu.Unlock()
	}
}

// statement is what code has said of a call. It is apart from the Pass, which is reused while a context may live on.
type statement struct {
	outer *statement

	mu      sync.Mutex
	status  int
	cost    int64
	hasCost bool
}

type statementKey struct{}

func statementIn(ctx context.Context) *statement {
	s, _ := ctx.Value(statementKey{}).(*statement)
	return s
}

// listen lets the code within a call say how it ended.
func (p *Pass) listen(ctx context.Context) context.Context {
	p.said = &statement{outer: statementIn(ctx)}
	return context.WithValue(ctx, statementKey{}, p.said)
}

// AwaitsAnswer reports whether some limit has yet to hear what the call's status or cost was.
func (p *Pass) AwaitsAnswer() bool { return p.call.AwaitsAnswer() }

// Charge gives limits the call's status and the header of its answer, which may be nil. It is for
// adapters, and comes before Done. What SetStatus and AddCost have said takes precedence.
func (p *Pass) Charge(status int, header http.Header) { p.charge(answerWith(status, header, false)) }

func answerWith(status int, header http.Header, trailersFollow bool) engine.Answer {
	return engine.Answer{Status: status, Abandoned: status == engine.StatusHungUp, Header: header, More: trailersFollow}
}

func (p *Pass) charge(answer engine.Answer) {
	if !p.call.AwaitsAnswer() {
		return
	}
	if s := p.said; s != nil {
		s.mu.Lock()
		if s.status != 0 {
			answer.Status, answer.Abandoned = s.status, false
		}
		answer.Cost, answer.HasCost = s.cost, s.hasCost && !answer.More // more may be added
		if s.hasCost {
			answer.Header = nil
		}
		s.mu.Unlock()
	}
	p.call.Charge(answer, engine.Now())
}

// answerOf stands for the answer of a call that has none in HTTP.
func answerOf(outcome Outcome) engine.Answer {
	switch outcome {
	case Success:
		return engine.Answer{Status: http.StatusOK}
	case Failure:
		return engine.Answer{Status: http.StatusInternalServerError}
	default:
		return engine.Answer{Abandoned: true}
	}
}
