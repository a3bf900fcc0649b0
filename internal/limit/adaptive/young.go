package adaptive

// This file watches for an instance that has yet to see the service cope, and so knows neither its latency nor its usual load.
// Its first moments look like a surge at any load: calls come faster than they end, and each answer has taken longer than the
// last. The difference is that without a queue, a later call fares just as the first ones did (opening.go).

const (
	// An instance is young until it has seen the service cope for this many latencies, and calls.
	youngLatencies = 10
	youngCalls     = 40
	// Calls that have yet to end make its youth at most this many times as long. They may be long polls.
	longestStay = 5
	// A young instance is slower to engage, and cannot yet tell all scripts from buyers, so its backlog takes this much longer to drain.
	youngDrain = 2
	// A service falls behind from this many calls to each answer. It is less than piledUp, as others that limit leave it room.
	behind = 1.1
	// From these standard errors, the lead of the first calls bears out other signs of a queue, or shows one by itself.
	likelyLead = 2
	sureLead   = 4
	// The first calls may be long polls, which never lead. So a backlog that has lasted this many rounds needs no bearing out.
	lastingRounds = 6
)

func (e *estimate) isYoung() bool {
	return e.watch.learnt < youngCalls || e.watch.usual.length < youngLatencies*max(e.unloaded, e.watch.stay)
}

// watchYoung judges a round of a young instance.
func (e *estimate) watchYoung(last flow, now int64) {
	s := &e.watch.spell
	begun := float64(e.begun)
	rate := max(last.arrivals/last.length, begun/(e.watch.usual.length+s.length))
	lead := e.opening.lead(begun, rate)
	s.isSuspect = lead > likelyLead
	// The first calls to end are the quick ones. The calls that they overtook were at work, which gives a latency by Little's law.
	level := max(e.unloaded, s.overtaken*s.length/s.endings)

	// The first round has a backlog at any load, so the last must add to it.
	flooded := e.isFlooded(level) && (s.piling || last.fallsBehind())
	// Where the service takes calls in any order, or some need no worker, some are quick however long its queue.
	outrun := e.recent > slow*e.unloaded+leastQueueing && s.fallsBehind()
	isQueue := (flooded && (s.isSuspect || s.rounds > lastingRounds)) ||
		(outrun && (lead > sureLead || e.opening.isLeftBehind(begun, rate))) ||
		(e.isQueued(level) && lead > sureLead*e.leeway()) // chance too builds queues where latencies are uneven
	mayBeMild := e.isRaised() && lead > likelyLead*e.leeway() && s.rounds < raisedRounds

	switch {
	case isQueue && s.rounds > 1 && !last.catchesUp():
		// It keeps its low guess. All that start together then leave the service room, and see the same latency to correct it by.
		e.evidence = 0
		e.isGuess = true
		e.engageOnBacklog(youngDrain*drainTimes, now)
		if flooded && lead <= sureLead {
			// Workers that come free together take calls that have waited somewhat less.
			e.alarm.heldFor, e.alarm.heldUntil = e.quickest/usual, now+int64(e.recent)
		}
	case flooded, mayBeMild, outrun && !s.isBacklogged(), s.piling && !e.isSlow(): // it is too early to tell
	case s.isKeepingUp() && level > e.unloaded:
		e.unloaded = min(level, e.recent)
		e.learn(last, e.recent)
	default:
		e.learnOrExcuse(last)
	}
}

func (f *flow) fallsBehind() bool { return exceeds(f.arrivals, behind*f.endings) }
