package limit

import (
	"math"
	"slices"
	"testing"
	"time"
)

func unbounded() Bounds {
	inf := math.Inf(1)
	return Bounds{inf, inf, inf, inf, inf}
}

// host is a server that finishes capacity requests a second, one after another.
type host struct {
	*Shedder
	bounds   Bounds
	capacity float64
	queue    []hostCall
	now      int64
	load     float64
	// otherCPU is used by something that shedding does not relieve.
	otherCPU float64
}

type hostCall struct {
	admission   Admission
	began, ends int64
}

type hostSecond struct {
	admitted [priorities]float64
	total    float64
	latency  time.Duration
}

func newHost(bounds Bounds) *host {
	return &host{Shedder: NewShedder(), bounds: bounds, capacity: 1000, now: epoch}
}

// run offers perSecond requests, whose priorities take turns, and returns what each second admitted.
func (h *host) run(seconds, perSecond int, mix ...Priority) []hostSecond {
	report := make([]hostSecond, seconds)
	for s := range report {
		r := &report[s]
		for i := range perSecond {
			h.now += second / int64(perSecond)
			h.Lock(h.now)
			for ; len(h.queue) > 0 && h.queue[0].ends <= h.now; h.queue = h.queue[1:] {
				r.latency = time.Duration(h.queue[0].ends - h.queue[0].began)
				h.Observe(&h.bounds, h.queue[0].admission, int64(r.latency))
				h.Leave()
			}
			if p := mix[i%len(mix)]; h.Offer(&h.bounds, p) == 0 {
				admission := h.Admit(&h.bounds, p, 0)
				r.admitted[p]++
				r.total++
				start := h.now
				if len(h.queue) > 0 {
					start = h.queue[len(h.queue)-1].ends
				}
				h.queue = append(h.queue, hostCall{admission, h.now, start + int64(1e9/h.capacity)})
			}
			h.Unlock()
		}
		if s%5 == 0 { // as Linux does
			h.load += (4*r.total/h.capacity - h.load) * (1 - math.Exp(-5.0/60))
		}
		h.Sample(&h.bounds, min(h.otherCPU+r.total/h.capacity, 1), h.load)
	}
	return report
}

func TestShedderSettlesAtTwiceCapacity(t *testing.T) {
	for name, tc := range map[string]struct {
		set          func(*Bounds)
		settle       int
		least, most  float64
		worstLatency time.Duration
	}{
		"cpu":         {func(b *Bounds) { b.CPU = 0.8 }, 10, 760, 840, time.Hour},
		"load":        {func(b *Bounds) { b.Load = 3 }, 240, 550, 950, time.Hour},
		"qps":         {func(b *Bounds) { b.QPS = 900 }, 2, 840, 900, time.Hour},
		"concurrency": {func(b *Bounds) { b.Concurrency = 20 }, 2, 990, 1010, 21 * time.Millisecond},
		"latency":     {func(b *Bounds) { b.Latency = 50e6 }, 5, 950, 1050, 60 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			bounds := unbounded()
			tc.set(&bounds)
			h := newHost(bounds)
			for s, r := range h.run(tc.settle+60, 2000, Low, Normal, Normal, Low, High) {
				if r.total == 0 {
					t.Fatalf("second %d admitted nothing", s)
				}
				if s >= tc.settle && (r.total < tc.least || r.total > tc.most || r.latency > tc.worstLatency ||
					r.admitted[High] < 396 || r.admitted[Low] > 40) {
					t.Fatalf("second %d: %+v", s, r)
				}
			}
			if calm := h.run(30, 300, Low, Normal); calm[29].total != 300 || h.Shedding() {
				t.Errorf("once the overload is over: %+v", calm[29])
			}
		})
	}
}

func TestShedderKeepsAdmittingWhenSheddingDoesNotHelp(t *testing.T) {
	bounds := unbounded()
	bounds.CPU = 0.5
	h := newHost(bounds)
	h.otherCPU = 1
	if slices.ContainsFunc(h.run(60, 100, Low), func(r hostSecond) bool { return r.total == 0 }) {
		t.Error("a second admitted nothing")
	}
	h.otherCPU = 0
	if after := h.run(10, 100, Low); after[9].total != 100 {
		t.Errorf("ten seconds later: %+v", after[9])
	}
}

func TestQPSCountsAdmissionsNotCompletions(t *testing.T) {
	bounds := unbounded()
	bounds.QPS = 10
	h := newHost(bounds)
	h.capacity = 0.001
	if got := h.run(1, 100, Normal)[0].total; got != 10 {
		t.Errorf("%v admitted, want 10", got)
	}
}
