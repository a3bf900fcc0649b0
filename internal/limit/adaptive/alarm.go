package adaptive

// This file checks what brought a limit about, until a dip can tell. A limit must come at the first signs of a surge, as each
// moment adds to the backlog. But chance gives those signs too, so at first calls only wait. A surge goes on, and chance does not.

const (
	// upheldErrors is less than chanceErrors, or a mild overload would be found and lost by turns.
	upheldErrors = 1.5
	// floodCalls is more than chance leaves unanswered, in hours at 70% load with even latencies.
	floodCalls = 2 * burstCalls
	// A backlog is passing when it has fallen to this part with no call refused.
	passingPart = 0.7
)

// alarm is open from when a backlog brings a limit about until the first dip.
type alarm struct {
	isOpen       bool
	restsOnCount bool    // more calls came than usual
	mayFlood     bool    // that, or far more than were answered
	latency      float64 // when it engaged
	arrivals     float64 // since it engaged
	// Where it rests on every call being held up, a call that began before heldUntil cannot take less than heldFor.
	heldFor   float64
	heldUntil int64
	isRefuted bool
}

func (a *alarm) note(call ending) {
	if call.telling && call.began < a.heldUntil && call.latency < a.heldFor {
		a.isRefuted = true
	}
}

func (e *estimate) reviewAlarm(now int64, waiting int) {
	a := &e.alarm
	if !e.engaged || e.dip.began > e.engagedAt {
		a.isOpen = false
		return
	}
	unanswered := float64(e.inFlight + waiting)
	if a.mayFlood && unanswered > floodCalls*e.leeway() {
		a.mayFlood = false
		e.floodedUntil = now + e.period()
	}
	drained := e.backlog - float64(e.inFlight)
	spell := e.watch.spell
	spell.add(flow{arrivals: a.arrivals, endings: a.arrivals + drained, length: float64(now - e.engagedAt)})
	switch {
	case a.restsOnCount && !spell.isBusierThan(e.watch.usual, upheldErrors):
		// A burst fell together with a slower deploy. The rise is excused after all, but no further one.
		spell.excused = max(spell.excused, a.latency)
		spell.slowRounds = max(spell.slowRounds, settlingRounds)
		e.takeBack(spell, now)
	case a.isRefuted, e.isGuess && e.refusedAt < e.engagedAt && unanswered < passingPart*e.backlog:
		// A limit from a guess would go on to refuse calls that there is room for.
		e.isGuess = false
		e.takeBack(spell, now)
	}
}

// takeBack ends the limit, and goes on watching from that spell.
func (e *estimate) takeBack(s spell, now int64) {
	e.watch.spell = s
	e.engaged = false
	e.settledAt = 0
	e.floodedUntil = 0
	e.round = round{began: now}
}
