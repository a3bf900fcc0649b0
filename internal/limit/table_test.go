package limit

import (
	"testing"
	"time"
)

var rateAlgorithms = []Algorithm{SlidingWindow, FixedWindow, TokenBucket, LeakyBucket}

// passes offers n requests for a key at once.
func passes(table *Table, key int, q *Quota, n int, now int64) (passed int) {
	for range n {
		if take(table, keyOf(key), q, 1, now).OK {
			passed++
		}
	}
	return passed
}

func restored(table *Table, now int64) *Table {
	next := newTable()
	for count := range table.Counts(now) {
		next.Restore(&count, 0, now)
	}
	return next
}

func TestAFloodCostsNoNewcomerAndFreesNoLimitedKey(t *testing.T) {
	const budget, limited, flood = 1 << 20, 500, 150_000
	for _, algorithm := range rateAlgorithms {
		for _, threshold := range []int{1, 3} {
			if algorithm == LeakyBucket && threshold > 1 {
				continue // it gives one turn at a time
			}
			q := Spec{Algorithm: algorithm, Threshold: float64(threshold), Window: time.Hour}.Quota()
			table := &Table{Budget: NewBudget(budget)}
			want := func(who string, from, to, offered, want int, now int64) {
				for k := from; k < to; k++ {
					if got := passes(table, k, &q, offered, now); got != want {
						t.Fatalf("algorithm %d, threshold %d: %s %d had %d passes, want %d", algorithm, threshold, who, k, got, want)
					}
				}
			}
			want("early key", 0, limited, 5, threshold, epoch)
			want("flooding key", limited, flood, 1, 1, epoch+2*second)
			want("newcomer", flood, flood+1000, 5, threshold, epoch+4*second)
			want("early key", 0, limited, 5, 0, epoch+6*second)
			if over := -table.Budget.left.Load(); over > budget || !table.Crowded(epoch+6*second) {
				t.Errorf("algorithm %d: %d bytes over the budget, or not crowded", algorithm, over)
			}
			later := epoch + 2*int64(time.Hour)
			table.Tidy(later)
			if left := table.Budget.left.Load(); table.Crowded(later) || left != budget {
				t.Errorf("algorithm %d: once idle, crowded is %v and %d bytes are free", algorithm, table.Crowded(later), left)
			}
		}
	}
}

func TestAMillionAndAHalfKeysAreAllCountedAndRestored(t *testing.T) {
	const keys = 1_500_000
	q, table := Spec{Threshold: 1, Window: 24 * time.Hour}.Quota(), newTable()
	for round, want := range []int{keys, 0} {
		passed := 0
		for k := range keys {
			passed += passes(table, k, &q, 1, epoch+int64(round)*second)
		}
		if passed != want {
			t.Errorf("round %d: %d passed, want %d", round, passed, want)
		}
		if round == 0 {
			table = restored(table, epoch)
		}
	}
}

func TestAKeyComesBackFromTheArchiveWithItsCount(t *testing.T) {
	q, table := Spec{Threshold: 3, Window: time.Hour}.Quota(), &Table{Budget: NewBudget(0)}
	const keys = 6000 // half as many again as the slots hold
	for round, want := range []int{keys, keys, keys, 0} {
		passed := 0
		for k := range keys {
			passed += passes(table, k, &q, 1, epoch+int64(round)*second)
		}
		if passed != want || !table.Crowded(epoch) {
			t.Errorf("round %d: %d passed, want %d; crowded: %v", round, passed, want, table.Crowded(epoch))
		}
	}
	table = restored(table, epoch+5*second)
	for k := range keys {
		if passes(table, k, &q, 1, epoch+5*second) != 0 {
			t.Fatalf("key %d was not restored", k)
		}
	}
}

func TestFullLogErrsTowardsRefusing(t *testing.T) {
	q := Spec{Threshold: 10, Window: time.Second}.Quota()
	table, logs := &Table{Budget: NewBudget(0)}, map[int][]admission{}
	for now := epoch; now < epoch+3*second; now += second / 20 {
		for k := range 1500 {
			if take(table, keyOf(k), &q, 1, now).OK {
				logs[k] = append(logs[k], admission{now, 1})
				if sumSince(logs[k], now-second+1) > 10 {
					t.Fatalf("key %d is over its threshold", k)
				}
			}
		}
	}
	if !table.Crowded(epoch + 2*second) {
		t.Error("not crowded")
	}
}

func TestTidyKeepsLiveLogs(t *testing.T) {
	short := Spec{Threshold: 100, Window: time.Second}.Quota()
	long := Spec{Threshold: 3, Window: time.Hour}.Quota()
	table := newTable()
	for i := range int64(3) {
		take(table, 1, &long, 1, epoch+i*int64(time.Minute))
	}
	for i := range 50_000 {
		take(table, keyOf(i%1000), &short, 1, epoch+int64(3*time.Minute)+int64(i)*20_000)
	}
	now := epoch + int64(10*time.Minute)
	table.Tidy(now)
	if size := cap(table.Shard(1).log); size > 10 {
		t.Errorf("the log still has room for %d entries", size)
	}
	for n := range int64(3) {
		if got, want := peek(table, 1, &long, float64(n+1), now).Wait, (50+n)*int64(time.Minute); got != want {
			t.Errorf("%d permits: wait %v, want %v", n+1, time.Duration(got), time.Duration(want))
		}
	}
}

func TestCloseReturnsTheBudget(t *testing.T) {
	q, table := Spec{Threshold: 5, Window: time.Hour}.Quota(), newTable()
	for i := range 60_000 {
		take(table, keyOf(i%30_000), &q, 1, epoch+int64(i)*second/100)
	}
	used := 1<<30 - table.Budget.left.Load()
	table.Close()
	if left := table.Budget.left.Load(); used == 0 || left != 1<<30 {
		t.Errorf("%d bytes were in use, and %d still are", used, 1<<30-left)
	}
}

// Keys fall into shards by a random seed, so a replay would otherwise differ from run to run.
func TestAKeyIsDecidedAlikeWhateverSharesItsShard(t *testing.T) {
	const key, other = 1 << 8, 2 << 8
	q := Spec{Threshold: 100, Window: time.Second}.Quota()
	alone, shared := (&Table{Budget: new(Budget)}).Shard(0), (&Table{Budget: new(Budget)}).Shard(0)
	offer := func(s *Shard, hash uint64, now int64) Result {
		s.Lock(now)
		defer s.Unlock()
		result := s.Check(hash, &q, 1)
		if result.OK {
			s.Take(hash, &q, 1)
		}
		return result
	}
	for i := range int64(5000) {
		now := epoch + i*second/1000
		if i%11 == 0 {
			offer(shared, other, now)
		}
		if i%3 == 2 && offer(alone, key, now) != offer(shared, key, now) {
			t.Fatalf("the decisions differ after %d ms", i)
		}
	}
}
