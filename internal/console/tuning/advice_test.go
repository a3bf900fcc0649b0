package tuning

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A service is workers behind one queue, simulated.
type service struct {
	workers  int
	takes    float64 // seconds, on average
	patience float64 // a call that would queue for longer fails at once
}

func (s service) capacity() float64 { return float64(s.workers) / s.takes }

// under records the service under random arrivals, at a load that is a share of its capacity.
func (s service) under(seed uint64, seconds int, load func(second float64) float64) History {
	random := rand.New(rand.NewPCG(seed, 0))
	counts, free := make([]wire.Counts, seconds), make([]float64, s.workers)
	for at := 0.0; at < float64(seconds); at += random.ExpFloat64() / (load(at) * s.capacity()) {
		counts[int(at)].Pass++
		next := slices.Index(free, slices.Min(free))
		ends, failed := at+0.001, free[next]-at > s.patience
		if !failed {
			free[next] = max(free[next], at) + s.takes*(0.5+random.Float64())
			ends = free[next]
		}
		if int(ends) < seconds {
			call := wire.Counts{Latency: make([]int64, wire.LatencyBucket(int64((ends-at)*1e6))+1)}
			if call.Latency[len(call.Latency)-1] = 1; failed {
				call.Errors = 1
			}
			counts[int(ends)].Add(call)
		}
	}
	var points []record.Point
	for i, c := range counts {
		points = append(points, record.Point{
			Time: time.Unix(epoch+int64(i), 0), Pass: c.Pass, Errors: c.Errors, Finished: c.Finished(), P50: c.Quantile(0.5) / 1000, P99: c.Quantile(0.99) / 1000,
		})
	}
	return recorded(points)
}

func recorded(points []record.Point) History {
	return History{Period: record.Period{Step: 1}, Instances: 1, Sample: func(record.Series) ([]record.Point, bool, error) { return points, false, nil }}
}

func advise(t *testing.T, h History, limits ...string) record.Advice {
	t.Helper()
	a, err := Advise("shop", shop(t, limits...), h)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func ramp(second float64) float64 { return 0.1 + second/100 }

func TestAdviceFindsAKnownCapacity(t *testing.T) {
	for name, s := range map[string]service{
		"a long queue":  {workers: 8, takes: 0.04, patience: 30},
		"a short queue": {workers: 20, takes: 0.04, patience: 0.3},
		"no queue":      {workers: 50, takes: 0.1},
		"a quick one":   {workers: 2, takes: 0.002, patience: 1},
		"a slow one":    {workers: 32, takes: 0.5, patience: 5},
	} {
		for shape, load := range map[string]func(float64) float64{
			"a ramp": ramp,
			"steps":  func(second float64) float64 { return 0.25 * (1 + math.Floor(second/25)) },
			"waves":  func(second float64) float64 { return 0.75 - 0.55*math.Cos(second/10) },
			"a rush": func(second float64) float64 { return map[bool]float64{false: 0.3, true: 2}[second > 60 && second < 75] },
		} {
			for seed := range uint64(3) {
				a := advise(t, s.under(seed, 150, load))
				if math.Abs(a.Bend/s.capacity()-1) > 0.2 || math.Abs(a.Proposal.PerSecond/a.Bend-0.8) > 0.01 {
					t.Errorf("%s under %s, seed %d: capacity is %v; got %v", name, shape, seed, s.capacity(), a.Notes)
				}
			}
		}
	}
}

func TestAdviceSaysWhenThereIsNoBend(t *testing.T) {
	s := service{workers: 8, takes: 0.04, patience: 30}
	calm := func(second float64) float64 { return 0.4 - 0.3*math.Cos(second/10) }
	outage, _, _ := s.under(1, 600, calm).Sample(record.Series{})
	for i := range outage[100:220] {
		p := &outage[100+i]
		p.P50, p.Errors = 900, p.Finished/2
	}
	for name, c := range map[string]struct {
		history History
		want    string
	}{
		"well below capacity":   {s.under(1, 600, calm), "No bend"},
		"an outage at any load": {recorded(outage), "No bend"},
		"a few seconds":         {s.under(1, 10, ramp), "Too little traffic"},
		"no traffic":            {recorded(nil), "Too little traffic"},
	} {
		if a := advise(t, c.history); a.Proposal != nil || a.Bend != 0 || !strings.HasPrefix(a.Notes[0].Message, c.want) {
			t.Errorf("%s: got %v", name, a.Notes)
		}
	}
}

func TestAProposalIsInItsLimitsOwnTerms(t *testing.T) {
	for limit, want := range map[string]record.Proposal{
		"threshold: 900":                 {Rule: "l", Threshold: 100, Instances: 4},
		"threshold: 900, scope: cluster": {Rule: "l", Threshold: 400, Instances: 1},
		"threshold: 900, window: 5s":     {Rule: "l", Threshold: 500, Instances: 4},
		"threshold: 900, cost: 2":        {Rule: "l", Threshold: 200, Instances: 4},
		"threshold: 900, window: 1h":     {Threshold: 100, Instances: 4},
		"threshold: 900, key: [ip]":      {Threshold: 100, Instances: 4},
	} {
		want.PerSecond = 400
		if got := propose("shop", shop(t, "l: "+limit), 4, 400); *got != want {
			t.Errorf("%s: got %+v, want %+v", limit, *got, want)
		}
	}
}
