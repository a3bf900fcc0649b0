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
	Adaptive      Algorithm = "adaptive" // finds the concurrency by itself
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
	Regex      bool               `json:"regex,omitempty"`      // Resource is a pattern; each match has its own quota
	APIGroup   bool               `json:"apiGroup,omitempty"`   // Resource is an API group that only a Java gateway defines
	Descriptor []string           `json:"descriptor,omitempty"` // of Envoy's, whose domain Resource then is
	Replaces   []string           `json:"replaces,omitempty"`
	Key        []Key              `json:"key,omitempty"`
	KeyFilter  Filter             `json:"keyFilter,omitzero"` // other values are not limited
	Missing    Missing            `json:"missing,omitempty"`
	Algorithm  Algorithm          `json:"algorithm,omitempty"`
	Threshold  float64            `json:"threshold"`        // for Adaptive, a ceiling or 0: see HasThreshold
	FairBy     []Key              `json:"fairBy,omitempty"` // each judged by itself
	Window     Window             `json:"window,omitempty"`
	TimeZone   string             `json:"timeZone,omitempty"`
	Burst      float64            `json:"burst,omitempty"` // zero follows the threshold, an exception's too
	MaxWait    *Duration          `json:"maxWait,omitempty"`
	WarmUp     Duration           `json:"warmUp,omitempty"`
	Cost       int                `json:"cost,omitempty"`
	CostFrom   Key                `json:"costFrom,omitempty"` // a header of the answer
	CountWhen  CountWhen          `json:"countWhen,omitzero"`
	BanFor     Duration           `json:"banFor,omitempty"`
	Exceptions map[string]float64 `json:"exceptions,omitempty"`
	Tiers      map[string]float64 `json:"tiers,omitempty"`
	TierBy     Key                `json:"tierBy,omitempty"` // if empty, the app's tier table is asked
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
	l.Window = cmp.Or(l.Window, DefaultWindow)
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

func (l *Limit) inForce(other Rule) any {
	filled := l.WithDefaults()
	if l.Algorithm == TokenBucket && len(l.Exceptions)+len(l.Tiers) == 0 && other.(*Limit).Burst != 0 {
		filled.Burst = cmp.Or(l.Burst, l.Threshold)
	}
	return filled
}

const (
	whenRated   = "algorithm=sliding-window,fixed-window,token-bucket,leaky-bucket"
	whenCluster = "scope=cluster"
)

var limitSpec = KindSpec{
	Noun: "limit", Heading: "Limits", About: "How often, or how many at once.",
	Export: Written, Preview: Modelled,
	Form: []FormSection{
		{Fields: []Field{
			nameField,
			descField,
			resourceField(Modelled),
			{Path: "algorithm", Control: Select, Label: "Algorithm", Choices: []Choice{
				choice(SlidingWindow, Written, Modelled),
				choice(FixedWindow, Written, Modelled),
				choice(TokenBucket, Written, Modelled),
				choice(LeakyBucket, Written, Modelled),
				choice(Concurrency, Written, Modelled),
				choice(Adaptive,
					Refused("Sentinel has no limit that finds its own threshold; use concurrency for a Java app"),
					Unknowable("An adaptive limit follows latency, which its own refusals change, so recorded counts cannot tell what it would refuse.")),
			}},
			{
				Path: "threshold", Export: Written, Preview: Modelled,
				Label: "Threshold",
				Help:  "Requests in each window or, for concurrency, at once. 0 refuses all. Adaptive needs none, and takes one as a ceiling.",
			},
			{
				Path: "window", Export: Written, Preview: Modelled, NeverZero: true,
				Label: "Window", Example: "1s", Help: "Such as 500ms, 1m or 24h. A fixed window also takes day, week or month.", When: whenRated,
			},
			timeZoneField,
			{
				Path: "burst", Export: Written, Preview: Modelled,
				Label: "Burst", Help: "The bucket's capacity; the threshold if empty.", When: "algorithm=token-bucket",
			},
			{
				Path: "maxWait", Export: Written, Preview: Modelled,
				Label: "Longest wait", Help: "If empty, 500ms in a leaky bucket; adaptive follows the service's latency.", When: "algorithm=leaky-bucket,adaptive",
			},
			{
				Path: "key", Export: Written, Preview: Modelled,
				Control: Commas, Label: "Count each key apart", Example: "header:X-User-Id", Help: keyHelp,
				When: whenRated + ",concurrency",
			},
			fairByField(Estimated("The figures say how many would be refused, and not who: fairBy turns refusals on the heaviest keys.")),
			modeField,
		}},
		{Title: "Keys and exceptions", Fields: []Field{
			{
				Path: "exceptions", Export: Written, Preview: Modelled,
				Control: Pairs, Label: "Exceptions", Example: "vip-1: 500", Help: "A key's value and its own threshold.",
			},
			{
				Path: "missing", Control: Select, Label: "A request without the key",
				Help: "Count it by address, skip the rule, count all such together, or refuse it.",
				Choices: []Choice{
					choice(MissingIP, Written, Modelled),
					choice(MissingSkip, Written, Modelled),
					choice(MissingShared, Written, Modelled),
					choice(MissingReject, Written, Modelled),
				},
			},
			{Path: "keyFilter.exact", Export: Written, Preview: Modelled, Control: Verbatim, Label: "Only the key that equals"},
			{Path: "keyFilter.prefix", Export: Written, Preview: Modelled, Control: Verbatim, Label: "Only keys that start with"},
			{Path: "keyFilter.contains", Export: Written, Preview: Modelled, Control: Verbatim, Label: "Only keys that contain"},
			{Path: "keyFilter.regex", Export: Written, Preview: Modelled, Control: Verbatim, Label: "Only keys that match"},
		}},
		countingSection,
		{Title: "Tiers", Fields: []Field{tiersField, tierByField}},
		{Title: "Across instances", Fields: []Field{
			{
				Path: "scope", Control: Select, Label: "Scope", Help: "Whether the threshold holds for each instance, or for all together.",
				Choices: []Choice{
					choice(Instance, Written, Modelled),
					choice(Cluster, Written, Modelled),
				},
			},
			{
				Path: "outage", Control: Select, Label: "While Redis is away", When: whenCluster,
				Help: "Each instance keeps its share, passes all, or refuses all.",
				Choices: []Choice{
					choice(OutageShare, Written, Inert),
					choice(OutageOpen, Written, Inert),
					choice(OutageClosed, Written, Inert),
				},
			},
			{Path: "outageThreshold", Export: Written, Preview: Inert, Label: "Lower total while Redis is away", When: whenCluster},
			{Path: "flowId", Export: Written, Preview: Inert, Unenforced: true, Label: "Sentinel flowId", When: whenCluster},
		}},
		{Title: "Callers, cost and warm-up", Fields: []Field{
			{
				Path: "origin", Export: Written, Preview: Modelled,
				Label: "Calling app", Example: "default", Help: "A name, default for all, or other for each that no limit here names.",
			},
			{Path: "chain", Export: Written, Preview: Modelled, Control: ResourceName, Label: "Only within calls that entered at"},
			{Path: "related", Export: Written, Preview: CountedOtherwise, Control: ResourceName, Label: "Count another resource's traffic"},
			{Path: "cost", Export: Written, Preview: Modelled, NeverZero: true, Label: "Permits for each request", Example: "1"},
			{
				Path: "warmUp", Export: Written, Preview: Estimated("Warm-up is left out: after a lull it refuses more."),
				Label: "Warm up over", Example: "10s", When: whenRated,
			},
			regexField(CountedOtherwise),
			{
				Path: "apiGroup", Export: Written, Preview: Inert, Unenforced: true,
				Control: Hidden, Label: "The resource is an API group of a Java gateway",
			},
		}},
		descriptorSection,
		{Title: "Custom refusal", Fields: answerFields("refusal")},
	},
}
