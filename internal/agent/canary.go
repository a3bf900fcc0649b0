package agent

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// side says how the instance stands to canaries, given the release in force, if any.
func (a *Agent) side(live *release) wire.Side {
	// A token server decides for Java clients, which keep the stable rules.
	side := wire.Side{TakesCanary: a.cfg.RuleFile == "" && a.cfg.Kind != TokenServer}
	if len(a.cfg.Labels) > 0 {
		side.Labels = a.cfg.Labels
	}
	if live != nil {
		side.Canary, side.CanaryError = live.canary, live.canaryError
	}
	return side
}

// canaryDue returns the plan whose canary r has for this instance at a time, or 0.
func (a *Agent) canaryDue(r *release, now time.Time) int64 {
	return r.signed.CanaryFor(a.hello.ID, a.side(nil), now)
}

// putSide enforces r's canary if the instance is chosen for it, and else stable. A canary
// that cannot be enforced must not keep an urgent edit from the instance, so stable stands in.
func (a *Agent) putSide(r *release, stable wire.Release) error {
	r.canary, r.canaryError = 0, ""
	if r.chosenFor != 0 {
		tried, err := r.signed.Canary.Over(stable, r.ended)
		if err == nil {
			err = a.put(tried, r.chosenFor)
		}
		if err == nil {
			r.rules, r.canary = tried.Rules, r.chosenFor
			return nil
		}
		r.canaryError = err.Error()
		a.log.Warn("cannot enforce the canary, so the stable rules hold", "plan", r.chosenFor, "error", err)
	}
	r.rules = stable.Rules
	return a.put(stable, 0)
}
