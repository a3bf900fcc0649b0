package limit

import (
	"slices"
	"sync"
	"time"
)

// This file lets several cores spend from one count without taking turns at its cache line, which costs more than a decision.
//
// While a count is far from its threshold, each core notes its admissions in a lane of its own. The shard charges them later,
// in order of time, so it ends up as if each had taken its lock. To lock the shard closes the lanes and charges what they
// hold, so a request is refused only by the whole count.

// Lanes is the number of lanes that a count has. Callers that run at the same time should use different ones.
const Lanes = 16

const (
	// laneLength is how many admissions a lane takes. The lanes are emptied once one is half full, so the others need not wait.
	laneLength = 512
	// farFrom is how many requests a count must have room for. Twice what the lanes take would do for the bound: once for
	// what they hold, and once for what they take while that is charged. The rest keeps Remaining near the truth.
	farFrom = 8 * Lanes * laneLength
	// Lanes open when, within laneLife, a count has busyFrom requests and changes hands sharedFrom times. With fewer, its lock
	// costs next to nothing. They close if they are not emptied within laneLife.
	busyFrom   = 500
	sharedFrom = 64
	laneLife   = int64(time.Millisecond)
	// They also close once they are emptied this often with one core in them, for which the shard's lock is quicker.
	mostAlone = 64
)

// A Lane admits requests for its shard's count. It takes the shard's place in the lock order.
type Lane struct {
	mu    sync.Mutex
	uses  []int64 // their instants
	until int64   // zero once it is closed
	start Result  // what the count said to a request when the lane was last emptied

	_ [56]byte // keeps lanes off each other's cache lines
}

// laneSet is a count's lanes while they are open.
type laneSet struct {
	lanes [Lanes]Lane
	key   uint64
	quota *Quota
	n     float64 // the permits of each request

	// Under the shard's lock.
	spare [Lanes][]int64 // each lane's uses before it was last emptied
	held  [Lanes][]int64
	alone int // times in a row that only one lane was in use
}

// handovers counts a shard's latest requests, and how many of them came by another lane than the last.
type handovers struct {
	since, requests int64
	lane, count     uint32
}

// OfferLanes follows a Take under a quota that every core asks under one key. It opens the lanes once they are of use.
// The shard must be locked, and q must not change.
func (s *Shard) OfferLanes(lane uint32, key uint64, q *Quota, n float64) {
	s.handovers.requests++
	if lane != s.handovers.lane {
		s.changeHands(lane, key, q, n)
	}
}

func (s *Shard) changeHands(lane uint32, key uint64, q *Quota, n float64) {
	h := &s.handovers
	if s.now-h.since >= laneLife {
		*h = handovers{since: s.now}
	}
	h.lane = lane
	h.count++
	if h.requests < busyFrom || h.count < sharedFrom {
		return
	}
	h.requests, h.count = 0, 0
	if start := s.Check(key, q, n); start.Remaining >= farFrom*n {
		set := &laneSet{key: key, quota: q, n: n}
		set.collect(start, s.now+laneLife)
		s.lanes.Store(set)
	}
}

// HasLanes reports whether a count of this quota can have lanes: its requests must neither queue nor give their permits back.
func (q *Quota) HasLanes() bool { return q.Algorithm != LeakyBucket && q.Algorithm != Concurrency }

// TryTake takes n permits of a count that may have lanes, and reports whether it had them. It does its own locking.
func (s *Shard) TryTake(lane uint32, key uint64, q *Quota, n float64, now int64) (taken bool) {
	if l := s.LockShared(lane, q, n, now); l != nil {
		l.Take(now)
		l.Unlock()
		return true
	}
	taken = s.Check(key, q, n).OK
	if taken {
		s.Take(key, q, n)
		s.OfferLanes(lane, key, q, n)
	}
	s.Unlock()
	return taken
}

// LockShared is Lock for a count that may have lanes. If the caller's admits n permits of q, it locks and returns that instead.
func (s *Shard) LockShared(lane uint32, q *Quota, n float64, now int64) *Lane {
	l := s.lanes.Load().lock(lane, q, n, now)
	switch {
	case l == nil:
		s.mu.Lock()
	case len(l.uses) >= laneLength/2 && s.mu.TryLock():
		l.Unlock()
		s.emptyLanes(now)
	default:
		return l
	}
	// Whoever had the shard's lock may have opened or emptied the lanes.
	l = s.lanes.Load().lock(lane, q, n, now)
	if l == nil {
		s.catchUp(now)
	} else {
		s.mu.Unlock()
	}
	return l
}

// lock returns the lane, locked, if it admits n permits of q. The set may be nil.
func (set *laneSet) lock(lane uint32, q *Quota, n float64, now int64) *Lane {
	if set == nil {
		return nil
	}
	return set.lockIfOpen(lane, q, n, now)
}

func (set *laneSet) lockIfOpen(lane uint32, q *Quota, n float64, now int64) *Lane {
	l := &set.lanes[lane%Lanes]
	l.mu.Lock()
	if set.quota != q || set.n != n || now >= l.until || len(l.uses) == laneLength {
		l.mu.Unlock()
		return nil
	}
	return l
}

// Check is Shard.Check. Remaining leaves out what other lanes have admitted in the last millisecond or two.
func (l *Lane) Check(n float64) Result {
	return Result{OK: true, Remaining: l.start.Remaining - float64(len(l.uses))*n, Reset: l.start.Reset}
}

// Take admits the request that the lane was locked for.
func (l *Lane) Take(now int64) { l.uses = append(l.uses, now) }

// Unlock unlocks the lane.
func (l *Lane) Unlock() { l.mu.Unlock() }

// emptyLanes charges what the lanes hold. They stay open meanwhile, and afterwards too if they are still of use.
func (s *Shard) emptyLanes(now int64) {
	set := s.lanes.Load()
	if set == nil {
		return
	}
	start := s.Check(set.key, set.quota, set.n)
	if start.Remaining < farFrom*set.n {
		s.closeLanes()
		return
	}
	held := set.collect(start, now+laneLife)
	s.charge(set, held)
	set.alone++
	if len(held) > 1 {
		set.alone = 0
	}
	if set.alone == mostAlone {
		s.closeLanes()
	}
}

func (s *Shard) closeLanes() {
	set := s.lanes.Swap(nil)
	s.charge(set, set.collect(Result{}, 0))
}

// collect gives each lane a new start, and returns the uses of those that have any. They hold until the next collect.
//
// It first stops all the lanes. Otherwise a use that one takes afterwards could be older than one that is
// collected from another, and would be charged to a later window than its own.
func (set *laneSet) collect(start Result, until int64) (held [][]int64) {
	for i := range set.lanes {
		set.lanes[i].mu.Lock()
	}
	held = set.held[:0]
	for i := range set.lanes {
		l := &set.lanes[i]
		uses := l.uses
		l.uses, set.spare[i] = set.spare[i][:0], uses
		l.start, l.until = start, until
		l.start.Remaining -= float64(len(uses)) * set.n
		l.mu.Unlock()
		if len(uses) > 0 {
			held = append(held, uses)
		}
	}
	return held
}

// charge takes the permits of all the lanes' uses, earliest first.
func (s *Shard) charge(set *laneSet, held [][]int64) {
	for len(held) > 0 {
		first := 0
		for i := 1; i < len(held); i++ {
			if held[i][0] < held[first][0] {
				first = i
			}
		}
		s.now = max(s.now, held[first][0])
		s.Take(set.key, set.quota, set.n)
		held[first] = held[first][1:]
		if len(held[first]) == 0 {
			held = slices.Delete(held, first, first+1)
		}
	}
}
