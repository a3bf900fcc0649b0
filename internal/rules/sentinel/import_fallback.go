package sentinel

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// The counts of a rule for Sluice's token server are only a client's fallback, and never become a
// threshold. Its totals come from clusterConfig.limit or, if a dashboard has stripped that, from the
// existing limit. An edit of the counts has no certain meaning, so it is refused.

const totalsField = "clusterConfig.limit"

// A subject is what a limit counts. It outlasts a dashboard, which drops names and renumbers flowIds.
type subject struct{ resource, key, origin, chain string }

func subjectOf(l *rules.Limit) subject {
	return subject{l.Resource, fmt.Sprint(l.Key), l.WithDefaults().Origin, l.Chain}
}

// history is what an import knows of the lists that its files may be edits of.
type history struct {
	now          Target
	publishedFor []Target // none if that is not known
	limits       map[subject][]*rules.Limit
	found        map[*rules.Limit]bool // those whose rule has been read
	others       map[listedCount]int   // the line of a new rule that was read as no fallback
}

type listedCount struct {
	typ   Type
	count float64
}

func newHistory(existing *rules.Set) history {
	h := history{limits: map[subject][]*rules.Limit{}, found: map[*rules.Limit]bool{}, others: map[listedCount]int{}}
	if existing != nil {
		for _, l := range existing.Limits {
			if enforces(l) {
				h.limits[subjectOf(l)] = append(h.limits[subjectOf(l)], l)
			}
		}
	}
	return h
}

func (h *history) hasTokenServer() bool {
	return h.now.TokenServer || slices.ContainsFunc(h.publishedFor, func(t Target) bool { return t.TokenServer })
}

// counts is all that a rule says of how much one client admits.
type counts struct {
	count, burst float64
	exceptions   string
	perClient    bool
}

// written returns the rule that l is published as.
func (t Target) written(l *rules.Limit) object {
	_, write := (&exporter{Target: t}).place(l)
	return write()
}

func (t Target) countsOf(l *rules.Limit) counts {
	o, exceptions := t.written(l), map[string]float64{}
	for _, item := range exceptionItems(o) {
		exceptions[item["object"].(string)] = asFloat(item["count"])
	}
	config, _ := o["clusterConfig"].(object)
	return counts{asFloat(o["count"]), asFloat(o["burstCount"]), fmt.Sprint(exceptions), config["thresholdType"] == 0}
}

func asFloat(number any) float64 {
	if n, ok := number.(int32); ok {
		return float64(n)
	}
	f, _ := number.(float64)
	return f
}

// fallback reads a cluster rule whose counts are, or may be, a fallback. It reports whether the rule is one.
func (e *entry) fallback(l *rules.Limit) bool {
	if e.im.asLoaded || l.Algorithm == rules.Concurrency {
		return false
	}
	read := counts{count: e.number("count"), exceptions: fmt.Sprint(l.Exceptions), perClient: e.isPerClient()}
	if len(l.Key) > 0 {
		read.burst = e.amount("burstCount")
	}
	existing := slices.DeleteFunc(slices.Clone(e.im.limits[subjectOf(l)]), func(old *rules.Limit) bool { return old.Scope != rules.Cluster })
	isStrippedShare := read.perClient && e.sharedBy() == 0 && !e.get("clusterConfig.flowId").Blank()
	looksLikeOne := len(e.im.publishedFor) == 0 && (read.count == 0 || isStrippedShare)
	switch {
	case !e.get(totalsField).Blank():
		e.statedFallback(l, read, existing)
	case len(existing) > 0 && (e.im.hasTokenServer() || looksLikeOne):
		e.strippedFallback(l, read, existing)
	case read.count == 0 && e.im.hasTokenServer():
		e.Fail("count", tree.Errorf("is 0, which may be only a client's fallback, and Sluice has no limit on this resource and key; "+
			"write the total in clusterConfig.limit.threshold, or overwrite the edit"))
	default:
		return false
	}
	return true
}

func (e *entry) statedFallback(l *rules.Limit, read counts, existing []*rules.Limit) {
	e.flowID(l)
	e.makeCluster(l)
	e.restore(l, e.statedTotals())
	if e.Failed() || e.LeftOut() || len(e.Faults(l)) > 0 {
		return // finish says why
	}
	target := Target{Instances: max(e.sharedBy(), 1), TokenServer: true}
	for _, old := range existing {
		if old.Name == e.text("name") {
			e.im.found[old] = true
		}
	}
	// If the totals were edited, the counts are still those of the existing limit.
	if !slices.ContainsFunc(append(existing, l), func(l *rules.Limit) bool { return target.countsOf(l) == read }) {
		e.refuseCounts()
	}
}

func (e *entry) strippedFallback(l *rules.Limit, read counts, existing []*rules.Limit) {
	e.flowID(l)
	e.makeCluster(l)
	l.Window = e.clusterWindow(l)
	// Several limits on one subject are told apart by what is left of them.
	existing = preferring(existing, func(old *rules.Limit) bool { return old.Name == e.text("name") })
	existing = preferring(existing, func(old *rules.Limit) bool { return old.WithDefaults().Window == l.Window })
	existing = preferring(existing, func(old *rules.Limit) bool { return e.wasPublishedAs(old, read) })
	old := existing[0]
	switch unedited := e.wasPublishedAs(old, read); {
	case !unedited && len(e.im.publishedFor) == 0:
		e.Fail("count", tree.Errorf("may be only a client's fallback for the limit %q, which has the same resource and key; "+
			"remove one of the two, or overwrite the edit", old.Name))
	case !unedited:
		e.refuseCounts()
	case len(existing) > 1 || e.im.found[old]:
		e.Fail(totalsField, tree.Errorf("is missing, and nothing else tells which limit on this resource and key the rule stands for; "+
			"make the change in Sluice, and overwrite the edit"))
	}
	e.im.found[old] = true
	config, _ := Target{TokenServer: true}.written(old)["clusterConfig"].(object)
	t, _ := config["limit"].(totals)
	e.restore(l, t)
	if l.FlowID = old.FlowID; e.text("name") == "" {
		l.Name = old.Name
	}
}

// preferring keeps the limits that fit, or all if none does.
func preferring(limits []*rules.Limit, fits func(*rules.Limit) bool) []*rules.Limit {
	if !slices.ContainsFunc(limits, fits) {
		return limits
	}
	return slices.DeleteFunc(limits, func(l *rules.Limit) bool { return !fits(l) })
}

func (e *entry) wasPublishedAs(old *rules.Limit, read counts) bool {
	targets := e.im.publishedFor
	if len(targets) == 0 {
		targets = []Target{{Instances: e.im.now.Instances, TokenServer: true}, {Instances: e.im.now.Instances}}
	}
	return slices.ContainsFunc(targets, func(t Target) bool {
		if n := e.sharedBy(); n > 0 {
			t.Instances = n
		}
		return t.countsOf(old) == read
	})
}

func (e *entry) refuseCounts() {
	e.Fail("count", tree.Errorf("the counts or thresholdType are not as Sluice published them, and are only a client's fallback; "+
		"change the limit in Sluice, and overwrite the edit"))
}

func (e *entry) statedTotals() totals {
	stated := e.get(totalsField)
	number := func(n *tree.Node) float64 {
		if n.Blank() {
			return 0
		}
		f, err := n.Float()
		if err != nil {
			e.Fail(totalsField, err)
		}
		return f
	}
	if stated.Get("threshold").Blank() {
		e.Fail(totalsField, tree.Errorf("needs a threshold"))
	}
	t := totals{
		Threshold: number(stated.Get("threshold")), BurstCount: number(stated.Get("burstCount")),
		OutageThreshold: number(stated.Get("outageThreshold")), Exceptions: map[string]float64{},
	}
	if closed := stated.Get("closed"); !closed.Blank() {
		var err error
		if t.Closed, err = closed.Bool(); err != nil {
			e.Fail(totalsField, err)
		}
	}
	if exceptions := stated.Get("exceptions"); !exceptions.Blank() {
		for i := range exceptions.Items {
			t.Exceptions[exceptions.Items[i].Key] = number(&exceptions.Items[i])
		}
	}
	return t
}

func (e *entry) clusterWindow(l *rules.Limit) rules.Window {
	if window := e.period("clusterConfig.windowIntervalMs", time.Millisecond); len(l.Key) == 0 {
		return rules.Window(window)
	}
	return l.Window
}

// restore puts totals in the place of all that l has taken from the counts.
func (e *entry) restore(l *rules.Limit, t totals) {
	e.im.target.TokenServer = true
	l.Threshold, l.Window, l.Exceptions = t.Threshold, e.clusterWindow(l), nil
	if len(t.Exceptions) > 0 {
		l.Exceptions = t.Exceptions
	}
	if l.Algorithm != rules.LeakyBucket {
		l.Algorithm, l.Burst = "", 0
		if t.BurstCount > 0 {
			l.Algorithm, l.Burst = rules.TokenBucket, t.Threshold+t.BurstCount
		}
	}
	switch {
	case l.Outage == rules.OutageOpen:
	case t.Closed:
		l.Outage = rules.OutageClosed
	default:
		l.OutageThreshold = min(t.OutageThreshold, t.Threshold)
	}
}

var errFormerFallback = tree.Errorf("is only a client's fallback for a cluster limit, which this rule no longer matches; " +
	"make the change in Sluice, and overwrite the edit")

// notFallback checks a rule whose count is about to become its threshold.
func (e *entry) notFallback(l *rules.Limit) {
	if e.im.asLoaded {
		return
	}
	if !e.get(totalsField).Blank() {
		e.Fail("count", errFormerFallback)
		return
	}
	count := e.number("count")
	isOld := func(old *rules.Limit) bool {
		return old.Scope != rules.Cluster && Target{}.countsOf(old).count == count
	}
	if !slices.ContainsFunc(e.im.limits[subjectOf(l)], isOld) {
		e.im.others[listedCount{e.typ, count}] = e.node.Line
	}
}

// checkLostLimits refuses a new rule that has the count of a limit whose own rule is gone. It is that rule, edited past recognition.
func (im *importer) checkLostLimits() {
	for _, target := range im.publishedFor {
		for _, old := range im.Existing.Limits {
			if !target.TokenServer || old.Scope != rules.Cluster || im.found[old] {
				continue
			}
			listed := listedCount{target.ListOf(old), target.countsOf(old).count}
			if line, ok := im.others[listed]; ok {
				delete(im.others, listed)
				im.Fail(rules.Problem{Line: line, Rule: old.Name, Field: "count"}.Because(errFormerFallback))
			}
		}
	}
}
