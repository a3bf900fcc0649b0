package rules

import (
	"slices"
	"time"
)

// This file has the fields by which a limit counts a call by its answer, and bans.

// CountWhen says which answers keep their permits. All others give them back.
type CountWhen struct {
	Status []int `json:"status,omitempty"`
}

// IsZero reports whether every call counts.
func (w CountWhen) IsZero() bool { return len(w.Status) == 0 }

// The range of BanFor.
const (
	MinBan = Duration(time.Second)
	MaxBan = Duration(30 * 24 * time.Hour)
)

// The statuses that can end a call.
const (
	lowestStatus  = 100
	highestStatus = 599
)

// ReadsAnswer reports whether what a call is charged depends on how it ends.
func (l *Limit) ReadsAnswer() bool { return !l.CountWhen.IsZero() || l.CostFrom != "" }

const whenCounted = "algorithm=sliding-window,fixed-window,token-bucket"

var countingSection = FormSection{Title: "Counting by the answer, and bans", Fields: []Field{
	{
		Path:    "countWhen.status",
		Export:  Refused("Sentinel counts every call, whatever its answer"),
		Preview: Unknowable("Recorded counts do not say which status each key was answered with. Try it in shadow, or with sluice replay."),
		Control: Commas, Label: "Count only answers with status", Example: "401, 403", When: whenCounted,
		Help: "A call holds its permit while it runs. Any other answer gives it back.",
	},
	{
		Path:    "costFrom",
		Export:  Refused("Sentinel cannot charge what an answer says"),
		Preview: Unknowable("Recorded counts do not say what each answer cost. Try it in shadow."),
		Label:   "Charge what the answer says in", Example: "header:X-Tokens-Used", When: whenCounted,
		Help: "Charged afterwards. An answer without a usable number costs the permits for each request.",
	},
	{
		Path:    "banFor",
		Export:  Noted("Sentinel bans nobody: a key passes again as soon as its window allows"),
		Preview: Estimated("Bans are left out: a key that spends its threshold is refused for longer."),
		Label:   "Ban a key for", Example: "15m", When: whenCounted,
		Help: "From the moment that its threshold is spent, on every instance.",
	},
}}

func (c checker) limitCounting(l *Limit) {
	if !l.CountWhen.IsZero() {
		c.countsPlainly("countWhen.status", l)
	}
	for i, status := range l.CountWhen.Status {
		if !c.between("countWhen.status", float64(status), lowestStatus, highestStatus) {
			break
		}
		if slices.Contains(l.CountWhen.Status[:i], status) {
			c.fail("countWhen.status", "has %d twice", status)
			break
		}
	}
	if l.CostFrom != "" {
		c.countsPlainly("costFrom", l)
		source, name := l.CostFrom.Split()
		if c.must(source == FromHeader, "costFrom", "must name a header of the answer, such as header:X-Tokens-Used") {
			c.headerName("costFrom", name)
		}
	}
	if l.BanFor != 0 {
		c.countsPlainly("banFor", l)
		c.must(len(l.Key) > 0, "banFor", "applies only to a limit with a key")
		c.must(l.BanFor >= MinBan && l.BanFor <= MaxBan, "banFor", "must be from 1s to 30d")
	}
}

// countsPlainly is for a field that needs a count to which permits can be added, and from which they can be taken back.
func (c checker) countsPlainly(field string, l *Limit) {
	counts := l.Algorithm == SlidingWindow || l.Algorithm == FixedWindow || l.Algorithm == TokenBucket
	c.must(counts, field, "applies only to algorithms sliding-window, fixed-window and token-bucket")
	c.must(l.Related == "" && l.WarmUp == 0 && len(l.FairBy) == 0, field, "cannot be combined with related, warmUp or fairBy")
}

func (l *linter) counting(limit *Limit) {
	if limit.BanFor != 0 && limit.Algorithm != TokenBucket && time.Duration(limit.BanFor) < limit.Window.Length() {
		l.warn("banFor", "is shorter than the window, so a key may still have no permit left when its ban ends")
	}
	if limit.BanFor != 0 && !limit.CountWhen.IsZero() && limit.Scope != Cluster {
		l.warn("scope", "counts failures on each instance apart, so a key gets its tries on every one before it is banned; use scope cluster")
	}
	if limit.FlowID != 0 && limit.ReadsAnswer() {
		l.warn("flowId", "the token server never hears how a call ended, so it counts every call of a Java client at its cost")
	}
}
