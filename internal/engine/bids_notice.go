package engine

import (
	"encoding/binary"
	"math"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A bid sees only what is in the log. So before a call may bid for more than its instance's part, the others must have stopped
// spending without bids. A notice in the log tells them to. It is a count of its own, and lasts as long as a permit would.

// notice is how far the news has come that a key is running short.
type notice uint8

const (
	noNotice    notice = iota
	noticeGiven        // so its calls bid here
	noticeHeard        // so they bid on every instance, and all that was spent without a bid is in the log
)

// noticeLead is how many times the instances' parts are left when notice is given, so that a steady key is never held back.
const noticeLead = 2

// noticeID depends on the capacity, so that a key that is given more starts with no notice.
func noticeID(id wire.CountID, q *limit.Quota) wire.CountID {
	id[0] = wire.CountOfNotice
	tail := id[len(id)-8:] // the shard goes by the head
	binary.BigEndian.PutUint64(tail, binary.BigEndian.Uint64(tail)^math.Float64bits(q.Capacity()))
	return id
}

// noticeOf goes by the console's clock. The shard must be locked.
func (s *poolShard) noticeOf(id wire.CountID, q *limit.Quota, now int64) notice {
	given := s.account(new(noticeID(id, q))).History
	if len(given) == 0 {
		return noNotice
	}
	at := given[len(given)-1].At
	switch {
	case at <= q.Counts(now):
		return noNotice
	case at > now-settlingTime:
		return noticeGiven
	case at <= q.Counts(now+settlingTime): // it lapses before the others would hear of a bid
		return noticeGiven
	}
	return noticeHeard
}

func (cl *claim) giveNotice(now int64) {
	cl.cluster.pool.spend(new(noticeID(cl.id, &cl.share)), cl.spending(1, now))
	cl.cluster.pool.hasten(now)
}
