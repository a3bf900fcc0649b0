package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// clusterRule is the part of a limit with scope cluster. The limit's own table
// runs alongside at the instance's share, so it is up to date when it has to take over.
type clusterRule struct {
	*leases
	outage   rules.Outage
	fraction float64 // of the threshold that holds in an outage
}

// sharing is the part of a claim on a cluster limit.
type sharing struct {
	in        *member
	given     string // the key's value, in place of the request's
	lease     *lease
	share     limit.Quota
	local     limit.Result // at that share
	lacks     float64      // that only the ledger can give
	deadline  int64        // for that
	waited    bool
	probation bool // so the share has a say too
	source    permitSource
}

type permitSource uint8

const (
	fromShare permitSource = iota
	fromLease
	onCredit // from the share, and then from the Ask that is out
)

// checkShared is Shard.Check for a cluster limit. A claim that lacks permits is
// OK for now, and is checked again once the ledger has answered.
func (c *Call) checkShared(cl *claim, now int64) limit.Result {
	s, link := cl.sharing, c.engine.link.Load()
	s.lacks, s.source = 0, fromShare
	if link == nil || cl.quota.Never(cl.n) {
		// An instance that has left has spent its part, for as long as that counts.
		s.share = cl.quota.Scaled(1/c.engine.peerCount(cl.quota.Horizon(now)), cl.n)
		s.local = cl.shard.Check(cl.hash, &s.share, cl.n)
		return s.local
	}
	away, share := link.away.Load() != nil, 0.0
	if s.lease == nil {
		s.lease = c.leaseFor(cl, link, !away || cl.quota.Long())
	}
	failing := false
	if l := s.lease; l != nil {
		l.follow(cl.limitRule, cl.quota, cl.quota != &cl.limitRule.quota)
		l.usedAt, share, failing = now, l.Share(), l.failing(now)
	}
	s.share = cl.quota.Shared(share, c.engine.peerCount(now), cl.n)
	if cl.cluster.fraction < 1 && (away || failing) {
		s.share = s.share.Scaled(cl.cluster.fraction, cl.n)
	}
	s.local = cl.shard.Check(cl.hash, &s.share, cl.n)
	if away {
		return cl.alone()
	}
	if failing {
		cl.cluster.aloneAt.Store(now)
		s.lease.probe(s.local.Reset, now)
		return cl.alone()
	}
	return c.checkLease(cl, link, now)
}

// checkLease is checkShared while the ledger answers, however slowly.
func (c *Call) checkLease(cl *claim, link *link, now int64) limit.Result {
	s, l := cl.sharing, cl.lease
	s.probation = link.onProbation(cl.quota.Span(), now) || now < l.wholeAt
	if s.probation && !s.local.OK {
		return s.local
	}
	// A shadow rule holds nobody up for long.
	exact := cl.quota.Long() && !cl.shadow
	if !exact && l.lags(now) && cl.cluster.outage == rules.OutageShare {
		l.wholeAt = now + min(cl.quota.Span(), int64(longestProbation))
		return cl.onCredit(now)
	}
	result, lacks := l.Check(cl.n, c.arrival, now)
	if lacks == 0 {
		s.source = fromLease
		if s.probation && result.OK {
			result.Wait = max(result.Wait, s.local.Wait)
		}
		return result
	}
	patience := c.patience(exact)
	s.deadline = c.arrival + patience
	if now < s.deadline && (exact || l.answered == nil || now-l.askedAt < patience) {
		s.lacks, c.lacking = lacks, true
		return limit.Result{OK: true}
	}
	// A short delay is no reason to go over a limit that is at its total, or over a long window that may be.
	atStake := c.engine.peerCount(now) * (l.owed + cl.n)
	risky := l.Scarce(atStake, now) || exact && !l.Plenty(atStake, now)
	if risky && cl.cluster.outage != rules.OutageOpen {
		if exact {
			cl.cluster.aloneAt.Store(now)
		}
		return limit.Result{Wait: int64(ledgerTimeout)}
	}
	return cl.onCredit(now)
}

func (c *Call) patience(exact bool) int64 {
	longest := longestWait
	if exact {
		longest = longWindowWait
	}
	return int64(min(cmp.Or(c.Patience, longest), longest))
}

// onCredit decides without the ledger, which is charged afterwards.
func (cl *claim) onCredit(now int64) limit.Result {
	cl.cluster.aloneAt.Store(now)
	cl.source = onCredit
	return cl.alone()
}

// alone decides without the ledger.
func (cl *claim) alone() limit.Result {
	switch cl.cluster.outage {
	case rules.OutageOpen:
		return limit.Result{OK: true, Remaining: cl.quota.Capacity()}
	case rules.OutageClosed:
		return limit.Result{Wait: int64(time.Second)}
	default:
		return cl.local
	}
}

func (c *Call) leaseFor(cl *claim, link *link, create bool) *lease {
	l := cl.cluster.byShard[limit.ShardIndex(cl.hash)][cl.hash]
	if l == nil && create {
		l = cl.newLease(link, cl.hash, c.ledgerKey(cl))
	}
	return l
}

// ledgerKey names the claim's count as every instance does. It tells apart what
// identify does, and is hashed so that no secret leaves the instance.
func (c *Call) ledgerKey(cl *claim) string {
	c.given = cl.given
	var kind byte
	var text []byte
	switch value := c.keyValue(cl.key, cl.in); {
	case value != "":
		kind, text = 'v', []byte(c.canonical(cl.key, value))
		if cl.key.isOnly(fromIP) && cl.exceptions != nil {
			if e, ok := cl.exceptions.findAddr(c.keyClient()); ok && e.host {
				kind = 'h'
			}
		}
	case len(cl.key) > 0 && cl.missing == rules.MissingIP:
		kind, text = 'i', appendClient(nil, c.client())
	}
	var resource, origin string
	if cl.perMatch {
		resource = cl.in.id
	}
	if cl.origin == rules.OriginOther {
		origin = c.origin()
	}
	if kind == 0 && resource+origin == "" {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %s", kind, resource, origin, text))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

// awaitLeases asks the ledger for what the claims lack, and waits with no lock held.
func (c *Call) awaitLeases(now int64) {
	var answers []chan struct{}
	deadline := int64(math.MaxInt64)
	for i := range c.claims {
		cl := &c.claims[i]
		if cl.cluster == nil || cl.lacks == 0 {
			continue
		}
		l := cl.lease
		if !cl.waited {
			cl.waited, l.waiting = true, l.waiting+cl.n
		}
		if l.answered == nil {
			l.ask(l.waiting-cl.n+cl.lacks, cl.lacks, cl.local.Reset, now)
		}
		answers, deadline = append(answers, l.answered), min(deadline, cl.deadline)
	}
	c.unlockClaims()
	timeout := time.NewTimer(time.Duration(deadline - now))
	defer timeout.Stop()
	if c.OnWait != nil {
		c.OnWait()
	}
	for _, answered := range answers {
		select {
		case <-answered:
		case <-timeout.C:
			return
		}
	}
}

// settleShared is Shard.Take for a cluster limit, and is called for a refused call too.
func (c *Call) settleShared(cl *claim, passes bool, now int64) {
	s, l := cl.sharing, cl.lease
	if passes && (s.local.OK || s.source == fromLease && s.share.Algorithm != limit.LeakyBucket) {
		cl.shard.Take(cl.hash, &s.share, cl.n)
	}
	long := cl.quota.Long()
	switch {
	case !passes || s.source != fromLease || s.probation:
	case long: // the table is what the ledger is told if it loses the count
		cl.shard.Level(cl.hash, &s.share, now+cl.result.Reset)
	default:
		cl.shard.Deplete(cl.hash, &s.share, now+cl.result.Reset)
	}
	if l == nil {
		return
	}
	if s.waited {
		l.waiting -= cl.n
	}
	switch {
	case s.source == fromShare && passes && long && s.local.OK:
		l.miss(cl.n, now)
	case s.source == onCredit && passes && l.answered != nil:
		l.owed += cl.n
		l.Demand(cl.n)
	case s.source == onCredit && passes && (long || l.lags(now)):
		l.owed += cl.n
		l.ask(0, cl.n, s.local.Reset, now)
	case s.source == fromLease && passes:
		l.Take(cl.n, c.arrival, now)
		fallthrough
	case s.source == fromLease && !cl.result.OK:
		l.Demand(cl.n)
		if l.answered == nil && l.Low(now) {
			l.ask(0, cl.n, s.local.Reset, now)
		}
	}
	if s.waited && l.waiting == 0 {
		l.scheduleSettling(now)
	}
}
