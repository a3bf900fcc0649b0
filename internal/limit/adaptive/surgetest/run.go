package surgetest

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive"
)

// This file plays a World. A large one has a hundred million calls, so calls and their tickets are used again.

// bypassSpeed is how many times as fast as the others a call is that needs no worker.
const bypassSpeed = 20

type call struct {
	ticket   Ticket
	wake     func()
	instance int
	use      int // tells its events from those of its earlier uses
	visit
}

// visit is what a call has anew on each use.
type visit struct {
	tally          *tally
	user           uint64
	isBuyer, waits bool
	loops, noRule  bool
	holdsPlace     bool
	arrived, began int64
	deadline       int64 // of its wait
	work           float64
}

type event struct {
	at   int64
	call *call // nil for a script that calls again
	use  int
}

// events is a heap, earliest first. With container/heap, boxing took most of a simulation's time.
type events []event

func (h *events) push(e event) {
	all := append(*h, e)
	i := len(all) - 1
	for ; i > 0 && all[(i-1)/2].at > e.at; i = (i - 1) / 2 {
		all[i] = all[(i-1)/2]
	}
	all[i] = e
	*h = all
}

func (h *events) pop() event {
	all := *h
	first, last := all[0], all[len(all)-1]
	*h = all[:len(all)-1]
	i := 0
	for child := 1; child < len(*h); child = 2*i + 1 {
		if child+1 < len(*h) && all[child+1].at < all[child].at {
			child++
		}
		if last.at <= all[child].at {
			break
		}
		all[i] = all[child]
		i = child
	}
	all[i] = last
	return first
}

func (h events) next() int64 {
	if len(h) == 0 {
		return math.MaxInt64
	}
	return h[0].at
}

type run struct {
	World
	newTicket   func(instance int) Ticket
	random      *rand.Rand
	clockErrors []int64
	now         int64

	stage            Stage
	isOver           bool
	countsFrom       int64
	tally, uncounted *tally

	endings, timers events
	woken           []*call
	idle            int
	backlog         []*call
	spare           [][]*call // by instance
}

// Run plays the stages. newTicket makes a call for the instance with that number.
func (w World) Run(newTicket func(instance int) Ticket) []Result {
	r := &run{
		World: w, newTicket: newTicket, random: rand.New(rand.NewPCG(w.Seed, 1)),
		uncounted: new(tally), idle: w.Workers, spare: make([][]*call, w.Instances),
	}
	r.now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano() + r.random.Int64N(int64(time.Hour))
	for range w.Instances {
		r.clockErrors = append(r.clockErrors, int64((2*r.random.Float64()-1)*float64(w.ClockError)))
	}
	tallies := make([]tally, len(w.Stages))
	lastBuyer := uint64(Scripts)
	for i, stage := range w.Stages {
		r.stage, r.tally = stage, &tallies[i]
		r.countsFrom = r.now + int64(stage.Skip)
		end := r.now + int64(stage.Length)
		demand := stage.Buyers + stage.Scripts
		gap := float64(w.Latency) / float64(w.Workers) / demand * (1 - w.Bypass)
		r.work()
		for range stage.Loopers {
			r.loop()
		}
		for r.playUntil(r.now+int64(r.random.ExpFloat64()*gap), end) {
			c := r.newCall()
			c.isBuyer = r.random.Float64()*demand < stage.Buyers
			if c.isBuyer {
				lastBuyer++
				c.user = lastBuyer
			}
			r.arrive(c)
		}
	}
	r.isOver = true
	r.playUntil(math.MaxInt64-1, math.MaxInt64-1)
	results := make([]Result, len(w.Stages))
	for i := range results {
		results[i] = w.result(w.Stages[i], &tallies[i])
	}
	return results
}

func (r *run) newCall() *call {
	instance := r.random.IntN(r.Instances)
	spare := r.spare[instance]
	if len(spare) == 0 {
		made := &call{ticket: r.newTicket(instance), instance: instance}
		made.wake = func() { r.woken = append(r.woken, made) }
		spare = append(spare, made)
	}
	c := spare[len(spare)-1]
	r.spare[instance] = spare[:len(spare)-1]
	c.visit = visit{tally: r.tally, arrived: r.now, user: r.random.Uint64N(Scripts), noRule: r.stage.NoRule}
	if r.now < r.countsFrom {
		c.tally = r.uncounted
	}
	return c
}

// clock is the time at the call's instance.
func (r *run) clock(c *call) int64 { return r.now + r.clockErrors[c.instance] }

// playUntil moves the clock to the next arrival, and reports whether that is before the stage's end.
func (r *run) playUntil(arrival, end int64) bool {
	until := min(arrival, end)
	for {
		for i := 0; i < len(r.woken); i++ { //nolint:intrange // one that settles can wake more
			r.settle(r.woken[i])
		}
		r.woken = r.woken[:0]
		r.now = min(r.endings.next(), r.timers.next(), until)
		switch r.now {
		case r.endings.next():
			r.finish(r.endings.pop().call)
		case r.timers.next():
			r.ring(r.timers.pop())
		default:
			return arrival < end
		}
	}
}

func (r *run) ring(e event) {
	switch {
	case e.call == nil:
		r.loop()
	case e.call.use != e.use:
	case e.call.holdsPlace && r.Timeout > 0 && r.now >= e.call.began+int64(r.Timeout):
		r.leave(e.call, false)
		e.call.tally = r.uncounted
	case e.at == e.call.deadline:
		r.settle(e.call)
	}
}

func (r *run) settle(c *call) {
	if c.waits {
		c.waits = false
		standing, deadline := c.ticket.Settle(r.clock(c))
		r.waitOrFollow(c, standing, deadline)
	}
}

func (r *run) loop() {
	if !r.isOver {
		c := r.newCall()
		c.loops = true
		r.arrive(c)
	}
}

func (r *run) answer(c *call) {
	if c.loops {
		r.timers.push(event{at: r.now + int64(r.Latency)})
	}
	c.use++
	r.spare[c.instance] = append(r.spare[c.instance], c)
}

func (r *run) arrive(c *call) {
	c.tally.calls++
	if c.isBuyer {
		c.tally.buyers++
	}
	if c.noRule {
		r.follow(c, adaptive.Admitted)
		return
	}
	standing, deadline := c.ticket.Enter(c.user, c.wake, r.clock(c))
	r.waitOrFollow(c, standing, deadline)
}

func (r *run) waitOrFollow(c *call, standing adaptive.Standing, deadline int64) {
	if standing != adaptive.Waiting {
		r.follow(c, standing)
		return
	}
	c.waits = true
	c.deadline = deadline - r.clockErrors[c.instance]
	r.timers.push(event{at: c.deadline, call: c, use: c.use})
}

func (r *run) follow(c *call, standing adaptive.Standing) {
	if standing != adaptive.Admitted {
		c.tally.refused++
	}
	if standing == adaptive.Refused {
		r.answer(c)
		return
	}
	c.began = r.now
	c.holdsPlace = !c.noRule
	if r.stage.IsDown {
		r.leave(c, false)
		r.answer(c)
		return
	}
	if r.Timeout > 0 {
		r.timers.push(event{at: r.now + int64(r.Timeout), call: c, use: c.use})
	}
	if r.Bypass > 0 && r.random.Float64() < r.Bypass {
		r.endings.push(event{at: r.now + int64(r.Latency)/bypassSpeed, call: c})
		return
	}
	r.backlog = append(r.backlog, c)
	r.work()
}

func (r *run) work() {
	for r.idle > 0 && len(r.backlog) > 0 && !r.stage.Hangs {
		if r.Unordered {
			i := r.random.IntN(len(r.backlog))
			r.backlog[0], r.backlog[i] = r.backlog[i], r.backlog[0]
		}
		c := r.backlog[0]
		r.backlog = r.backlog[1:]
		r.idle--
		c.work = r.Shape(r.random) * r.stage.Slowness * float64(r.Latency)
		r.endings.push(event{at: r.now + int64(c.work), call: c})
	}
}

func (r *run) finish(c *call) {
	if c.work > 0 {
		r.idle++
		r.work()
	}
	r.leave(c, true)
	if took := r.now - c.arrived; took <= int64(r.Patience) {
		c.tally.serve(c, took)
	}
	r.answer(c)
}

func (r *run) leave(c *call, succeeded bool) {
	if c.holdsPlace {
		c.holdsPlace = false
		c.ticket.Leave(r.now-c.began, succeeded, r.clock(c))
	}
}

func (t *tally) serve(c *call, took int64) {
	t.work += c.work
	t.latencies = append(t.latencies, float64(took))
	if c.isBuyer {
		t.buyersServed++
	}
}
