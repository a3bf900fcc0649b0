package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// The clock is looked at, and no timer is set: a timer misses a clock that is put right, and a host that slept.
const endTick = 200 * time.Millisecond

// consoleTime is the time by the clock of the last console that this run has met. Consoles
// set the ends, and an instance whose own clock is ahead must not end a change early.
func (a *Agent) consoleTime() time.Time { return time.Now().Add(a.state().clockOffset) }

// learnClock takes a console's time, in Unix ms, or 0 if it gave none.
func (a *Agent) learnClock(millis int64) {
	if millis != 0 {
		a.update(func(s *state) { s.clockOffset = time.Until(time.UnixMilli(millis)) })
	}
}

// keepEnding ends temporary changes on time, whether or not a console runs.
func (a *Agent) keepEnding(ctx context.Context) {
	for sleep(ctx, endTick) {
		a.followEnds()
	}
}

func (a *Agent) followEnds() {
	a.applying.Lock()
	defer a.applying.Unlock()
	live := a.state().live
	if live == nil {
		return
	}
	now := a.consoleTime()
	if live.signed.Due(now) == live.ended && a.canaryDue(live, now) == live.chosenFor {
		return
	}
	next := *live
	if err := a.enforceDue(&next); err != nil {
		a.setProblem(live.source, err)
		return
	}
	a.update(func(s *state) { s.live = &next })
	a.log.Info("followed the ends of temporary changes", "version", next.version, "ended", next.ended)
}

// enforceDue puts r in force, less the temporary changes that are over.
func (a *Agent) enforceDue(r *release) error {
	now := a.consoleTime()
	r.ended, r.chosenFor = r.signed.Due(now), a.canaryDue(r, now)
	due, err := r.signed.After(r.ended)
	if err == nil {
		err = a.putSide(r, due)
	}
	if err != nil {
		return fmt.Errorf("release %d: %w", r.version, err)
	}
	return nil
}

func (a *Agent) put(r wire.Release, canary int64) error {
	a.cfg.Engine.SetSource(engine.Source{Seq: r.Seq, Canary: canary})
	a.cfg.Engine.SetIdentities(r.Identities)
	return a.cfg.Enforce(r.Rules)
}
