package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/harness"
)

// A fleet is engines that share a real Redis, on a clock that moves only when all
// of them are idle. So seconds of traffic take a moment, and a busy machine changes no result.
type fleet struct {
	t       *testing.T
	engines []*engine.Engine
	ledgers []*ledger
	outside chan func() // rueidis cannot run on the simulated clock
	done    chan struct{}
	began   int64

	calls      atomic.Int64
	latency    atomic.Int64
	down       atomic.Bool
	dead       sync.Map     // the ledgers of instances that no longer reach Redis
	redisAhead atomic.Int64 // of the instances' clocks

	mu         sync.Mutex
	admitted   []int64 // when each request went on
	refused    int
	longestAsk time.Duration
}

const roundTrip = 400 * time.Microsecond

func simulate(t *testing.T, redis *harness.Redis, instances int, limits string, body func(*fleet)) {
	t.Helper()
	f, app := &fleet{outside: make(chan func()), done: make(chan struct{})}, rand.Text()
	for range instances {
		l, err := newLedger(redis.URL, app)
		if err != nil {
			t.Fatal(err)
		}
		defer l.close()
		f.ledgers = append(f.ledgers, l)
	}
	defer close(f.outside)
	go func() {
		for call := range f.outside {
			call()
			f.done <- struct{}{}
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		f.t = t
		f.latency.Store(int64(roundTrip))
		for _, l := range f.ledgers {
			e := engine.New()
			defer e.UseLedger(&simulatedLink{f, l})()
			f.engines = append(f.engines, e)
		}
		f.apply(limits)
		time.Sleep(2*time.Second - time.Duration(engine.Now()%int64(time.Second))) // until all have counted each other
		f.began = engine.Now()
		f.calls.Store(0)
		body(f)
		time.Sleep(time.Second) // for calls under way
	})
}

func (f *fleet) apply(limits string) {
	f.applyFields("name: l, scope: cluster, " + limits)
}

// applyFields is apply for a limit of any name and scope.
func (f *fleet) applyFields(fields string) {
	set, err := rules.Parse([]byte("limits: [{desc: d, resource: job, " + fields + "}]"))
	if err != nil {
		f.t.Fatal(err)
	}
	for _, e := range f.engines {
		if err := e.Apply(set); err != nil {
			f.t.Fatal(err)
		}
	}
}

// do runs call in real time, while the fleet's clock stands still.
func (f *fleet) do(call func()) {
	f.outside <- call
	<-f.done
}

type simulatedLink struct {
	*fleet
	ledger *ledger
}

func (s *simulatedLink) travel(ctx context.Context, call func(context.Context) error) (err error) {
	half := time.Duration(s.latency.Load()) / 2
	time.Sleep(min(half, roundTrip))
	if _, isDead := s.dead.Load(s.ledger); isDead || s.down.Load() {
		return errors.New("connection refused")
	}
	now := engine.Now() / microsecond
	s.do(func() {
		s.ledger.clock.own = func() int64 { return now }
		s.ledger.clock.server = func() int64 { return now + s.redisAhead.Load()/microsecond }
		err = call(context.Background())
	})
	select {
	case <-time.After(2*half - min(half, roundTrip)):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *simulatedLink) ErrandsAtOnce() int { return s.ledger.ErrandsAtOnce() }

func (s *simulatedLink) Deliver(ctx context.Context, errands []*engine.Errand) {
	s.calls.Add(int64(len(errands)))
	failAll(errands, s.travel(ctx, func(ctx context.Context) error {
		s.ledger.Deliver(ctx, errands)
		for _, errand := range errands {
			if errand.Err != nil {
				s.t.Error(errand.Err)
			}
		}
		return nil
	}))
}

func (s *simulatedLink) Beat(ctx context.Context) (peers int, born int64, err error) {
	err = s.travel(ctx, func(ctx context.Context) (err error) {
		peers, born, err = s.ledger.Beat(ctx)
		return err
	})
	return peers, born, err
}

type arguments struct {
	request.None
	values []string
}

func (a arguments) Arg(i int) (string, bool) {
	if i >= len(a.values) {
		return "", false
	}
	return a.values[i], true
}

func (f *fleet) request(instance int, args ...string) engine.Verdict {
	c, arrival := new(engine.Call), engine.Now()
	v := *f.engines[instance].Enter(c, &engine.Entry{Resource: "job", Request: arguments{values: args}}, arrival)
	now := engine.Now()
	c.Finish(engine.Success, now+int64(v.Wait))
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.longestAsk = max(f.longestAsk, time.Duration(now-arrival)); v.Refusal == nil {
		f.admitted = append(f.admitted, now+int64(v.Wait)-f.began)
	} else {
		f.refused++
	}
	return v
}

// inTurn sends n requests, one after another, to each instance in turn, and returns how many pass.
func (f *fleet) inTurn(n int, args ...string) (passed int) {
	for i := range n {
		if time.Sleep(time.Millisecond); f.request(i%len(f.engines), args...).Refusal == nil {
			passed++
		}
	}
	return passed
}

// load sends requests at random moments, at a rate for each instance, and returns when they have all been decided.
func (f *fleet) load(lasts time.Duration, perSecond ...float64) {
	var requests sync.WaitGroup
	end := time.Now().Add(lasts)
	for i, rate := range perSecond {
		random := mathrand.New(mathrand.NewPCG(uint64(i), uint64(engine.Now())))
		requests.Go(func() {
			for rate > 0 {
				if time.Sleep(min(time.Duration(random.ExpFloat64()/rate*1e9), time.Until(end))); !time.Now().Before(end) {
					return
				}
				requests.Go(func() { f.request(i) })
			}
		})
	}
	requests.Wait()
	slices.Sort(f.admitted)
}

// between counts the requests that went on in a stretch of time.
func (f *fleet) between(from, to time.Duration) float64 {
	first, _ := slices.BinarySearch(f.admitted, int64(from))
	last, _ := slices.BinarySearch(f.admitted, int64(to))
	return float64(last - first)
}

func (f *fleet) states() (states []string) {
	for _, e := range f.engines {
		for _, s := range e.States(engine.Now()) {
			states = append(states, s.State)
		}
	}
	return states
}
