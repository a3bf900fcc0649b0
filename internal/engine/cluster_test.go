package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

// stubLedger counts permits and never frees one. internal/agent/ledger tests the real ledger.
type stubLedger struct {
	mu      sync.Mutex
	used    map[string]float64 // by rule and key
	asks    int
	delay   time.Duration
	failure error
}

func (s *stubLedger) set(delay time.Duration, failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delay, s.failure = delay, failure
}

func (s *stubLedger) travel(ctx context.Context) error {
	s.mu.Lock()
	delay, failure := s.delay, s.failure
	s.mu.Unlock()
	select {
	case <-time.After(delay):
		return failure
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *stubLedger) Beat(ctx context.Context) (peers int, born int64, err error) {
	return 3, 1, s.travel(ctx)
}

func (*stubLedger) ErrandsAtOnce() int { return 8 }

func (s *stubLedger) Deliver(ctx context.Context, errands []*Errand) {
	err := s.travel(ctx)
	for _, errand := range errands {
		errand.Err = err
		if err == nil {
			errand.Grant = s.grant(errand.Rule, errand.Key, &errand.Ask)
		}
	}
}

func (s *stubLedger) grant(rule, key string, ask *limit.Ask) *limit.Grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asks++
	name := rule + "/" + key
	for _, spent := range ask.Missed {
		s.used[name] += spent.Permits
	}
	permits := max(min(ask.Need, ask.Capacity-s.used[name]), 0)
	s.used[name] += permits
	grant := &limit.Grant{Born: 1, At: Now(), Runs: []limit.Run{{Permits: permits}}, Left: max(ask.Capacity-s.used[name], 0)}
	if grant.Left == 0 {
		grant.Retry, grant.Again = ask.Span, ask.Span
	}
	return grant
}

// linked is one of three instances, on a simulated clock.
type linked struct {
	*Engine
	*stubLedger
	t        *testing.T
	patience time.Duration
}

func withLedger(t *testing.T, fields string, body func(*linked)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		l := &linked{Engine: New(), stubLedger: &stubLedger{used: map[string]float64{}}, t: t}
		defer l.UseLedger(l.stubLedger)()
		if err := l.Apply(parse(t, oneLimit("scope: cluster, "+fields))); err != nil {
			t.Fatal(err)
		}
		body(l)
		time.Sleep(time.Second) // for calls under way
	})
}

// want offers requests one after another, and checks how many pass and how long they take in all.
func (l *linked) want(offered, passes int, took time.Duration, args ...string) {
	l.t.Helper()
	began, passed, entry := time.Now(), 0, withArgs(args...)
	for range offered {
		if l.Enter(&Call{Patience: l.patience}, &entry, Now()).Refusal == nil {
			passed++
		}
	}
	if passed != passes || time.Since(began) != took {
		l.t.Errorf("%d passed in %v, want %d in %v", passed, time.Since(began), passes, took)
	}
}

func (l *linked) wantUsed(want float64) {
	l.t.Helper()
	time.Sleep(2 * time.Second)
	l.stubLedger.mu.Lock()
	defer l.stubLedger.mu.Unlock()
	if got := l.used["l/"]; got != want {
		l.t.Errorf("the ledger has %v, want %v", got, want)
	}
}

var errDown = errors.New("connection refused")

func TestTheLedgerDecidesAndARefusalIsRemembered(t *testing.T) {
	withLedger(t, "threshold: 5, window: 1h, key: ['arg:0']", func(l *linked) {
		l.want(6, 5, 0, "secret")
		synctest.Wait()
		before := l.asks
		l.want(50, 0, 0, "secret")
		synctest.Wait()
		if names := fmt.Sprint(l.used); l.asks != before || strings.Contains(names, "secret") {
			t.Errorf("%d more asks, for %s", l.asks-before, names)
		}
	})
}

func TestAShortWindowWaitsFortyMillisecondsAndIsChargedLater(t *testing.T) {
	withLedger(t, "threshold: 30", func(l *linked) {
		l.set(100*time.Millisecond, nil)
		l.want(1, 1, longestWait)
		if len(l.States(Now())) != 1 {
			t.Error("it is not degraded")
		}
		l.wantUsed(1)
	})
}

func TestALongWindowWaitsOutAStall(t *testing.T) {
	const stall = 249 * time.Millisecond
	for _, outage := range []string{"share", "open", "closed"} {
		withLedger(t, "threshold: 2, window: 24h, outage: "+outage, func(l *linked) {
			l.used["l/"] = 1 // by another instance
			l.set(stall, nil)
			l.want(3, 1, stall)
		})
	}
	withLedger(t, "threshold: 1, window: 24h, mode: shadow", func(l *linked) {
		l.set(stall, nil)
		l.want(1, 1, longestWait)
	})
}

func TestACallerWhoCannotWaitPassesALongWindowOnlyIfPlentyIsLeft(t *testing.T) {
	const patience = 10 * time.Millisecond
	for threshold, passes := range map[int]int{5: 0, 5000: 1} {
		withLedger(t, fmt.Sprint("window: 24h, threshold: ", threshold), func(l *linked) {
			l.patience = patience
			l.want(1, 1, 0)
			time.Sleep(time.Millisecond)
			l.set(100*time.Millisecond, nil)
			l.want(1, passes, patience)
		})
	}
}

func TestWhatPassesInAnOutageIsReportedUnasked(t *testing.T) {
	for name, failure := range map[string]error{"all": errDown, "part": fmt.Errorf("%w: %w", ErrPartlyAway, errDown)} {
		t.Run(name, func(t *testing.T) {
			withLedger(t, "threshold: 12, window: 1h", func(l *linked) {
				l.set(0, failure)
				l.want(20, 4, 0)
				if len(l.States(Now())) != 1 {
					t.Error("it is not degraded")
				}
				time.Sleep(time.Minute)
				l.set(0, nil)
				l.wantUsed(4)
				time.Sleep(longestProbation)
				l.want(20, 8, 0)
			})
		})
	}
}

func TestWithNoConsoleAnOutageDoesNotPassACouponOnEachInstance(t *testing.T) {
	for fields, passes := range map[string]int{"window: 24h": 0, "window: 24h, countWhen: {status: [401]}": 1, "window: 1m": 1} {
		withLedger(t, "threshold: 1, "+fields, func(l *linked) {
			l.set(0, errDown)
			l.want(5, passes, 0)
		})
	}
	for failure, passes := range map[error]int{ErrPartlyAway: 0, ErrFull: 1} {
		withLedger(t, "threshold: 1, window: 24h", func(l *linked) {
			l.set(0, failure)
			l.want(5, passes, 0)
		})
	}
}

func TestARestartWhileTheLedgerIsAwayKeepsToItsShare(t *testing.T) {
	const fields = "threshold: 198"
	var saved bytes.Buffer
	withLedger(t, fields, func(l *linked) {
		if err := l.Save(&saved, 0, time.Now(), Now()); err != nil {
			t.Fatal(err)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		l := &linked{Engine: New(), t: t}
		defer l.UseLedger(&stubLedger{failure: errDown})()
		if err := errors.Join(l.Restore(&saved, time.Now(), Now()), l.Apply(parse(t, oneLimit("scope: cluster, "+fields)))); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		l.want(200, 66, 0)
	})
}

func TestWhatPassesInAnOutageIsReportedAfterARestart(t *testing.T) {
	for _, algorithm := range counting {
		fields := "threshold: 12, window: 24h, key: ['arg:0'], algorithm: " + algorithm
		var saved bytes.Buffer
		withLedger(t, fields, func(l *linked) {
			l.set(0, errDown)
			l.want(20, 4, 0, "ann")
			if err := l.Save(&saved, 0, time.Now(), Now()); err != nil {
				t.Fatal(err)
			}
		})
		synctest.Test(t, func(t *testing.T) {
			l := &linked{Engine: New(), stubLedger: &stubLedger{used: map[string]float64{}}, t: t}
			defer l.UseLedger(l.stubLedger)()
			err := errors.Join(l.Restore(&saved, time.Now(), Now()), l.Apply(parse(t, oneLimit("scope: cluster, "+fields))))
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
			l.want(20, 8, 0, "ann")
			time.Sleep(time.Second) // for calls under way
		})
	}
}

func TestLeasesAreBounded(t *testing.T) {
	withLedger(t, "threshold: 3, window: 1h, key: ['arg:0']", func(l *linked) {
		l.set(0, errDown)
		for i := range 80_000 {
			l.want(1, 1, 0, fmt.Sprint(i))
		}
		leases := func() (n int) {
			r := l.current.Load().limits[0]
			r.table.Each(Now(), func(i int, _ *limit.Shard) { n += len(r.cluster.byShard[i]) })
			return n
		}
		if n := leases(); n > limit.Shards*maxLeases {
			t.Errorf("%d leases", n)
		}
		l.Drain(Now() + int64(2*time.Hour))
		if n := leases(); n != 0 {
			t.Errorf("%d leases outlive their window", n)
		}
	})
}
