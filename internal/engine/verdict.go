package engine

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Verdict is the decision on a Call, and part of it.
type Verdict struct {
	// Refusal is nil if the call passes.
	Refusal *Refusal
	// RetryAfter is how long until every rule that refused could pass the call.
	// It is zero if waiting does not help.
	RetryAfter time.Duration
	// Wait is how long a call that passes must queue first.
	Wait time.Duration
	// Queued says that the call is not decided yet: it waits for a place, for Wait at most. Its caller must Await or Resume it.
	Queued bool
	// HeavyKey is the entry of the refusing rule's fairBy by which the caller is among those that send most. It holds no value.
	HeavyKey rules.Key
	// BannedUntil is when the ban that refused the call ends, in Unix seconds, or else zero.
	BannedUntil int64
	// Preflight says that the gateway is to answer by its route's cors, which may refuse. The call is under no rule, and in no count.
	Preflight bool

	// Limited says that the rest is set: for the limit that refused, or else for
	// the one with the least left.
	Limited   bool
	Limit     int64
	Remaining int64
	Reset     time.Duration
}

// The headers that tell a caller of a verdict.
const (
	LimitHeader     = "X-RateLimit-Limit"
	RemainingHeader = "X-RateLimit-Remaining"
	ResetHeader     = "X-RateLimit-Reset"
	ReasonHeader    = "X-RateLimit-Reason"
	BannedHeader    = "X-RateLimit-Banned-Until"
	HeavyKeyHeader  = "X-RateLimit-Heavy-Key"
)

// IsTighter reports whether the verdict leaves less than another limiter's headers say, or as little for longer.
func (v *Verdict) IsTighter(remaining, reset string) bool {
	if remaining == "" {
		return true
	}
	left, err := strconv.ParseFloat(remaining, 64)
	if err != nil {
		return true
	}
	if float64(v.Remaining) != left {
		return float64(v.Remaining) < left
	}
	seconds, _ := strconv.ParseFloat(reset, 64) // zero if it is not told
	return float64(Seconds(v.Reset)) >= seconds
}

// Seconds rounds d up, for Retry-After and X-RateLimit-Reset.
func Seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// Headers gives set each header that the verdict adds to the answer. A refusal's own replace the standard ones.
func (v *Verdict) Headers(set func(name, value string)) {
	if r := v.Refusal; r != nil && len(r.headers) > 0 {
		r.OwnHeaders(set)
		v.standardHeaders(func(name, value string) {
			if !r.hasOwnHeader(name) {
				set(name, value)
			}
		})
		return
	}
	v.standardHeaders(set)
}

func (v *Verdict) standardHeaders(set func(name, value string)) {
	if v.Limited {
		set(LimitHeader, strconv.FormatInt(v.Limit, 10))
		set(RemainingHeader, strconv.FormatInt(v.Remaining, 10))
		set(ResetHeader, strconv.FormatInt(Seconds(v.Reset), 10))
	}
	if v.RetryAfter > 0 {
		set("Retry-After", strconv.FormatInt(Seconds(v.RetryAfter), 10))
	}
	if v.BannedUntil != 0 {
		set(BannedHeader, time.Unix(v.BannedUntil, 0).UTC().Format(time.RFC3339))
	}
	if r := v.Refusal; r != nil {
		headers := [...][2]string{
			{ReasonHeader, r.Rule}, {HeavyKeyHeader, string(v.HeavyKey)}, {"Location", r.Redirect}, {"Content-Type", r.ContentType},
		}
		for _, header := range headers {
			if header[1] != "" {
				set(header[0], header[1])
			}
		}
	}
}

func (r *Refusal) hasOwnHeader(name string) bool {
	return slices.ContainsFunc(r.headers, func(own [2]string) bool { return strings.EqualFold(own[0], name) })
}

// OwnHeaders gives set each header that the rule's author wrote for the refusal.
func (r *Refusal) OwnHeaders(set func(name, value string)) {
	for _, header := range r.headers {
		set(header[0], header[1])
	}
}

// SetHeaders sets the verdict's Headers in h. A pass leaves the tighter figures of an outer layer.
func (v *Verdict) SetHeaders(h http.Header) {
	if v.Refusal != nil || (v.Limited && v.IsTighter(h.Get(headerKey(RemainingHeader)), h.Get(headerKey(ResetHeader)))) {
		v.Headers(func(name, value string) { h[headerKey(name)] = []string{value} })
	}
}

// AddLimitFields adds copies of the call's LimitFields to h.
func (c *Call) AddLimitFields(h http.Header) {
	c.headerText = c.headerText[:0]
	c.LimitFields(func(name, value string) {
		key := headerKey(name)
		h[key] = append(h[key], strings.Clone(value))
	})
}

// headerKeys has the names on each answer as an http.Header spells them, which it would allocate each time.
var headerKeys = func() map[string]string {
	keys := map[string]string{}
	for _, name := range []string{LimitHeader, RemainingHeader, ResetHeader, RateLimitHeader, PolicyHeader} {
		keys[name] = http.CanonicalHeaderKey(name)
	}
	return keys
}()

func headerKey(name string) string {
	if key, known := headerKeys[name]; known {
		return key
	}
	return http.CanonicalHeaderKey(name)
}

// Refusal is a rule's ready-made answer. It is shared, so do not change it.
type Refusal struct {
	Rule        string // empty for a malformed request
	Kind        rules.Kind
	Status      int
	Message     string
	Body        []byte
	ContentType string
	Redirect    string

	headers [][2]string // the rule's own, by name
}

var (
	malformedPath = newRefusal("", "", http.StatusBadRequest, "The path is malformed.", rules.Answer{})
	ambiguousPath = newRefusal("", "", http.StatusBadRequest, "The path can be read in too many ways.", rules.Answer{})
)

func newRefusal(rule string, kind rules.Kind, status int, message string, custom rules.Answer) *Refusal {
	if custom.Redirect != "" {
		status = http.StatusFound
	}
	r := &Refusal{
		Rule: rule, Kind: kind, Message: message, Status: cmp.Or(custom.Status, status),
		Body: []byte(custom.Body), ContentType: custom.ContentType, Redirect: custom.Redirect,
	}
	for _, name := range slices.Sorted(maps.Keys(custom.Headers)) {
		r.headers = append(r.headers, [2]string{name, custom.Headers[name]})
	}
	switch {
	case r.Status == http.StatusNoContent || r.Status == http.StatusNotModified: // these have no body
	case custom.Body == "":
		r.Body, _ = json.Marshal(struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
		}{r.Status, message})
		r.ContentType = "application/json"
	case r.ContentType != "": // the author's own
	case json.Valid(r.Body):
		r.ContentType = "application/json"
	default:
		r.ContentType = http.DetectContentType(r.Body)
	}
	return r
}
