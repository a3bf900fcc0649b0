package engine

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

const (
	// maxLeases is for each shard. Dropping a lease costs a call, as the ledger has the count.
	maxLeases = 4096
	// afterCull is how many a full shard keeps, so that it need not drop some for each new key.
	afterCull = maxLeases * 3 / 4
	// leaseIdle is how long a lease is kept unused, at least.
	leaseIdle = int64(30 * time.Second)
	// maxIdleLeases are kept, for all limits together, until their windows end, so that they can remind the ledger.
	maxIdleLeases = 65_536
)

// leases are a cluster limit's. Each map is under the lock of the table's shard with its index.
type leases struct {
	byShard  [limit.Shards]map[uint64]*lease
	reporter uint32                // tells this instance's reports from others', across restarts too
	aloneAt  atomic.Int64          // when a request last gave up on a slow ledger
	round    atomic.Int64          // of reminders
	due      atomic.Bool           // some lease may have a reminder to send
	usage    atomic.Pointer[usage] // nil unless the limit has a pool
}

func (s *limitState) makeLeases() {
	if s.leases == nil {
		s.leases = &leases{reporter: uint32(s.hasher.text("reporter"))}
	}
}

// newLease needs the lock of the shard that hash is in.
func (s *limitState) newLease(ledger *ledgerState, hash uint64, key string) *lease {
	byKey := &s.leases.byShard[limit.ShardIndex(hash)]
	if len(*byKey) >= maxLeases {
		crowded := func(*lease) bool { return len(*byKey) > afterCull }
		dropLeases(*byKey, func(l *lease) bool { return crowded(l) && l.Share() == 0 && !l.Owes() })
		dropLeases(*byKey, crowded)
	}
	if *byKey == nil {
		*byKey = map[uint64]*lease{}
	}
	l := &lease{ledger: ledger, of: s.leases, shard: s.table.Shard(hash), hash: hash, key: key}
	(*byKey)[hash] = l
	return l
}

// dropLeases spares those that an Ask or a request is waiting on.
func dropLeases(byKey map[uint64]*lease, drop func(*lease) bool) {
	maps.DeleteFunc(byKey, func(_ uint64, l *lease) bool { return !l.isBusy() && drop(l) })
}

// tidyLeases drops the idle leases, but for up to keep whose counts still matter.
func (s *limitState) tidyLeases(keep int, now int64) {
	s.table.Each(now, func(i int, _ *limit.Shard) {
		byKey := &s.leases.byShard[i]
		dropLeases(*byKey, func(l *lease) bool {
			idle := now - l.usedAt
			forgotten := idle > l.Quota().Span()
			surplus := len(*byKey) > keep/limit.Shards && !l.Owes()
			return idle > leaseIdle && (forgotten || surplus)
		})
		if len(*byKey) == 0 {
			*byKey = nil
		}
	})
}
