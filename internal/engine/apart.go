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

// permitsLeftApart is the most of q's present window that such instances may spend, or have spent.
func (e *Engine) permitsLeftApart(r *limitRule, q *limit.Quota, now int64) float64 {
	if !r.cluster.follows || e.apart.most(0) == 1 || q.Window < rules.ShortestQuota {
		return 0
	}
	return math.Floor(q.Capacity() * float64(e.apart.most(q.Horizon(now))-1) / wholeFleet)
}
