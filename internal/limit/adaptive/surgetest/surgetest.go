// Package surgetest simulates buyers and scripts who call one service through several limiters, on a given clock.
// The service has a fixed number of workers, serves in order of arrival, and works on for callers who have left.
package surgetest

import (
	"container/heap"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive"
)

// Scripts is how many scripts there are. Their user IDs are below it, and each buyer has a new one.
const Scripts = 20

// Ticket is one call at one instance.
type Ticket interface {
	// Enter has wake called when a wait is decided before its deadline.
	Enter(user uint64, wake func(), now int64) (standing adaptive.Standing, deadline int64)
	Settle(now int64) adaptive.Standing
	Leave(latency, now int64)
}

// Shape draws a call's work, with a mean of 1.
type Shape func(*rand.Rand) float64

// Steady is within a fifth of the mean.
func Steady(r *rand.Rand) float64 { return 0.8 + 0.4*r.Float64() }

// LongTailed is log-normal, with a 99th percentile of ten medians.
func LongTailed(r *rand.Rand) float64 { return math.Exp(r.NormFloat64() - 0.5) }

// Mixed has one call in five take twenty times as long as the others.
func Mixed(r *rand.Rand) float64 {
	const quick = 1 / 4.8
	if r.IntN(5) == 0 {
		return 20 * quick * Steady(r)
	}
	return quick * Steady(r)
}

// Stage is a time of constant demand. Buyers and Scripts are in parts of the service's capacity at Slowness 1.
type Stage struct {
	Name            string
	Length, Skip    time.Duration // calls that arrive within Skip are not counted
	Buyers, Scripts float64
	Slowness        float64
	// Loopers is how many more scripts begin, each of which calls again one latency after its answer, to the end.
	Loopers int
}

// IsSurge reports whether any scripts call.
func (s Stage) IsSurge() bool { return s.Scripts > 0 || s.Loopers > 0 }

// World is a service, and what happens to it.
type World struct {
	Workers, Instances int
	Latency            time.Duration // the unloaded mean
	Shape              Shape
	Patience           time.Duration
	ClockError         time.Duration // each instance's clock is off by up to this
	Stages             []Stage
	Seed               uint64
}

// Result is what became of the calls of one stage.
type Result struct {
	Stage
	BuyersServed float64 // in time, of those who came
	Goodput      float64 // work for callers who were still there, of what the service could do
	Refused      float64
	P99          float64 // of served calls with their wait, in unloaded means
}

func (r Result) String() string {
	return fmt.Sprintf("%s: buyers %.1f%%, goodput %.1f%%, refused %.3f%%, p99 %.1f",
		r.Name, 100*r.BuyersServed, 100*r.Goodput, 100*r.Refused, r.P99)
}

type tally struct {
	calls, refused, buyers, buyersServed, work float64
	latencies                                  []float64
}

type call struct {
	ticket         Ticket
	clockError     int64
	tally          *tally
	user           uint64
	isBuyer, waits bool
	loops          bool
	arrived, began int64
	work           float64
}

type event struct {
	at    int64
	call  *call
	ends  bool // or else its wait does
	again bool // or else its script calls again
}

type events []event

func (h events) Len() int           { return len(h) }
func (h events) Less(i, j int) bool { return h[i].at < h[j].at }
func (h events) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *events) Push(e any)        { *h = append(*h, e.(event)) }

func (h *events) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

type run struct {
	World
	random   *rand.Rand
	now      int64
	slowness float64
	events   events
	idle     int
	backlog  []*call
	newCall  func() *call // nil once the last stage is over
}

// Run plays the stages. newTicket makes a call for the instance with that number.
func (w World) Run(newTicket func(instance int) Ticket) []Result {
	r := &run{World: w, random: rand.New(rand.NewPCG(w.Seed, 1)), idle: w.Workers}
	r.now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano() + r.random.Int64N(int64(time.Hour))
	clockErrors := make([]int64, w.Instances)
	for i := range clockErrors {
		clockErrors[i] = int64((2*r.random.Float64() - 1) * float64(w.ClockError))
	}
	tallies := make([]tally, len(w.Stages))
	var uncounted tally
	lastBuyer := uint64(Scripts)
	for i, stage := range w.Stages {
		r.slowness = stage.Slowness
		began := r.now
		demand := stage.Buyers + stage.Scripts
		gap := float64(w.Latency) / float64(w.Workers) / demand
		r.newCall = func() *call {
			instance := r.random.IntN(w.Instances)
			c := &call{ticket: newTicket(instance), clockError: clockErrors[instance], tally: &tallies[i], arrived: r.now}
			if r.now-began < int64(stage.Skip) {
				c.tally = &uncounted
			}
			c.user = r.random.Uint64N(Scripts)
			return c
		}
		for range stage.Loopers {
			r.loop()
		}
		for r.playUntil(r.now+int64(r.random.ExpFloat64()*gap), began+int64(stage.Length)) {
			c := r.newCall()
			c.isBuyer = r.random.Float64()*demand < stage.Buyers
			if c.isBuyer {
				lastBuyer++
				c.user = lastBuyer
			}
			r.arrive(c)
		}
	}
	r.newCall = nil
	r.playUntil(math.MaxInt64, math.MaxInt64)
	results := make([]Result, len(w.Stages))
	for i := range results {
		results[i] = w.result(w.Stages[i], &tallies[i])
	}
	return results
}

// playUntil moves the clock to the next arrival, and reports whether that is before the stage's end.
func (r *run) playUntil(arrival, end int64) bool {
	until := min(arrival, end)
	for len(r.events) > 0 && r.events[0].at <= until {
		e := heap.Pop(&r.events).(event)
		r.now = e.at
		switch c := e.call; {
		case e.again:
			r.loop()
		case e.ends:
			r.finish(c)
		case c.waits:
			c.waits = false
			r.follow(c, c.ticket.Settle(r.now+c.clockError))
		}
	}
	r.now = until
	return arrival < end
}

func (r *run) loop() {
	if r.newCall != nil {
		c := r.newCall()
		c.loops = true
		r.arrive(c)
	}
}

func (r *run) answer(c *call) {
	if c.loops {
		heap.Push(&r.events, event{at: r.now + int64(r.Latency), again: true})
	}
}

func (r *run) arrive(c *call) {
	c.tally.calls++
	if c.isBuyer {
		c.tally.buyers++
	}
	wake := func() { heap.Push(&r.events, event{at: r.now, call: c}) }
	standing, deadline := c.ticket.Enter(c.user, wake, r.now+c.clockError)
	if standing != adaptive.Waiting {
		r.follow(c, standing)
		return
	}
	c.waits = true
	heap.Push(&r.events, event{at: deadline - c.clockError, call: c})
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
	r.backlog = append(r.backlog, c)
	r.work()
}

func (r *run) work() {
	if r.idle == 0 || len(r.backlog) == 0 {
		return
	}
	c := r.backlog[0]
	r.backlog = r.backlog[1:]
	r.idle--
	c.work = r.Shape(r.random) * r.slowness * float64(r.Latency)
	heap.Push(&r.events, event{at: r.now + int64(c.work), call: c, ends: true})
}

func (r *run) finish(c *call) {
	r.idle++
	r.work()
	c.ticket.Leave(r.now-c.began, r.now+c.clockError)
	r.answer(c)
	took := r.now - c.arrived
	if took > int64(r.Patience) {
		return
	}
	c.tally.work += c.work
	c.tally.latencies = append(c.tally.latencies, float64(took))
	if c.isBuyer {
		c.tally.buyersServed++
	}
}

func (w World) result(stage Stage, t *tally) Result {
	result := Result{
		Stage:        stage,
		BuyersServed: t.buyersServed / t.buyers,
		Goodput:      t.work / (float64(w.Workers) * float64(stage.Length-stage.Skip)),
		Refused:      t.refused / t.calls,
	}
	if len(t.latencies) > 0 {
		slices.Sort(t.latencies)
		result.P99 = t.latencies[len(t.latencies)*99/100] / (float64(w.Latency) * stage.Slowness)
	}
	return result
}

// Sale is calm, a surge to four times the capacity, the service at half its speed, and its recovery. With 60 ms calls,
// callers wait 1 s, a stage lasts 20 s and its first 2 s are left out. With slower calls all that is longer in proportion.
func Sale(workers, instances int, latency time.Duration) World {
	const buyers, scripts = 0.6, 3.4
	second := max(time.Second, latency*1000/60)
	length := min(20*second, max(2000*latency, 5*time.Second))
	surge := func(name string, slowness float64) Stage {
		return Stage{Name: name, Length: length, Skip: 2 * second, Buyers: buyers, Scripts: scripts, Slowness: slowness}
	}
	return World{
		Workers: workers, Instances: instances, Latency: latency, Shape: Steady, Patience: second, ClockError: 2 * time.Millisecond,
		Stages: []Stage{
			{Name: "calm", Length: length / 4, Buyers: buyers, Slowness: 1},
			surge("surge", 1),
			surge("half as fast", 2),
			surge("recovered", 1),
		},
	}
}

// Shortfall says which of its promises a stage of a Sale broke, or gives "".
func (r Result) Shortfall() string {
	buyers := 0.95
	if r.Slowness > 1 {
		buyers = 0.7
	}
	switch {
	case !r.IsSurge() && r.Refused >= 0.001:
		return "refused 0.1% with room to spare"
	case !r.IsSurge():
		return ""
	case r.BuyersServed < buyers:
		return "too few buyers"
	case r.Goodput < 0.9:
		return "too little goodput"
	case r.P99 > 5:
		return "too slow"
	}
	return ""
}
