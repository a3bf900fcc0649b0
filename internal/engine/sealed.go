package engine

import (
	"net/http"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Seal refuses each further call that would spend from a count, so that the next Save has all that was spent.
// It is for a server whose successor takes the counts, and does not stop calls with NoHeaders.
func (e *Engine) Seal() { e.sealed.Store(true) }

// refuseSealed needs the claims locked. Save takes those locks too, so a call is either refused here or saved.
func (c *Call) refuseSealed() {
	for i := range c.claims {
		cl := &c.claims[i]
		if cl.inFlight || cl.shadow || !cl.charges() {
			continue
		}
		const message = "This instance has been replaced. Try again."
		c.refuser = &cl.rule
		c.verdict = Verdict{
			Refusal:    newRefusal(cl.name, rules.KindLimit, http.StatusServiceUnavailable, message, rules.Answer{}),
			RetryAfter: time.Second,
		}
		return
	}
}
