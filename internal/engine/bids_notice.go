package engine

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A bid sees only what is in the log. So before a call may bid for more than its instance's part, the others must have stopped
// spending without bids. A notice in the log tells them to. It is a count of its own.

// notice is how far the news has come that a key is running short.
type notice uint8

const (
	noNotice    notice = iota
	noticeGiven        // so its calls bid here
	noticeHeard        // so they bid on every instance, and all that was spent without a bid is in the log
)

const (
	// noticeLead is how many times the instances' parts are left when notice is given, so that a steady key is seldom held back.
	noticeLead = 2
	// longestNotice ends the bids of a key that has been given more, long before a month is over.
	longestNotice = int64(time.Hour)
)

func noticeID(id wire.CountID) *wire.CountID {
	id[0] = wire.CountOfNotice
	return &id
}

// noticeOf goes by the console's clock. The shard must be locked.
func (s *poolShard) noticeOf(id wire.CountID, q *limit.Quota, now int64) notice {
	given := s.account(noticeID(id)).History
	if len(given) == 0 {
		return noNotice
	}
	at := given[len(given)-1].At
	isOver := func(then int64) bool { return at <= max(q.Counts(then), then-longestNotice) }
	switch {
	case isOver(now):
		return noNotice
	case at > now-settlingTime:
		return noticeGiven
	case isOver(now + settlingTime): // it lapses before the others would hear of a bid
		return noticeGiven
	}
	return noticeHeard
}

func (cl *claim) giveNotice(now int64) {
	cl.cluster.pool.spend(noticeID(cl.id), cl.spending(1, now))
	cl.cluster.pool.hasten(now)
}
