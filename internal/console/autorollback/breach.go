package autorollback

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A share is the requests that went wrong, of all that could have.
type share struct{ bad, unrouted, all int64 }

func (s *share) add(other share, times int64) {
	s.bad += times * other.bad
	s.unrouted += times * other.unrouted
	s.all += times * other.all
}

// A request that matches no route counts against both bounds, so that either catches a mistyped path.
func refusedShare(p record.Point) share {
	return share{bad: p.Block, unrouted: p.BlockedBy[wire.NoRoute], all: p.Pass + p.Block}
}

func failedShare(p record.Point) share {
	unrouted := p.BlockedBy[wire.NoRoute]
	return share{bad: p.Errors + unrouted, unrouted: unrouted, all: p.Pass + unrouted}
}

// routedOnly leaves out the requests that matched no route, such as a scanner's.
func routedOnly(points []record.Point) []record.Point {
	points = slices.Clone(points)
	for i := range points {
		points[i].Block -= points[i].BlockedBy[wire.NoRoute]
		points[i].BlockedBy = nil
	}
	return points
}

// withFirstStretch closes the first stretch even if its last second had no request, and so has no point.
// Otherwise a flood in the first two seconds, and silence after it, would never be judged.
func withFirstStretch(points []record.Point, from time.Time) []record.Point {
	last := from.Add(minStretch - time.Second)
	at, there := slices.BinarySearchFunc(points, last, func(p record.Point, t time.Time) int { return p.Time.Compare(t) })
	if there {
		return points
	}
	return slices.Insert(slices.Clone(points), at, record.Point{Time: last})
}

// enoughToJudge reports whether points have the requests that each of the guard's bounds needs.
func enoughToJudge(g record.Guard, points []record.Point) bool {
	var refused, failed share
	for _, point := range points {
		refused.add(refusedShare(point), 1)
		failed.add(failedShare(point), 1)
	}
	least := cmp.Or(g.MinRequests, usualMinRequests)
	return (g.MaxRefused == nil || refused.all >= least) && (g.MaxErrors == nil || failed.all >= least)
}

// outcomesKnown reports whether a bound on errors can be said to have held. A request passes with no outcome when a proxy
// only asks about it, when its caller leaves, and while its upstream hangs. None of these is a success.
func outcomesKnown(g record.Guard, points []record.Point) bool {
	if g.MaxErrors == nil {
		return true
	}
	var passed, finished, failed int64
	for _, point := range points {
		passed += point.Pass
		finished += point.Finished
		failed += point.Errors
	}
	return 2*finished >= passed && float64(failed) <= *g.MaxErrors*float64(finished)
}

func firstBreach(g record.Guard, from time.Time, points []record.Point) *record.Breach {
	least := cmp.Or(g.MinRequests, usualMinRequests)
	if breach := firstExcess(g.MaxRefused, least, from, points, refusedShare); breach != nil {
		return breach
	}
	breach := firstExcess(g.MaxErrors, least, from, points, failedShare)
	if breach != nil {
		breach.Errors = true
	}
	return breach
}

// firstExcess slides over points the shortest window that is long enough and has least requests.
func firstExcess(bound *float64, least int64, from time.Time, points []record.Point, count func(record.Point) share) *record.Breach {
	var sum share
	for first, last := 0, 0; bound != nil && last < len(points); last++ {
		sum.add(count(points[last]), 1)
		start := points[last].Time.Add(time.Second - minStretch)
		for ; points[first].Time.Before(start) && sum.all-count(points[first]).all >= least; first++ {
			sum.add(count(points[first]), -1)
		}
		if !start.Before(from) && sum.all >= least && float64(sum.bad) > *bound*float64(sum.all) {
			return &record.Breach{Bad: sum.bad, Unrouted: sum.unrouted, Requests: sum.all, Bound: *bound, Time: points[last].Time}
		}
	}
	return nil
}

// BreachRemark says why a change is rolled back.
func BreachRemark(b record.Breach) record.Remark {
	code := record.TooManyRefused
	if b.Errors {
		code = record.TooManyFailed
	}
	remark := record.Say(code, b.Bad, b.Requests, cmp.Or(b.Resource, b.App), fmt.Sprintf("%.4g%%", 100*b.Bound))
	if b.Unrouted > 0 {
		return remark.And(record.SomeHadNoRoute, b.Unrouted)
	}
	return remark
}
