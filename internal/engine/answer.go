package engine

import (
	"math"
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file counts calls by their answers. A call is charged as any other when it
// begins, so calls at once get no more than calls in a row, and the charge is put right when it is answered.

const (
	// MaxCost is the most that an answer can say it cost. Beyond it the value is taken for a mistake.
	MaxCost = 1e9
	// longestDebt bounds the time for which one answer can leave a token bucket empty.
	longestDebt = 24 * time.Hour
)

// Answer is how a call was answered, for the limits with countWhen or costFrom.
type Answer struct {
	// Status is HTTP's, or one that stands for it. With zero, no countWhen counts the call.
	Status int
	// Abandoned says that the caller left before the call had a true status. It counts under every countWhen.
	Abandoned bool
	// Cost, with HasCost, is what every costFrom charges. Without it each reads Header, which may be nil.
	Cost    int64
	HasCost bool
	Header  AnswerHeader
	// More says that trailers may follow, so a limit that finds no cost waits for the next Charge.
	More bool
}

// AnswerHeader reads a field by its canonical name, as an http.Header does.
type AnswerHeader interface{ Get(name string) string }

// countingRule is the part of a limit with countWhen, costFrom or banFor.
type countingRule struct {
	statuses   []int  // that count; all do if it is empty
	costHeader string // or empty
	ban        *banning
}

func (k *countingRule) readsAnswer() bool { return len(k.statuses) > 0 || k.costHeader != "" }

// countsSome reports whether the limit has countWhen.
func (r *limitRule) countsSome() bool { return r.counting != nil && len(r.counting.statuses) > 0 }

// countsOnlyFailures reports whether a call that succeeds gives its permits back.
func (r *limitRule) countsOnlyFailures() bool {
	return r.countsSome() && slices.Min(r.counting.statuses) >= http.StatusBadRequest
}

// tab is the part of a claim on such a limit.
type tab struct {
	takenAt int64
	open    bool // the call holds its permits, and is yet to be answered

	// For a limit that bans.
	name         countName
	shown        []byte // the key, as it may leave the instance
	bannedAt     int64
	bannedUntil  int64
	liftedAt     int64 // when a person reset the count, or zero
	permits      float64
	older, newer *tab // among the open ones of its count
}

func (c *compiler) makeCounting(r *limitRule, l *rules.Limit) {
	if !l.ReadsAnswer() && l.BanFor == 0 {
		return
	}
	_, header := l.CostFrom.Split()
	r.counting = &countingRule{statuses: l.CountWhen.Status, costHeader: textproto.CanonicalMIMEHeaderKey(header)}
	r.simple = false
	if l.BanFor != 0 {
		c.makeBanning(r, l)
	}
}

// openTab completes a claim on a limit with counting.
func (c *Call) openTab(cl *claim, in *member, now int64) {
	c.tabs = slices.Grow(c.tabs, 1)[:len(c.tabs)+1]
	cl.tab = &c.tabs[len(c.tabs)-1]
	*cl.tab = tab{shown: cl.tab.shown[:0]}
	if cl.counting.ban != nil {
		c.findBan(cl, in, now)
	}
}

// noteCharge follows the charging of a claim with a tab, whether or not it passed. The claim must be locked.
func (c *Call) noteCharge(cl *claim, passes bool, now int64) {
	if passes && cl.counting.readsAnswer() {
		cl.tab.open = true
		cl.tab.takenAt = cl.shard.Now()
		c.openTabs++
		if cl.counting.ban != nil {
			cl.hold()
		}
		return
	}
	if cl.counting.ban != nil {
		c.judgeArrival(cl, passes, now)
	}
}

// AwaitsAnswer reports whether some limit has yet to be told, by Charge, how the call was answered.
func (c *Call) AwaitsAnswer() bool { return c.openTabs > 0 }

// AwaitsCost reports whether one of those limits has costFrom.
func (c *Call) AwaitsCost() bool {
	if c.openTabs == 0 {
		return false
	}
	for i := range c.claims {
		if cl := &c.claims[i]; cl.counting != nil && cl.tab.open && cl.counting.costHeader != "" {
			return true
		}
	}
	return false
}

// Charge settles what a call that passed has cost. Call it before Finish, and before the caller has the answer.
// A call that is finished without it keeps the permits that it took, as one that was abandoned.
func (c *Call) Charge(answer Answer, now int64) {
	if c.openTabs == 0 {
		return
	}
	var judgements []chan struct{}
	for i := range c.claims {
		cl := &c.claims[i]
		if cl.counting == nil || !cl.tab.open {
			continue
		}
		permits, known := cl.permitsFor(&answer)
		if !known {
			continue
		}
		judged := c.closeTab(cl, permits, now)
		if judged != nil && !cl.shadow {
			judgements = append(judgements, judged)
		}
	}
	if len(judgements) > 0 { // so that the caller's next request finds the ban
		c.awaitLedger(judgements, longestWait)
	}
}

// permitsFor is what the claim comes to, unless that is yet to be said.
func (cl *claim) permitsFor(answer *Answer) (permits float64, known bool) {
	k := cl.counting
	counts := len(k.statuses) == 0 || answer.Abandoned || slices.Contains(k.statuses, answer.Status)
	if !counts {
		return 0, true
	}
	if k.costHeader == "" {
		return cl.n, true
	}
	cost, said := answer.cost(k.costHeader)
	if !said {
		return cl.n, !answer.More
	}
	if q := cl.quota; q.Algorithm == limit.TokenBucket {
		cost = min(cost, q.Capacity()+q.Threshold*longestDebt.Seconds()/q.Window.Seconds())
	}
	return cost, true
}

func (a *Answer) cost(header string) (cost float64, said bool) {
	switch {
	case a.HasCost:
		cost = float64(a.Cost)
	case a.Header == nil:
		return 0, false
	default:
		text := strings.TrimSpace(a.Header.Get(header))
		if text == "" { // an error would allocate
			return 0, false
		}
		parsed, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, false
		}
		cost = parsed
	}
	return math.Ceil(cost), cost >= 0 && cost <= MaxCost
}

// closeTab makes the claim's charge that many permits. If the ledger must say whether that starts a ban, judged closes once it has.
func (c *Call) closeTab(cl *claim, permits float64, now int64) (judged chan struct{}) {
	cl.tab.open = false
	c.openTabs--
	cl.shard.Lock(now)
	defer cl.shard.Unlock()
	switch {
	case permits < cl.n:
		cl.giveBack(cl.n-permits, now)
	case permits > cl.n:
		cl.takeMore(permits-cl.n, now)
	}
	if cl.counting.ban == nil {
		return nil
	}
	cl.letGo()
	if permits == 0 {
		return nil
	}
	keptAll := cl.keepInPool(permits, now)
	switch {
	case cl.isLeased():
		return cl.judgeByLedger(permits, now)
	case !cl.isHeardLate():
		cl.judgeAlone(permits, now)
	case keptAll:
		cl.beginBan(now)
	default:
		cl.countTry(permits, now)
	}
	return nil
}

// localQuota is the one under which the instance's own table counts the claim.
func (cl *claim) localQuota() *limit.Quota {
	if cl.cluster == nil {
		return cl.quota
	}
	return &cl.share
}

// isInTable reports whether the instance's own table has the permits of a claim that passed. It may not, under outage: open.
func (cl *claim) isInTable() bool { return cl.cluster == nil || cl.local.OK || cl.paid == fromLease }

// chargedLease is the lease through which the ledger has heard, or will hear, of a claim that passed. It may be nil.
func (cl *claim) chargedLease() *lease {
	if cl.cluster == nil || (cl.paid == fromShare && (!cl.quota.Long() || !cl.local.OK)) {
		return nil
	}
	return cl.lease
}

func (cl *claim) giveBack(n float64, now int64) {
	cl.chargePool(-n, cl.tab.takenAt)
	if cl.isInTable() {
		cl.shard.Refund(cl.hash, cl.localQuota(), n, cl.tab.takenAt)
	}
	if l := cl.chargedLease(); l != nil {
		l.Return(n, cl.tab.takenAt)
		l.amend(now)
	}
}

func (cl *claim) takeMore(n float64, now int64) {
	cl.chargePool(n, now)
	cl.shard.Take(cl.hash, cl.localQuota(), n)
	if l := cl.chargedLease(); l != nil {
		l.Overspend(n, now)
		l.amend(now)
	}
}

// amend tells the ledger at once what answers have changed, as the caller's next request may go to another instance.
func (l *lease) amend(now int64) {
	switch {
	case !l.Owes():
	case l.isAsking():
		l.amended = true
	case l.ledger.isAway() || l.failing(now):
		l.of.due.Store(true)
	default:
		l.send(new(l.Settle(now)), now)
	}
}
