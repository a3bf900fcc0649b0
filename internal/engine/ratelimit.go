package engine

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/request"
)

// The fields of the IETF's draft "RateLimit header fields for HTTP". Each is a list, with an item for each limit.
const (
	RateLimitHeader = "RateLimit"
	PolicyHeader    = "RateLimit-Policy"
)

// policyText is what a limit's items can have ready.
type policyText struct {
	name  string // as a structured string
	usual string // the policy under the limit's own quota, or empty if that changes from one window to the next
}

func newPolicyText(name string, q *limit.Quota) policyText {
	text := policyText{name: structuredString(name)}
	if q.Calendar == nil {
		text.usual = string(appendPolicy([]byte(text.name), q, 0))
	}
	return text
}

// structuredString quotes text. Such a string holds only printable ASCII, so other bytes are written as in a URL.
func structuredString(text string) string {
	var ascii strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '%' {
			fmt.Fprintf(&ascii, "%%%02X", b)
		} else {
			ascii.WriteByte(b)
		}
	}
	return strconv.Quote(ascii.String())
}

func appendPolicy(to []byte, q *limit.Quota, now int64) []byte {
	permits, window := q.Capacity(), q.Span()
	switch {
	case q.Calendar != nil:
		start, end := q.Bounds(now)
		window = end - start
	case q.Algorithm == limit.TokenBucket && q.Threshold >= 1: // its capacity is the burst
		permits = q.Threshold
	case q.Algorithm == limit.TokenBucket && q.Threshold > 0:
		permits, window = 1, int64(min(float64(q.Window)/q.Threshold, float64(longestDebt)))
	}
	to = strconv.AppendInt(append(to, ";q="...), int64(permits), 10)
	if q.Algorithm == limit.Concurrency {
		return append(to, `;qu="concurrent-requests"`...)
	}
	if window < int64(time.Second) { // the draft has no shorter one
		return to
	}
	return strconv.AppendInt(append(to, ";w="...), Seconds(time.Duration(window)), 10)
}

// Headers is Verdict.Headers with the RateLimit fields. It allocates nothing for a call
// that passes, and the values hold until Headers is called again.
func (c *Call) Headers(set func(name, value string)) {
	c.headerText = c.headerText[:0]
	v := &c.verdict
	if v.Refusal != nil {
		c.LimitFields(func(name, value string) {
			if !v.Refusal.hasOwnHeader(name) {
				set(name, value)
			}
		})
		v.Headers(set)
		return
	}
	if v.Limited {
		set(LimitHeader, c.headerNumber(v.Limit))
		set(RemainingHeader, c.headerNumber(v.Remaining))
		set(ResetHeader, c.headerNumber(Seconds(v.Reset)))
		c.LimitFields(set)
	}
}

func (c *Call) headerNumber(n int64) string {
	start := len(c.headerText)
	c.headerText = strconv.AppendInt(c.headerText, n, 10)
	return request.View(c.headerText[start:])
}

// LimitFields gives add the RateLimit fields alone, if a limit had a say. They go beside any that others have written.
func (c *Call) LimitFields(add func(name, value string)) {
	if !c.verdict.Limited {
		return
	}
	text := c.headerText
	start := len(text)
	for i := range c.claims {
		if c.isTold(i) {
			text = c.claims[i].appendPolicy(separate(text, start), c.arrival)
		}
	}
	middle := len(text)
	for i := range c.claims {
		if cl := &c.claims[i]; c.isTold(i) && (!cl.isUnasked() || cl.outlay != nil) {
			text = cl.appendState(separate(text, middle), c.verdict.Refusal == nil)
		}
	}
	c.headerText = text
	if middle > start {
		add(PolicyHeader, request.View(text[start:middle]))
	}
	if len(text) > middle {
		add(RateLimitHeader, request.View(text[middle:]))
	}
}

// separate puts a comma after the items that a list has from start.
func separate(text []byte, start int) []byte {
	if len(text) > start {
		return append(text, ", "...)
	}
	return text
}

// isTold reports whether the caller hears of the claim at i. Of one limit's claims, which lie together, that is the one with least left.
func (c *Call) isTold(i int) bool {
	cl := &c.claims[i]
	if cl.shadow || !cl.checks() || cl.adaptive != nil {
		return false
	}
	for j := i - 1; j >= 0 && c.claims[j].limitRule == cl.limitRule; j-- {
		if c.claims[j].checks() && c.claims[j].room() <= cl.room() {
			return false
		}
	}
	for j := i + 1; j < len(c.claims) && c.claims[j].limitRule == cl.limitRule; j++ {
		if c.claims[j].checks() && c.claims[j].room() < cl.room() {
			return false
		}
	}
	return true
}

// isUnasked reports whether another limit refused before the ledger was asked. Only a pool then knows what is left.
func (cl *claim) isUnasked() bool { return cl.cluster != nil && cl.lacks > 0 }

// room orders claims by what they have left, with those that refused first.
func (cl *claim) room() float64 {
	if !cl.result.OK {
		return -1
	}
	return cl.result.Remaining
}

func (cl *claim) appendPolicy(to []byte, now int64) []byte {
	if cl.policy.usual != "" && !cl.isExcepted() {
		return append(to, cl.policy.usual...)
	}
	return appendPolicy(append(to, cl.policy.name...), cl.quota, now)
}

func (cl *claim) appendState(to []byte, charged bool) []byte {
	result := &cl.result
	if cl.isUnasked() {
		result = &cl.total
	}
	left, reset := result.Remaining, result.Reset
	switch {
	case !result.OK:
		left, reset = 0, result.Wait
	case !charged:
		left = min(left+cl.n, cl.quota.Capacity())
	}
	to = append(append(to, cl.policy.name...), ";r="...)
	to = strconv.AppendInt(to, int64(left), 10)
	if cl.inFlight {
		return to
	}
	return strconv.AppendInt(append(to, ";t="...), Seconds(time.Duration(reset)), 10)
}
