package limit

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The twin has no lanes, and TestAlgorithmsFollowTheirModels holds it to the naive models.
func TestLanesDecideAsTheShardAloneDoes(t *testing.T) {
	const threshold, window = 3 * farFrom, 200 * time.Millisecond
	for algorithm := range models {
		usual := Spec{Algorithm: algorithm, Threshold: threshold, Window: window}.Quota()
		lower := Spec{Algorithm: algorithm, Threshold: threshold / 4, Window: window}.Quota()
		random, key, now := rand.New(rand.NewPCG(1, uint64(algorithm))), keyOf(0), epoch
		table, twin := newTable(), newTable()
		shard := table.Shard(key)
		inLanes, refused := 0, 0
		for stretch := range 400 {
			// Demand swings between two thirds of the limit and ten times it.
			longestGap, cores := []int64{3000, 200}[stretch/100%2], 1+random.Uint32N(Lanes)
			q, n := &usual, float64(1+random.IntN(8)/7)
			if random.IntN(20) == 0 {
				q = &lower
			}
			for range random.IntN(6000) {
				now += random.Int64N(longestGap)
				got, want := shard.TryTake(random.Uint32N(cores), key, q, n, now), take(twin, key, q, n, now).OK
				if got != want {
					t.Fatalf("algorithm %d, stretch %d: passed is %v, want %v", algorithm, stretch, got, want)
				}
				if shard.lanes.Load() != nil {
					inLanes++
				}
				if !got {
					refused++
				}
			}
			if stretch%3 != 0 {
				continue
			}
			if got, want := peek(table, key, q, 1, now), peek(twin, key, q, 1, now); got != want {
				t.Fatalf("algorithm %d, stretch %d: the count says %+v, want %+v", algorithm, stretch, got, want)
			}
		}
		if inLanes < 50_000 || refused < 10_000 {
			t.Errorf("algorithm %d: only %d requests met lanes, and %d were refused", algorithm, inLanes, refused)
		}
	}
}

func TestLanesAreOpenOnlyWhileSeveralCoresAreBusy(t *testing.T) {
	q := Spec{Algorithm: FixedWindow, Threshold: 1e9, Window: time.Hour}.Quota()
	key, now := keyOf(0), epoch
	shard := newTable().Shard(key)
	for _, step := range []struct {
		name  string
		cores uint32
		gap   time.Duration
		open  bool
	}{
		{"one core", 1, 100, false},
		{"two at leisure", 2, 20 * time.Microsecond, false},
		{"two busy", 2, 100, true},
		{"one left", 1, 100, false},
		{"all busy", Lanes, 100, true},
		{"all at leisure", Lanes, 20 * time.Microsecond, false},
	} {
		for i := range uint32(mostAlone * laneLength) {
			now += int64(step.gap)
			shard.TryTake(i%step.cores, key, &q, 1, now)
		}
		if open := shard.lanes.Load() != nil; open != step.open {
			t.Errorf("%s: open is %v", step.name, open)
		}
	}
}

// A gateway's connections each keep to a lane, so its counts change hands at every request.
func TestLanesStayShutAtAGatewaysPace(t *testing.T) {
	q := Spec{Algorithm: TokenBucket, Threshold: 1e9, Window: time.Second}.Quota()
	key := keyOf(0)
	shard := newTable().Shard(key)
	for i := range int64(10_000) {
		shard.TryTake(uint32(i), key, &q, 1, epoch+i*int64(3*time.Microsecond))
		if shard.lanes.Load() != nil {
			t.Fatalf("they opened at request %d", i)
		}
	}
}

// A caller who holds a lane while it waits for another limit holds up the emptying of the lanes halfway.
func TestLanesChargeEachUseToTheWindowThatAdmittedIt(t *testing.T) {
	const threshold, first, heldUp, last = 1e6, 0, 1, 2
	q := Spec{Algorithm: FixedWindow, Threshold: threshold, Window: time.Second}.Quota()
	table, key, end := newTable(), keyOf(0), epoch+second
	shard := table.Shard(key)
	for i := uint32(0); shard.lanes.Load() == nil; i++ {
		shard.TryTake(i, key, &q, 1, end-microsecond)
	}
	var callers sync.WaitGroup
	runAsFarAsItGets := func(call func()) {
		callers.Go(call)
		for range 10_000 {
			runtime.Gosched()
		}
	}

	slow := shard.LockShared(heldUp, &q, 1, end-microsecond)
	runAsFarAsItGets(func() {
		shard.mu.Lock()
		defer shard.mu.Unlock()
		shard.emptyLanes(end - microsecond)
	})
	runAsFarAsItGets(func() {
		shard.TryTake(first, key, &q, 1, end-1)
		shard.TryTake(last, key, &q, 1, end)
	})
	slow.Unlock()
	callers.Wait()

	if left := peek(table, key, &q, 0, end).Remaining; left != threshold-1 {
		t.Errorf("the new window has admitted one request, and counts %v", threshold-left)
	}
}

// The clock moves only between rounds, so however the callers interleave, as many pass in each as do in turn.
func TestCallersInLanesPassAsManyAsOneAfterAnother(t *testing.T) {
	const callers, callsEach, rounds = 4, 1000, 80
	for algorithm := range models {
		q := Spec{Algorithm: algorithm, Threshold: 1.5 * farFrom, Window: 20 * time.Millisecond}.Quota()
		table, twin, key := newTable(), newTable(), keyOf(0)
		shard, inLanes, refused := table.Shard(key), 0, 0
		for round := range int64(rounds) {
			now := epoch + round*300*microsecond
			var passed atomic.Int64
			var running sync.WaitGroup
			for caller := range uint32(callers) {
				running.Go(func() {
					for i := range uint32(callsEach) {
						if shard.TryTake(caller+i%2, key, &q, 1, now) {
							passed.Add(1)
						}
					}
				})
			}
			if round%4 == 0 {
				running.Go(func() { table.Tidy(now) })
			}
			var want int64
			for range callers * callsEach {
				if take(twin, key, &q, 1, now).OK {
					want++
				} else {
					refused++
				}
			}
			running.Wait()
			if passed.Load() != want {
				t.Fatalf("algorithm %d, round %d: %d passed, want %d", algorithm, round, passed.Load(), want)
			}
			if shard.lanes.Load() != nil {
				inLanes++
			}
		}
		if inLanes == 0 || refused == 0 {
			t.Errorf("algorithm %d: %d rounds ended in lanes, and %d requests were refused", algorithm, inLanes, refused)
		}
	}
}
