package limit

import (
	"math/rand/v2"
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
