package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// When a limit gets a pool, each instance hands over what its own table holds. The table has only hashes, which
// differ from one instance to the next, so the instance sends its hasher along. Whoever then meets a key works out
// what each of those instances called it. So a limit pays nothing for this until it is shared.

// feeding says which of an instance's spendings a pool has. Its fields are exported to be saved.
type feeding struct {
	Hasher hasher // of the table that the pool was fed with
	// EndedAt is when the limit stopped using the pool, and Had what its table held then. They are zero while it does.
	EndedAt int64
	Had     map[uint64][]limit.Spending

	rule *limitRule // nil once ended, and after a restart until the first release
}

// isLive reports whether a limit in force uses the pool.
func (f *feeding) isLive() bool { return f != nil && f.rule != nil }

// isOver reports whether the feeding, if there was any, ended before then.
func (f *feeding) isOver(then int64) bool { return f == nil || (f.EndedAt != 0 && f.EndedAt < then) }

// feedPools starts and ends the feeding of pools, as a new release needs.
func (u *usage) feedPools(rel *release, now int64) {
	inUse := map[*pool]bool{}
	for _, r := range rel.limits {
		if r.cluster == nil || r.cluster.pool == nil {
			continue
		}
		p := r.cluster.pool
		inUse[p] = true
		if p.fed == nil || p.fed.Hasher != r.hasher {
			u.handOver(r, nil, now)
		} else if p.fed.EndedAt != 0 {
			u.handOver(r, p.fed.Had, now)
		}
		p.fed = &feeding{Hasher: r.hasher, rule: r}
	}
	for identity, p := range u.pools {
		if !inUse[p] && p.fed != nil && p.fed.EndedAt == 0 {
			p.fed = p.fed.ended(rel.limitStates[identity], now)
		}
	}
	u.inUse = len(inUse) > 0
}

// ended takes the limit's state in the new release, or nil.
func (f *feeding) ended(state *limitState, now int64) *feeding {
	if f.rule != nil {
		state = f.rule.limitState
	}
	over := &feeding{Hasher: f.Hasher, EndedAt: now, Had: map[uint64][]limit.Spending{}}
	if state != nil {
		for count := range state.table.Counts(now) {
			over.Had[count.Key] = count.Spendings()
		}
	}
	return over
}

// handOver notes as spent here what r's table holds, less what the pool had of that already.
func (u *usage) handOver(r *limitRule, had map[uint64][]limit.Spending, now int64) {
	p, ahead := r.cluster.pool, u.ahead.Load()
	horizon := r.quota.Counts(now)
	var latest limit.Slotted
	for count := range r.table.Counts(now) {
		shard := r.table.Shard(count.Key)
		shard.Lock(now)
		spendings := shard.Spent(count.Key, &r.quota)
		shard.Unlock()
		fresh := limit.Sum(spendings, horizon) - limit.Sum(had[count.Key], horizon)
		id := earlierID(count.Key)
		if r.hasOneCount() {
			id = wire.CountID{}
		}
		for _, spent := range limit.Latest(spendings, fresh) {
			spent.At += ahead
			own := r.quota.Slotted(spent)
			p.spend(&id, own)
			if spent.At > latest.At {
				latest = own
			}
		}
	}
	if latest.At != 0 {
		u.handedOver.Store(true)
	}
	if latest.At != 0 && !r.hasOneCount() {
		latest.Permits = 1
		p.spend(new(r.hasher.id()), latest)
		p.addHasher(r.hasher)
		p.handovers.Add(1)
	}
}

// spend is for a count that no request has in hand.
func (p *pool) spend(id *wire.CountID, spent limit.Slotted) {
	s := p.shard(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if t, _ := s.outlayFor(id); t != nil {
		s.spend(t, spent)
	}
}

func (r *limitRule) hasOneCount() bool {
	return len(r.key) == 0 && !r.perMatch && r.origin != rules.OriginOther
}

// earlierID hashes again, as a hasher keeps no key secret from one who knows it.
func earlierID(hash uint64) (id wire.CountID) {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(nil, hash))
	id[0] = wire.CountByHasher
	copy(id[1:], sum[:])
	return id
}

func (h *hasher) id() (id wire.CountID) {
	id[0] = wire.CountOfHasher
	binary.BigEndian.PutUint64(id[1:], h.A)
	binary.BigEndian.PutUint64(id[9:], h.B)
	return id
}

func hasherIn(id *wire.CountID) hasher {
	return hasher{binary.BigEndian.Uint64(id[1:]), binary.BigEndian.Uint64(id[9:])}
}

// mostHashers bounds what a key's first request costs after a handover.
const mostHashers = 1024

func (p *pool) knownHashers() []hasher {
	if known := p.hashers.Load(); known != nil {
		return *known
	}
	return nil
}

// addHasher needs usage.mu.
func (p *pool) addHasher(h hasher) {
	known := p.knownHashers()
	if !slices.Contains(known, h) {
		known = known[max(len(known)-mostHashers+1, 0):]
		p.hashers.Store(new(append(slices.Clone(known), h)))
	}
}

// forgetHashers drops those whose counts have all expired. It needs usage.mu.
func (p *pool) forgetHashers() {
	kept := slices.DeleteFunc(slices.Clone(p.knownHashers()), func(h hasher) bool {
		return len(p.earlier([]wire.CountID{h.id()})) == 0
	})
	p.hashers.Store(&kept)
}

// earlierIDs lists what the instances with those hashers called the claim's count.
func (c *Call) earlierIDs(cl *claim, hashers []hasher) []wire.CountID {
	c.givenKey = cl.givenKey
	theirs := *cl.limitRule
	theirs.limitState = new(limitState)
	ids := make([]wire.CountID, len(hashers))
	for i, h := range hashers {
		theirs.hasher = h
		same := claim{limitUse: limitUse{&theirs, cl.role}}
		c.identify(&same, cl.in)
		ids[i] = earlierID(same.hash | notZero)
	}
	return ids
}

// earlier adds up the counts with those IDs. No shard of the pool may be locked.
func (p *pool) earlier(ids []wire.CountID) (sum limit.History) {
	for _, id := range ids {
		s := p.shard(&id)
		s.mu.Lock()
		t := s.outlays[id]
		if t == nil {
			t = &outlay{id: id}
		}
		history, _ := s.usage(t, 0)
		for _, spent := range history {
			sum = sum.Add(spent)
		}
		s.mu.Unlock()
	}
	return sum
}

// HandedOver reports whether counts were handed over since it was last asked. The engine should then be
// saved before CloseUsage, or after a crash it would hand them over again.
func (e *Engine) HandedOver() bool { return e.usage.handedOver.Swap(false) }
