package sentinel

import (
	"math"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// sentinel-golang names its fields otherwise, and numbers some of them otherwise too.

// goFlow also reads isolation rules, which have metricType 0.
func (e *entry) goFlow() {
	l := e.newLimit("threshold")
	if e.grade(l, "metricType"); l.Algorithm != rules.Concurrency {
		l.Window = rules.Window(e.duration("statIntervalInMs", time.Millisecond))
		e.relation(l, "relationStrategy")
		switch e.enum("tokenCalculateStrategy", goCalculations) {
		case 0:
		case 1:
			l.WarmUp = e.period("warmUpPeriodSec", time.Second)
		default:
			e.Fail("tokenCalculateStrategy", tree.Errorf("Sluice has no threshold that follows memory use; give the rule a fixed threshold"))
		}
		e.goPacing(l)
	}
	if l.Algorithm != rules.LeakyBucket {
		e.wholeThreshold(l, "threshold")
	}
	e.finishLimit(l)
}

func (e *entry) goPacing(l *rules.Limit) {
	switch behavior := e.enum("controlBehavior", goBehaviors); behavior {
	case 0:
	case 1:
		l.Algorithm, l.MaxWait = rules.LeakyBucket, new(e.duration("maxQueueingTimeMs", time.Millisecond))
	default:
		e.LeaveOut("controlBehavior", "is %d, which means nothing to Sentinel, so the rule never applies", behavior)
	}
}

func (e *entry) goHotspot() {
	l := e.newLimit("threshold")
	e.argument(l, "paramIndex")
	if e.text("paramKey") != "" && e.im.Key == "" {
		e.Fail("paramKey", tree.Errorf("names an attachment of the call, which Sluice does not have; say where the value is (--key)"))
	}
	e.exceptions(l, "specificItems", "valStr", "threshold")
	if e.grade(l, "metricType"); l.Algorithm != rules.Concurrency {
		l.Window = rules.Window(e.period("durationInSec", time.Second))
		if e.goPacing(l); l.Algorithm != rules.LeakyBucket {
			e.burst(l, "burstCount")
		}
	}
	e.finishLimit(l)
}

func (e *entry) goBreaker() {
	b := e.newBreaker("strategy")
	b.MinRequests = max(b.MinRequests, 1)
	b.OpenFor = e.period("retryTimeoutMs", time.Millisecond)
	if b.Strategy == rules.SlowRatio {
		e.slowerThan(b, "maxAllowedRtMs", e.amount("maxAllowedRtMs"))
	}
	if threshold := e.threshold("threshold"); b.Strategy == rules.ErrorCount {
		b.Threshold = max(math.Trunc(threshold)-1, 0)
		e.Note("threshold", "opens sentinel-golang's breaker when it is reached and Sluice's when it is passed, so %v becomes %v", threshold, b.Threshold)
	} else {
		b.Threshold = e.ratio("threshold", threshold)
	}
	e.finishBreaker(b)
}

func (e *entry) goSystem() {
	s := &rules.System{}
	if metric := e.enum("metricType", goSystemMetrics); metric < len(systemFields) {
		e.systemBound(s, metric, "triggerCount")
	}
	if e.has("strategy") && !e.isDefault(field{name: "strategy", value: e.get("strategy")}) {
		e.Note("strategy", "is not kept: Sluice always sheds in proportion to the overload")
	}
	e.finishSystem(s)
}
