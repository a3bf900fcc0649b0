package engine

import "github.com/sluice-gateway/sluice/internal/limit"

// A pool has what other instances' calls only hold. So for a limit that bans, it has a second count of what answers have kept.

// A suspect is a key that has failed here. It is judged again once the console has that, as it may have failed elsewhere meanwhile.
type suspect struct {
	report   int64 // that carries the failure
	quota    *limit.Quota
	cost     float64
	beginBan func(now int64)
}

// keepInPool adds permits to that count, and reports whether it is known to hold the whole threshold.
func (cl *claim) keepInPool(permits float64, now int64) (keptAll bool) {
	if cl.cluster == nil || cl.outlay == nil || !cl.cluster.follows || !cl.countsSome() {
		return false
	}
	id := cl.id.Kept()
	s := cl.cluster.pool.shard(&id)
	s.mu.Lock()
	defer s.mu.Unlock()
	t, _ := s.outlayFor(&id)
	if t == nil {
		return false
	}
	s.spend(t, cl.spending(permits, cl.tab.takenAt))
	failed := suspect{report: s.sealed + 1, quota: new(*cl.quota), cost: cl.cost}
	keptAll = s.hasKeptAll(t, &failed, now+cl.ahead)
	if cl.isLate && cl.cluster.pool.isPrompt(now) {
		b, banID, shown := cl.counting.ban, cl.banID(), string(cl.tab.shown)
		failed.beginBan = func(now int64) { b.table.begin(banID, shown, b.length, now) }
		if s.suspects == nil {
			s.suspects = map[*outlay]suspect{}
		}
		s.suspects[t] = failed
		cl.cluster.pool.hasten(now)
	}
	return keptAll
}

func (s *poolShard) hasKeptAll(t *outlay, who *suspect, now int64) bool {
	kept, _ := s.usage(t, 0)
	return !kept.Check(who.quota, who.cost, now).OK
}

// judgeSuspects appends the bans that are due, to begin once the shard is unlocked. now is on the console's clock.
func (s *poolShard) judgeSuspects(bans []func(int64), now int64) []func(int64) {
	for t, who := range s.suspects {
		if who.report > s.included {
			continue
		}
		delete(s.suspects, t)
		if s.hasKeptAll(t, &who, now) {
			bans = append(bans, who.beginBan)
		}
	}
	return bans
}
