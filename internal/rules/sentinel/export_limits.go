package sentinel

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func (x *exporter) placeLimit(written *rules.Limit) Type {
	l := written.WithDefaults()
	if len(l.Key) > 0 {
		if source, _ := l.Key[0].Split(); source == rules.FromArg {
			return ParamFlow
		}
		return GatewayFlow
	}
	switch fractionalPace := l.Algorithm == rules.LeakyBucket && l.Threshold != math.Trunc(l.Threshold); {
	case needsFlowRule(l) != "" || l.Regex || l.Scope == rules.Cluster || fractionalPace:
		return Flow
	case l.Resource == rules.AllTraffic:
		return System
	case x.Gateway:
		return GatewayFlow
	}
	return Flow
}

// needsFlowRule names a field of l that only flow rules have, or returns "".
func needsFlowRule(l rules.Limit) string {
	switch {
	case l.Origin != rules.OriginDefault:
		return "origin"
	case l.Related != "":
		return "related"
	case l.Chain != "":
		return "chain"
	case l.WarmUp != 0:
		return "warmUp"
	}
	return ""
}

func (x *exporter) limit(typ Type, l rules.Limit) object {
	if l.Window.IsCalendar() {
		x.refuse("window", "Sentinel has no window that follows the calendar")
		return object{}
	}
	if l.Cost != 1 {
		x.note("cost", "Sentinel charges a request 1, so the thresholds are divided by %d", l.Cost)
		cost := float64(l.Cost)
		l.Threshold, l.OutageThreshold, l.Burst, l.Cost = l.Threshold/cost, l.OutageThreshold/cost, l.Burst/cost, 1
		l.Exceptions = maps.Clone(l.Exceptions)
		for value := range l.Exceptions {
			l.Exceptions[value] /= cost
		}
	}
	if typ == System {
		return x.allTraffic(l)
	}
	o := x.about(l.Resource, l.Regex)
	o["grade"] = gradeRate
	if l.Algorithm == rules.Concurrency {
		o["grade"] = gradeConcurrency
	}
	if l.Regex && (l.Algorithm == rules.LeakyBucket || l.WarmUp != 0 || l.Scope == rules.Cluster) {
		x.refuse("regex", "Sentinel drops a regex rule that queues, warms up or is a cluster rule")
	}
	if typ == Flow {
		x.flow(o, l)
		return o
	}
	x.keyed(l)
	if typ == ParamFlow {
		x.paramFlow(o, l)
	} else {
		x.gatewayFlow(o, l)
	}
	return o
}

// rate is the threshold for one second, the only window that flow and system rules have.
func (x *exporter) rate(l rules.Limit) float64 {
	rate := l.Threshold / seconds(l.Window)
	if l.Algorithm == rules.LeakyBucket || l.Algorithm == rules.Concurrency || x.onlyFallsBack(l) {
		return rate
	}
	switch {
	case rate > 0 && rate < 1:
		x.refuse("window", "Sentinel counts this rule by the second, and would refuse everything at less than 1 a second")
	case l.Window != rules.DefaultWindow && l.Scope != rules.Cluster:
		x.note("window", "Sentinel counts this rule by the second, and admits %v in each", math.Trunc(rate))
	case l.Algorithm == rules.TokenBucket:
		x.note("algorithm", "Sentinel counts this rule in a one-second window, with no burst")
	}
	return rate
}

func (x *exporter) allTraffic(l rules.Limit) object {
	x.note("resource", "becomes a system rule, which counts all inbound traffic; version 1.8.6 does not enforce it")
	switch l.Algorithm {
	case rules.Concurrency:
		return object{"maxThread": int64(l.Threshold)}
	case rules.LeakyBucket:
		x.refuse("algorithm", "Sentinel cannot queue all traffic together; name a resource")
	default:
	}
	return object{"qps": x.rate(l)}
}

func (x *exporter) flow(o object, l rules.Limit) {
	rate, behavior := x.rate(l), 0
	o["count"], o["limitApp"], o["strategy"] = rate, l.Origin, 0
	if l.Related != "" {
		o["strategy"], o["refResource"] = strategyRelated, l.Related
	} else if l.Chain != "" {
		o["strategy"], o["refResource"] = strategyChain, l.Chain
	}
	if l.WarmUp != 0 {
		behavior |= behaviorWarmUp
		o["warmUpPeriodSec"] = x.whole("warmUp", l.WarmUp, time.Second)
		if rate > 0 && rate < 3 {
			x.refuse("warmUp", "below 3 a second, Sentinel never warms up and refuses everything")
		}
	}
	if l.Algorithm == rules.LeakyBucket {
		behavior |= behaviorPacing
		// Sentinel drops a rule whose wait is 0.
		o["maxQueueingTimeMs"] = max(x.pacing(l), 1)
		if rate > 0 && rate < 0.5 && !x.onlyFallsBack(l) {
			x.refuse("threshold", "pacing below 0.5 a second stops Sentinel 1.8.7 and later from loading any flow rule")
		}
	}
	o["controlBehavior"] = behavior
	x.cluster(o, l)
}

// pacing returns the wait in milliseconds.
func (x *exporter) pacing(l rules.Limit) int64 {
	if !x.onlyFallsBack(l) {
		x.noteGap(l.Threshold / seconds(l.Window))
	}
	return x.whole("maxWait", *l.MaxWait, time.Millisecond)
}

// noteGap says where Sentinel cannot keep a pace of so many a second.
func (x *exporter) noteGap(rate float64) {
	if gapMs := 1000 / rate; gapMs < 0.5 {
		x.note("threshold", "above 2,000 a second, only flow rules on Sentinel 1.8.7 or later limit at all")
	} else if math.Abs(math.Round(gapMs)-gapMs) > gapMs/20 {
		x.note("threshold", "Sentinel may round the gap between requests to %v ms", math.Round(gapMs))
	}
}

func (x *exporter) cluster(o object, l rules.Limit) {
	o["clusterMode"] = l.Scope == rules.Cluster
	if l.Scope != rules.Cluster {
		return
	}
	if l.FlowID == 0 {
		x.refuse("flowId", "is required: Sentinel's clients ask the token server by this number, which no rule of another app may have")
	}
	fallback := l.Fallback()
	config := object{"flowId": l.FlowID, "thresholdType": 1, "fallbackToLocalWhenFail": l.Outage != rules.OutageOpen}
	if len(l.Key) == 0 {
		// Sentinel cuts the window into ten.
		ms := 10 * x.whole("window", rules.Duration(l.Window), 10*time.Millisecond)
		config["windowIntervalMs"], l.Window = ms, rules.Window(scale(float64(ms), time.Millisecond))
	} else if s, ok := o["durationInSec"].(int64); ok {
		l.Window = rules.Window(scale(float64(s), time.Second))
	}
	isShared := x.Instances > 1 && l.Outage != rules.OutageOpen
	if isShared {
		// Only Import reads sharedBy.
		config["thresholdType"], config["sharedBy"] = 0, x.Instances
	}
	if x.TokenServer {
		config["limit"] = x.cutToFallback(o, l, fallback)
	} else if isShared {
		x.cutToShares(o)
	}
	x.noteFallback(l, o["count"].(float64))
	o["clusterConfig"] = config
}

// keyed checks what neither hot-parameter nor gateway rules can do.
func (x *exporter) keyed(l rules.Limit) {
	if field := needsFlowRule(l); field != "" {
		x.refuse(field, "Sentinel cannot combine this with a key")
	}
	if len(l.Key) > 1 {
		x.refuse("key", "Sentinel counts by one value, not by several combined")
	}
	if len(l.Key) == 1 && l.Key[0] != rules.Key(rules.FromIP) && l.Key[0] != rules.Key(rules.FromHost) && l.Missing != rules.MissingSkip {
		x.note("missing", "Sentinel does not limit a request that lacks the key")
	}
}

// bucket writes what hot-parameter and gateway rules share, under either's
// names. It returns the factor by which thresholds were scaled.
func (x *exporter) bucket(o object, l rules.Limit, windowField, burstField, waitField string) float64 {
	factor := 1.0
	if l.Algorithm != rules.Concurrency {
		window := x.whole("window", l.WindowOfARequest(), time.Second)
		o[windowField], o["controlBehavior"] = window, 0
		factor = float64(window) / seconds(l.Window)
	}
	exact := roundOff(l.Threshold * factor)
	count := math.Trunc(exact)
	o["count"] = count
	if count == 0 && exact > 0 {
		x.refuse("threshold", "Sentinel rounds it down to 0 and would refuse everything; use a longer window")
	} else if count != exact {
		x.note("threshold", "Sentinel rounds it down to %v", count)
	}
	switch {
	case l.Algorithm == rules.LeakyBucket:
		o["controlBehavior"], o[waitField] = behaviorPacing, x.pacing(l)
	case l.Burst >= count+1:
		o[burstField] = int32(min(l.Burst-count, math.MaxInt32))
	case l.Burst > 0 && l.Burst < count:
		x.note("burst", "Sentinel's bucket holds at least the threshold")
	}
	return factor
}

func (x *exporter) paramFlow(o object, l rules.Limit) {
	_, index := l.Key[0].Split()
	o["paramIdx"], _ = strconv.Atoi(index)
	factor := x.bucket(o, l, "durationInSec", "burstCount", "maxQueueingTimeMs")
	if l.KeyFilter != (rules.Filter{}) {
		x.refuse("keyFilter", "Sentinel cannot filter a call's arguments")
	}
	items := []object{}
	for _, value := range slices.Sorted(maps.Keys(l.Exceptions)) {
		count := int32(min(roundOff(l.Exceptions[value]*factor), math.MaxInt32))
		for _, class := range javaClasses(value) {
			items = append(items, object{"object": value, "classType": class, "count": count})
		}
	}
	o["paramFlowItemList"] = items
	x.cluster(o, l)
}

var decimal = regexp.MustCompile(`^-?\d+\.\d+$`)

// javaClasses lists the types that print as value: Sentinel compares type and
// value, where Sluice compares text.
func javaClasses(value string) []string {
	classes := []string{"java.lang.String"}
	if n, err := strconv.ParseInt(value, 10, 64); err == nil && strconv.FormatInt(n, 10) == value {
		if classes = append(classes, "long"); n >= math.MinInt32 && n <= math.MaxInt32 {
			classes = append(classes, "int")
		}
	} else if decimal.MatchString(value) {
		classes = append(classes, "double", "float")
	} else if value == "true" || value == "false" {
		classes = append(classes, "boolean")
	}
	return classes
}

func (x *exporter) gatewayFlow(o object, l rules.Limit) {
	o["resourceMode"] = 0
	if l.APIGroup || x.groups[l.Resource] {
		o["resourceMode"] = 1
	}
	x.bucket(o, l, "intervalSec", "burst", "maxQueueingTimeoutMs")
	if len(l.Key) == 0 {
		return
	}
	source, name := l.Key[0].Split()
	item := object{"parseStrategy": slices.Index(keySources, source)}
	switch {
	case !slices.Contains(keySources, source):
		x.refuse("key", "Sentinel's gateway counts only by ip, host, header, query or cookie")
	case l.Scope == rules.Cluster:
		x.refuse("scope", "Sentinel's gateway counts keys on each instance only")
	case l.Regex:
		x.refuse("regex", "Sentinel cannot combine this with a key")
	case len(l.Exceptions) > 0:
		x.refuse("exceptions", "Sentinel's gateway has no other threshold for single values")
	case source == rules.FromIP:
		x.note("key", "Sentinel counts by the socket's peer, which behind a proxy is the proxy")
	}
	if name != "" {
		item["fieldName"] = name
	}
	switch f := l.KeyFilter; {
	case f.Exact != "":
		item["pattern"], item["matchStrategy"] = f.Exact, matchExact
	case f.Contains != "":
		item["pattern"], item["matchStrategy"] = f.Contains, matchContains
	case f.Prefix != "": // Sentinel lacks the prefix strategy that it names
		item["pattern"], item["matchStrategy"] = regexp.QuoteMeta(f.Prefix)+".*", matchRegex
	case f.Regex != "":
		item["pattern"], item["matchStrategy"] = x.javaRegex("keyFilter", f.Regex), matchRegex
	}
	o["paramItem"] = item
}
