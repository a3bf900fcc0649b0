package engine

import (
	"math"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// An instance that has only Nacos is apart: it reports no usage, and keeps to an even share of a quota.
// The others, which share the quota through the console, leave it that share.

// wholeFleet is the unit in which Engine.apart counts. A census is never under one, so it holds one more than the part.
const wholeFleet = 1 << 20

func (e *Engine) noteApart(apart, listed int, now int64) {
	e.apart.note(1+int(math.Ceil(wholeFleet*float64(apart)/float64(listed))), true, now)
}

// permitsLeftApart is what such instances may spend of q. One that is given a console hands over what it has spent.
func (e *Engine) permitsLeftApart(r *limitRule, q *limit.Quota, now int64) float64 {
	part := e.apart.most(now) - 1
	if part == 0 || !r.cluster.follows || q.Window < rules.ShortestQuota {
		return 0
	}
	return math.Floor(q.Capacity() * float64(part) / wholeFleet)
}
