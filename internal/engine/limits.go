package engine

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// limitState is what a limit has counted. It outlives releases.
type limitState struct {
	lockRank  uint64 // its place in the lock order
	inFlight  bool   // counts calls at once, which no other algorithm can take over
	hasher    hasher
	table     limit.Table
	warmth    *limit.Warmth
	leases    *leases
	weights   *weights
	totals    *fairTotals
	limiters  *limiters
	switched  atomic.Pointer[limiters] // the same, once the limit has been both concurrency and adaptive
	placeCost atomic.Int64             // of a call when the limit was last concurrency, or zero
	// openTabs has each key's newest unanswered call, if the limit bans. Each map is under the lock of the shard with its index.
	openTabs [limit.Shards]map[uint64]*tab

	// As of the last release, and for Apply alone.
	definition limitDefinition
	terms      terms
}

// limitRule is a limit as one release has it.
type limitRule struct {
	rule
	*limitState
	identity   string // the same through renames
	quota      limit.Quota
	slowest    limit.Spec // to forget, with the exceptions and tiers
	cost       float64
	key        key
	simple     bool // every call that has the key counts under it alone
	hasLanes   bool // it is one count, which cores can spend from side by side
	keyFilter  *filter
	missing    rules.Missing
	keyless    *Refusal // for missing: reject
	exceptions *valueSet[*exception]
	tiers      *tiering
	origin     string // empty for every caller
	chain      string
	perMatch   bool // each resource that matches has its own quota
	role       role
	warmUp     time.Duration
	warmth     *limit.Warmth
	cluster    *clusterRule
	fair       *fairLimit
	adaptive   *limiters
	counting   *countingRule
	policy     policyText
}

type exception struct {
	quota      limit.Quota
	withinSite bool // an IPv6 range within a site, whose addresses are counted apart from the site
}

// role says what a call does with a limit. A related-resource limit is checked
// by calls to one resource and charged by calls to another.
type role uint8

const (
	checks role = 1 << iota
	charges
)

// limitUse is a limit as it stands on one resource.
type limitUse struct {
	*limitRule
	role role
}

func (u limitUse) checks() bool  { return u.role&checks != 0 }
func (u limitUse) charges() bool { return u.role&charges != 0 }

var algorithms = map[rules.Algorithm]limit.Algorithm{
	rules.SlidingWindow: limit.SlidingWindow,
	rules.FixedWindow:   limit.FixedWindow,
	rules.TokenBucket:   limit.TokenBucket,
	rules.LeakyBucket:   limit.LeakyBucket,
	rules.Concurrency:   limit.Concurrency,
	rules.Adaptive:      limit.Concurrency, // its quota only states its ceiling
}

func (c *compiler) addLimit(l rules.Limit) {
	identity := c.identities.Of(l.Name)
	state := c.inheritState(identity, l)
	if l.Mode == rules.Off {
		return
	}
	refusalSaying := func(message string) *Refusal {
		return newRefusal(l.Name, rules.KindLimit, http.StatusTooManyRequests, message, l.Refusal)
	}
	r := &limitRule{
		rule:       c.newRule(l.Mode, refusalSaying("Too many requests. Try again later.")),
		limitState: state,
		identity:   identity,
		cost:       float64(l.Cost),
		key:        newKey(l.Key),
		missing:    l.Missing,
		chain:      l.Chain,
		perMatch:   l.Regex,
		role:       checks | charges,
		warmUp:     time.Duration(l.WarmUp),
	}
	if l.Origin != rules.OriginDefault {
		r.origin = l.Origin
	}
	if l.KeyFilter != (rules.Filter{}) {
		r.keyFilter = new(newFilter(l.KeyFilter))
	}
	if l.Missing == rules.MissingReject {
		r.keyless = refusalSaying(fmt.Sprintf("The request must carry %s.", l.Key))
	}
	if l.WarmUp == 0 {
		state.warmth = nil
	} else if state.warmth == nil {
		state.warmth = new(limit.Warmth)
	}
	r.warmth = state.warmth // calls read the rule's copy, which no later release writes
	if l.Related != "" && l.Related != l.Resource {
		r.role = checks
		r.perMatch = false
		related := c.resource(l.Related)
		related.limits = append(related.limits, limitUse{r, charges})
		if l.Algorithm == rules.LeakyBucket {
			l.Algorithm = rules.TokenBucket // nobody queues for another resource's turn
		}
	}
	if l.Scope == rules.Cluster {
		c.makeCluster(r, &l)
	}
	if l.Algorithm == rules.Adaptive {
		c.makeAdaptive(r, &l)
	}
	state.noteSwitch(&l)
	r.setQuotas(&l)
	r.setTiers(&l)
	c.makeFair(r, &l)
	forEveryCall := r.keyFilter == nil && r.origin == "" && r.chain == "" && l.Related == ""
	oneQuota := r.exceptions == nil && r.tiers == nil && r.warmth == nil && r.cluster == nil
	r.simple = forEveryCall && oneQuota && len(r.key) <= 1 && !r.perMatch
	c.makeCounting(r, &l)
	r.hasLanes = r.simple && len(r.key) == 0 && r.fair == nil && r.quota.HasLanes() && !l.IsForEnvoy()
	r.policy = newPolicyText(l.Name, &r.quota)
	c.limits = append(c.limits, r)
	c.put(r, l.Resource, l.Regex)
}

// inheritState returns the counts that the last release had for l, or else new ones. A limit that is off keeps them too.
func (c *compiler) inheritState(identity string, l rules.Limit) *limitState {
	state := c.old.limitStates[identity]
	inFlight := l.CountsInFlight()
	if state == nil || state.inFlight != inFlight {
		last := state
		state = c.newLimitState(newHasher(), inFlight)
		if last != nil {
			state.weights = last.weights // who sends most is the same under any algorithm
		}
	}
	state.definition = limitDefinition{limit: &l}
	c.limitStates[identity] = state
	c.toTidy = append(c.toTidy, state)
	return state
}

func (c *compiler) makeCluster(r *limitRule, l *rules.Limit) {
	r.makeLeases()
	r.cluster = &clusterRule{leases: r.leases, outage: l.Outage, fraction: 1}
	if l.FlowID != 0 && l.Outage != rules.OutageOpen {
		r.cluster.byClients = new(l.Fallback())
	}
	if l.OutageThreshold > 0 {
		r.cluster.fraction = l.OutageThreshold / l.Threshold
	}
	own := newResource(l.Resource)
	own.limits = []limitUse{{r, r.role}}
	c.byClusterLimit[l.Name] = own
}

func (r *limitRule) setQuotas(l *rules.Limit) {
	spec := limit.Spec{Algorithm: algorithms[l.Algorithm], Threshold: l.Threshold, Window: l.Window.Length(), Burst: l.Burst}
	spec.Calendar = l.Window.In(l.TimeZone)
	spec.Amended = l.ReadsAnswer()
	if l.MaxWait != nil {
		spec.MaxWait = time.Duration(*l.MaxWait)
	}
	r.quota = spec.Quota()
	r.slowest = spec
	if len(l.Exceptions) > 0 {
		r.exceptions = new(valueSet[*exception])
	}
	for entry, threshold := range l.Exceptions {
		spec.Threshold = threshold
		e := &exception{quota: spec.Quota()}
		prefix, isRange := request.ParseRange(entry)
		e.withinSite = isRange && prefix.Bits() > ipv6Site
		r.noteSlowest(spec)
		r.exceptions.add(r.key, entry, e)
	}
}

func (r *limitRule) noteSlowest(spec limit.Spec) {
	if spec.Threshold > 0 && (spec.Threshold < r.slowest.Threshold || r.slowest.Threshold == 0) {
		r.slowest = spec
	}
}

func (r *limitRule) bind(to *resource) {
	to.limits = append(to.limits, limitUse{r, r.role})
	if r.origin != "" && r.origin != rules.OriginOther {
		if to.origins == nil {
			to.origins = map[string]bool{}
		}
		to.origins[r.origin] = true
	}
}
