package tuning

import (
	"cmp"
	"math"
	"time"

	"github.com/sluice-gateway/sluice/internal/calendar"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// A meter is a limit's algorithm for requests that are known only by their number
// in a stretch of seconds. It takes them as evenly spread, which refuses the fewest.
type meter struct {
	algorithm rules.Algorithm
	rate      float64 // requests a second
	capacity  float64 // of a bucket, a window, or calls at once
	window    int64   // in whole seconds
	calendar  *calendar.Calendar
	// feelsBursts means that it cannot take a second's allowance at once.
	feelsBursts bool

	used     float64
	last     int64       // the end of the last stretch
	admitted []admission // within the window
}

type admission struct {
	at int64
	n  float64
}

// newMeter takes a limit with its defaults, of which there are that many counts.
func newMeter(l rules.Limit, threshold, counts float64) *meter {
	scale, window := counts/float64(l.Cost), l.Window.Length().Seconds()
	m := &meter{algorithm: l.Algorithm, calendar: l.Calendar(), rate: threshold * scale / window}
	switch {
	case threshold == 0:
	case l.Algorithm == rules.TokenBucket:
		m.capacity = max(cmp.Or(l.Burst, threshold), 1) * scale
	case l.Algorithm == rules.LeakyBucket:
		m.capacity = m.rate*time.Duration(*l.MaxWait).Seconds() + counts
	case l.Algorithm == rules.Concurrency:
		m.capacity = threshold * scale
	default:
		if threshold < 1 { // the window stretches until it holds one
			threshold, window = 1, window/threshold
		}
		m.rate = math.Floor(threshold/float64(l.Cost)) * counts / window
		m.window = int64(min(max(math.Round(window), 1), math.MaxInt32))
		m.capacity, m.feelsBursts = m.rate*float64(m.window), window < 1
		return m
	}
	m.feelsBursts = m.capacity < m.rate
	return m
}

// refuse returns how many it refuses of demand, which came in span seconds from at.
// Only a concurrency limit needs latency, in seconds.
func (m *meter) refuse(at, span int64, demand, latency float64) float64 {
	var room float64
	switch {
	case m.capacity == 0:
	case m.algorithm == rules.Concurrency:
		room = m.capacity * float64(span) / latency // Little's law
	case m.window == 0:
		m.used = max(m.used-m.rate*float64(max(at-m.last, 0)), 0)
		room = m.capacity - m.used + m.rate*float64(span)
		if m.used < m.capacity && demand > 0 { // the first request finds a permit; only the gaps after it refill
			room -= min(m.rate*float64(span)/demand, m.capacity-m.used)
		}
		m.used, m.last = max(m.used+min(demand, room)-m.rate*float64(span), 0), at+span
	case span >= m.window:
		room, m.used, m.admitted = m.rate*float64(span), 0, nil
	default:
		since := at - m.window + 1
		if m.algorithm == rules.FixedWindow {
			since = m.windowStart(at)
		}
		for len(m.admitted) > 0 && m.admitted[0].at < since {
			m.used, m.admitted = m.used-m.admitted[0].n, m.admitted[1:]
		}
		room = max(m.capacity-m.used, 0)
		m.used, m.admitted = m.used+min(demand, room), append(m.admitted, admission{at, min(demand, room)})
	}
	return max(demand-room, 0)
}

// windowStart is the second at which the fixed window that holds at began.
func (m *meter) windowStart(at int64) int64 {
	if m.calendar == nil {
		return at - at%m.window
	}
	start, _ := m.calendar.Bounds(at * int64(time.Second))
	return start / int64(time.Second)
}

// hidesBursts reports whether demand, known only as the sum of span seconds, is more than it could have taken at once.
func (m *meter) hidesBursts(span int64, demand float64) bool { return span > 1 && demand > m.capacity }
