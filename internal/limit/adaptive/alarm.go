package adaptive

// This file takes back a limit that chance brought about. A burst of calls that falls together with a slower deploy
// looks like a surge for a moment. A surge goes on, so the calls are counted further, until a dip can tell.

// upheldErrors is less than chanceErrors, or a mild overload would be found and lost by turns.
const upheldErrors = 1.5

// alarm is open while the limit rests on nothing but the number of calls.
type alarm struct {
	isOpen   bool
	latency  float64 // when it engaged
	arrivals float64 // since it engaged
}

func (e *estimate) reviewAlarm(now int64) {
	if !e.engaged || e.dip.began > e.engagedAt {
		e.alarm.isOpen = false
		return
	}
	drained := e.backlog - float64(e.inFlight)
	spell := e.watch.spell
	spell.add(flow{arrivals: e.alarm.arrivals, endings: e.alarm.arrivals + drained, length: float64(now - e.engagedAt)})
	if spell.isBusierThan(e.watch.usual, upheldErrors) {
		return
	}
	// The rise is excused after all, but no further one.
	spell.excused = max(spell.excused, e.alarm.latency)
	spell.slowRounds = max(spell.slowRounds, settlingRounds)
	e.watch.spell = spell
	e.engaged = false
	e.settledAt = 0
	e.floodedUntil = 0
	e.round = round{began: now}
}
