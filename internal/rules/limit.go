package rules

import (
	"cmp"
	"time"
)

// Algorithm says how a limit counts.
type Algorithm string

// The algorithms. The zero value is a sliding window.
const (
	SlidingWindow Algorithm = "sliding-window"
	FixedWindow   Algorithm = "fixed-window"
	TokenBucket   Algorithm = "token-bucket"
	LeakyBucket   Algorithm = "leaky-bucket"
	Concurrency   Algorithm = "concurrency"
)

// Missing says what a keyed limit does with a request that lacks the key.
type Missing string

// The choices for Missing. The zero value counts by client address.
const (
	MissingIP     Missing = "ip"
	MissingSkip   Missing = "skip"
	MissingShared Missing = "shared"
	MissingReject Missing = "reject"
)

// Scope says whether a threshold holds for each instance or for all together.
type Scope string

// The scopes. The zero value is each instance.
const (
	Instance Scope = "instance"
	Cluster  Scope = "cluster"
)

// Outage says what a cluster limit does while Redis is away.
type Outage string

// The choices for Outage. The zero value keeps each instance's share.
const (
	OutageShare  Outage = "share"
	OutageOpen   Outage = "open"
	OutageClosed Outage = "closed"
)

// Origins with a meaning of their own. The zero value is every caller.
const (
	OriginDefault = "default"
	OriginOther   = "other" // each caller that no limit on the resource names, counted apart
)

// Limit caps how often, or how many at once, a resource may be entered.
type Limit struct {
	Meta
	Resource   string             `json:"resource"`
	Regex      bool               `json:"regex,omitempty"`    // Resource is a pattern; each match has its own quota
	APIGroup   bool               `json:"apiGroup,omitempty"` // Resource is an API group that only a Java gateway defines
	Key        []Key              `json:"key,omitempty"`
	KeyFilter  Filter             `json:"keyFilter,omitzero"` // other values are not limited
	Missing    Missing            `json:"missing,omitempty"`
	Algorithm  Algorithm          `json:"algorithm,omitempty"`
	Threshold  float64            `json:"threshold"`
	Window     Duration           `json:"window,omitempty"`
	Burst      float64            `json:"burst,omitempty"` // zero follows the threshold, an exception's too
	MaxWait    *Duration          `json:"maxWait,omitempty"`
	WarmUp     Duration           `json:"warmUp,omitempty"`
	Cost       int                `json:"cost,omitempty"`
	Exceptions map[string]float64 `json:"exceptions,omitempty"`
	Origin     string             `json:"origin,omitempty"`
	Related    string             `json:"related,omitempty"` // count this resource's traffic instead
	Chain      string             `json:"chain,omitempty"`   // apply only within a call that entered at this resource
	Refusal    Answer             `json:"refusal,omitzero"`
	Scope      Scope              `json:"scope,omitempty"`
	Outage     Outage             `json:"outage,omitempty"`
	// OutageThreshold is a lower total that holds while Redis is away.
	OutageThreshold float64 `json:"outageThreshold,omitempty"`
	FlowID          int64   `json:"flowId,omitempty"` // names a cluster limit to Java Sentinel clients
	Mode            Mode    `json:"mode,omitempty"`
}

// Answer replaces the standard refusal.
type Answer struct {
	Status      int               `json:"status,omitempty"`
	Body        string            `json:"body,omitempty"`
	ContentType string            `json:"contentType,omitempty"`
	Redirect    string            `json:"redirect,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
}

// IsZero reports whether nothing is set.
func (a Answer) IsZero() bool {
	return a.Status == 0 && a.Body == "" && a.ContentType == "" && a.Redirect == "" && len(a.Headers) == 0
}

// Kind implements Rule.
func (*Limit) Kind() Kind { return KindLimit }

// WithDefaults returns the limit with the values in force filled in.
func (l Limit) WithDefaults() Limit {
	l.Algorithm = cmp.Or(l.Algorithm, SlidingWindow)
	l.Missing = cmp.Or(l.Missing, MissingIP)
	l.Window = cmp.Or(l.Window, Duration(time.Second))
	l.Cost = cmp.Or(l.Cost, 1)
	l.Origin = cmp.Or(l.Origin, OriginDefault)
	l.Scope = cmp.Or(l.Scope, Instance)
	l.Outage = cmp.Or(l.Outage, OutageShare)
	l.Mode = cmp.Or(l.Mode, Enforce)
	if l.Algorithm == LeakyBucket && l.MaxWait == nil {
		l.MaxWait = new(Duration(500 * time.Millisecond))
	}
	return l
}
