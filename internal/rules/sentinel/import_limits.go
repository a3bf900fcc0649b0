package sentinel

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// Sentinel's numbers, where code refers to them.
const (
	gradeConcurrency = 0
	gradeRate        = 1
	strategyRelated  = 1
	strategyChain    = 2
	behaviorWarmUp   = 1 // behaviour 3 is both bits
	behaviorPacing   = 2
)

func (e *entry) newLimit(threshold string) *rules.Limit {
	l := &rules.Limit{}
	l.Resource, l.Regex = e.resource()
	l.Threshold = e.threshold(threshold)
	return l
}

func (e *entry) grade(l *rules.Limit, name string) {
	switch grade := e.enum(name, grades); grade {
	case gradeConcurrency:
		l.Algorithm = rules.Concurrency
	case gradeRate:
	default:
		e.LeaveOut(name, "is %d, which means nothing to Sentinel, so the rule never applies", grade)
	}
}

func (e *entry) flow() {
	l := e.newLimit("count")
	e.grade(l, "grade")
	if origin := e.origin(); origin != rules.OriginDefault {
		l.Origin = origin
	}
	e.relation(l, "strategy")
	if l.Algorithm != rules.Concurrency {
		behavior := e.enum("controlBehavior", behaviors)
		if behavior > behaviorWarmUp|behaviorPacing {
			e.Note("controlBehavior", "is %d, which Sentinel treats as 0", behavior)
			behavior = 0
		}
		if behavior&behaviorWarmUp != 0 {
			e.warmUp(l)
		}
		if behavior&behaviorPacing != 0 {
			e.flowPacing(l)
		}
		if l.Regex && behavior != 0 {
			e.repair("regex", "Sentinel drops a regex rule that warms up or queues")
		}
	}
	if l.Algorithm != rules.LeakyBucket {
		e.wholeThreshold(l, "count")
	}
	e.scope(l)
	e.finishLimit(l)
}

func (e *entry) origin() string {
	written := e.text("limitApp")
	word := rules.OriginWord(written)
	if word != "" && (strings.EqualFold(written, word) ||
		e.Meant("limitApp", tree.Quote(written), tree.Quote(word), "is taken as one caller's name, so the rule applies to nobody")) {
		return word
	}
	if strings.Contains(written, ",") {
		e.Note("limitApp", "is one caller's name and not a list, as in Sentinel; write a rule for each caller")
	}
	return written
}

func (e *entry) relation(l *rules.Limit, name string) {
	strategy := e.enum(name, flowStrategies)
	if strategy == 0 {
		return
	}
	switch ref := e.text("refResource"); {
	case strategy > strategyChain:
		e.LeaveOut(name, "is %d, which means nothing to Sentinel, so the rule never applies", strategy)
	case ref == "":
		e.LeaveOut("refResource", "is missing, so Sentinel drops the rule")
	case strategy == strategyRelated:
		l.Related = ref
	default:
		l.Chain = ref
		e.Note("refResource", "must name where the call entered this process; a chain does not cross services")
	}
}

func (e *entry) warmUp(l *rules.Limit) {
	l.WarmUp = e.period("warmUpPeriodSec", time.Second)
	if l.Threshold > 0 && l.Threshold < 3 {
		e.Note("count", "is below 3, so in Sentinel the rule never warms up and nothing passes; in Sluice it does warm up")
	}
}

func (e *entry) pace(l *rules.Limit, waitField string) {
	l.Algorithm, l.MaxWait = rules.LeakyBucket, new(e.duration(waitField, time.Millisecond))
	if l.Threshold/seconds(l.WithDefaults().Window) > 2000 {
		e.Note("count", "is above 2,000 a second, where most Sentinel versions stop pacing altogether; Sluice enforces it")
	}
}

func (e *entry) flowPacing(l *rules.Limit) {
	if e.pace(l, "maxQueueingTimeMs"); *l.MaxWait == 0 {
		e.repair("maxQueueingTimeMs", "is 0, so Sentinel drops the rule; it is read as pacing with no queue")
	}
	if l.Threshold > 0 && l.Threshold < 0.5 {
		e.Note("count", "is below 0.5, so Sentinel 1.8.7 and later load no flow rule at all; Sluice enforces it")
	}
}

// wholeThreshold rounds down as Sentinel does, unless that would refuse everything.
func (e *entry) wholeThreshold(l *rules.Limit, name string) {
	written, whole := l.Threshold, math.Trunc(l.Threshold)
	if written == whole {
		return
	}
	l.Threshold = whole
	if whole > 0 || l.Algorithm == rules.Concurrency {
		e.Note(name, "is %v, which Sentinel rounds down to %v", written, whole)
		return
	}
	window := scale(math.Round(seconds(l.WithDefaults().Window)*1000/written), time.Millisecond)
	if e.Meant(name, 0, fmt.Sprint("1/", window), "is below 1, so Sentinel refuses every request") {
		l.Threshold, l.Window = 1, rules.Window(window)
	}
}

func (e *entry) paramFlow() {
	l := e.newLimit("count")
	e.grade(l, "grade")
	if e.get("paramIdx").Blank() {
		e.LeaveOut("paramIdx", "is missing, so Sentinel drops the rule")
	} else {
		e.argument(l, "paramIdx")
	}
	e.exceptions(l, "paramFlowItemList", "object", "count")
	if l.Algorithm != rules.Concurrency {
		l.Window = rules.Window(e.period("durationInSec", time.Second))
	}
	e.bucket(l, "burstCount", "maxQueueingTimeMs")
	e.scope(l)
	e.finishLimit(l)
}

// argument keys the limit on a call's argument. A request at a gateway has none.
func (e *entry) argument(l *rules.Limit, name string) {
	index, err := e.value(name).Int()
	if err != nil {
		e.Fail(name, err)
	}
	l.Key = []rules.Key{cmp.Or(e.im.Key, rules.Key(fmt.Sprint(rules.FromArg, ":", index)))}
	if e.im.Key == "" && e.im.KindOf(l.Resource).IsResource() {
		e.Note(name, "names a call's argument, which a request at the gateway does not have, so nothing is limited; "+
			"set the key to the header or parameter meant (--key)")
	}
}

func (e *entry) exceptions(l *rules.Limit, name, valueField, countField string) {
	for _, item := range e.get(name).Each() {
		value, count := item.Get(valueField), item.Get(countField)
		if value.Blank() || value.Kind != tree.Scalar || count.Blank() {
			e.Note(name, "has an item without %s or %s, which is skipped, as in Sentinel", valueField, countField)
			continue
		}
		threshold, err := count.Float()
		if err != nil {
			e.Fail(name, err)
		}
		if _, err := value.Float(); err == nil && valueField == "object" && item.Get("classType").Blank() {
			e.Note(name, "%s has no classType, so in Sentinel it matches only a string; Sluice compares text, so a number matches too", value)
		}
		switch other, repeated := l.Exceptions[value.Text]; {
		case threshold < 0:
			e.Note(name, "%s has a negative count and is skipped, as in Sentinel", value)
		case repeated && other != threshold:
			e.Note(name, "%s has several counts; the lowest is kept", value)
			l.Exceptions[value.Text] = min(other, threshold)
		case l.Exceptions == nil:
			l.Exceptions = map[string]float64{value.Text: threshold}
		default:
			l.Exceptions[value.Text] = threshold
		}
	}
}

// bucket reads the behaviour that hot-parameter and gateway rules share.
func (e *entry) bucket(l *rules.Limit, burstField, waitField string) {
	e.wholeThreshold(l, "count")
	if l.Algorithm == rules.Concurrency {
		return
	}
	switch behavior := e.enum("controlBehavior", behaviors); behavior {
	case behaviorPacing:
		e.pace(l, waitField)
		return
	case 0:
	default:
		e.Note("controlBehavior", "is %d, which Sentinel treats as 0", behavior)
	}
	e.burst(l, burstField)
}

// Sentinel's bucket refills once an interval, so with no burst it admits count
// an interval. That is our sliding window: our token bucket would admit twice
// that after a lull.
func (e *entry) burst(l *rules.Limit, name string) {
	if l.Threshold == 0 {
		return
	}
	if extra := e.amount(name); extra > 0 {
		l.Algorithm, l.Burst = rules.TokenBucket, l.Threshold+extra
		if len(l.Exceptions) > 0 {
			e.Note(name, "is added to each exception's count in Sentinel; in Sluice one burst serves every value")
		}
	}
}

// scope reads clusterMode of a flow or hot-parameter rule.
func (e *entry) scope(l *rules.Limit) {
	isCluster := e.flag("clusterMode")
	if isCluster && e.fallback(l) {
		return
	}
	e.notFallback(l)
	if isCluster {
		e.cluster(l)
	}
}

// cluster reads a rule whose counts are what Sentinel's own token server enforces.
func (e *entry) cluster(l *rules.Limit) {
	switch {
	case l.Algorithm == rules.Concurrency && len(l.Key) > 0:
		e.Note("clusterMode", "does not apply to concurrency, which is counted on each instance")
		return
	case l.Algorithm == rules.Concurrency:
		if e.Meant("clusterMode", "scope cluster, sliding-window", "scope instance, concurrency", "makes Sentinel's token server count this rule as a rate") {
			return
		}
		l.Algorithm = ""
	case l.Related != "":
		if e.Meant("clusterMode", "scope cluster", "scope instance, related", "makes Sentinel's token server ignore the related resource") {
			return
		}
		l.Related = ""
	}
	e.flowID(l)
	// A bare clusterMode, which Sentinel never ran, means one total for all.
	written := !e.get("clusterConfig.thresholdType").Blank()
	perClient, instances := e.isPerClient(), 1
	if n := e.sharedBy(); perClient && n > 1 && !e.im.asLoaded {
		instances, e.im.target.Instances = n, n
	}
	if perClient && instances == 1 && (written || l.FlowID > 0) {
		e.Note("clusterConfig.thresholdType",
			"is 0, so the total grows with the number of clients; it becomes a limit on each instance, with the same total and no flowId")
		l.FlowID = 0
		return
	}
	e.makeCluster(l)
	if window := e.period("clusterConfig.windowIntervalMs", time.Millisecond); len(l.Key) == 0 && l.Window == 0 {
		l.Threshold, l.Window = roundOff(l.Threshold*seconds(window)), rules.Window(window)
	} else if len(l.Key) > 0 && e.typ != GatewayFlow && l.Window != rules.DefaultWindow &&
		!e.Meant("durationInSec", "1s", l.Window, "is ignored by Sentinel's token server") {
		l.Window = 0
	}
	n := float64(instances)
	l.Threshold, l.Burst = l.Threshold*n, l.Burst*n
	for value := range l.Exceptions {
		l.Exceptions[value] *= n
	}
}

func (e *entry) flowID(l *rules.Limit) {
	if id := e.get("clusterConfig.flowId"); !id.Blank() {
		var err error
		if l.FlowID, err = id.Int(); err != nil {
			e.Fail("clusterConfig.flowId", err)
		}
	}
	if l.FlowID = max(l.FlowID, 0); l.FlowID == 0 && e.typ != GatewayFlow {
		e.repair("clusterConfig.flowId", "is missing, so Sentinel drops the rule")
	}
}

func (e *entry) makeCluster(l *rules.Limit) {
	l.Scope = rules.Cluster
	if l.WarmUp != 0 {
		e.Note("warmUpPeriodSec", "is ignored by Sentinel's token server")
		l.WarmUp = 0
	}
	if !e.flag("clusterConfig.fallbackToLocalWhenFail") && e.typ != GatewayFlow {
		l.Outage = rules.OutageOpen
	}
}

func (e *entry) isPerClient() bool { return e.enum("clusterConfig.thresholdType", thresholdTypes) == 0 }

// sharedBy returns the number of instances among which Sluice has shared a rule's counts, or 0 if the rule does not say.
func (e *entry) sharedBy() int { return int(min(e.amount("clusterConfig.sharedBy"), math.MaxInt32)) }

// Sentinel numbers flow rules and hot-parameter rules apart.
type flowID struct {
	id    int64
	keyed bool
}

func flowIDOf(l *rules.Limit) flowID { return flowID{l.FlowID, len(l.Key) > 0} }

// settleFlowID gives a cluster limit that has its name an ID that no other has.
func (im *importer) settleFlowID(l *rules.Limit) {
	written := l.FlowID
	for l.FlowID == 0 || cmp.Or(im.flowIDs[flowIDOf(l)], l.Name) != l.Name {
		l.FlowID = int64(crc32.ChecksumIEEE(fmt.Append(nil, l.Name, l.FlowID)))
	}
	im.flowIDs[flowIDOf(l)] = l.Name
	if written != 0 && written != l.FlowID {
		im.Note(0, "clusterConfig.flowId", "%d is taken, so the rule %q gets %d", written, l.Name, l.FlowID)
	}
}

// finishLimit names a limit after what it applies to and never after its
// numbers, so that the name outlasts a change of threshold.
func (e *entry) finishLimit(l *rules.Limit) {
	if l.Mode = e.mode; l.Window == rules.DefaultWindow {
		l.Window = 0
	}
	parts := []string{l.Resource, string(e.typ)}
	if len(l.Key) > 0 {
		l.Missing = rules.MissingSkip
		source, name := l.Key[0].Split()
		if source == rules.FromArg {
			name = "arg" + name
		}
		parts = append(parts, "per", cmp.Or(name, string(source)))
	}
	for _, part := range [][2]string{{"from", l.Origin}, {"by", l.Related}, {"via", l.Chain}} {
		if part[1] != "" {
			parts = append(parts, part[:]...)
		}
	}
	if l.Algorithm == rules.Concurrency {
		parts = append(parts, string(l.Algorithm))
	}
	if e.finish(l, &l.Meta, parts...) && l.Scope == rules.Cluster {
		e.im.settleFlowID(l)
	}
}

func seconds[D rules.Duration | rules.Window](d D) float64 { return time.Duration(d).Seconds() }

// roundOff removes the noise that scaling a rate up and down leaves.
func roundOff(f float64) float64 { return math.Round(f*1e6) / 1e6 }
