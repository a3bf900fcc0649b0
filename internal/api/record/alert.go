package record

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Actions on alerts and their channels.
const (
	AddAlert       Action = "add-alert"
	ChangeAlert    Action = "change-alert"
	DeleteAlert    Action = "delete-alert"
	SilenceAlert   Action = "silence-alert"
	UnsilenceAlert Action = "unsilence-alert"
	AddChannel     Action = "add-channel"
	ChangeChannel  Action = "change-channel"
	DeleteChannel  Action = "delete-channel"
	TestChannel    Action = "test-channel"
)

// Condition is something that an alert can watch for.
type Condition string

// The conditions.
const (
	BlockCount      Condition = "block-count"
	BlockRatio      Condition = "block-ratio"
	ErrorRatio      Condition = "error-ratio"
	Latency         Condition = "latency"
	NoInstance      Condition = "no-instance"
	BreakerOpen     Condition = "breaker-open"
	LimitDegraded   Condition = "degraded"
	InstanceLost    Condition = "instance-lost"
	InstanceLagging Condition = "instance-lagging"
	DeliveryFailing Condition = "delivery-failing"
	RulesDrifted    Condition = "drift"
	RedisDiffers    Condition = "redis-differs"
	TokenRefused    Condition = "token-refused"
	TokenExpiring   Condition = "token-expiring"
)

// TroubleConditions are those that hold or not, with no threshold.
var TroubleConditions = []Condition{
	BreakerOpen, LimitDegraded, NoInstance, InstanceLost, InstanceLagging, DeliveryFailing, RulesDrifted, RedisDiffers,
	TokenRefused, TokenExpiring,
}

// Conditions lists them all.
var Conditions = append([]Condition{BlockCount, BlockRatio, ErrorRatio, Latency}, TroubleConditions...)

// CountsTraffic reports whether c needs a threshold and a window.
func (c Condition) CountsTraffic() bool { return c.CountsRefusals() || c == ErrorRatio || c == Latency }

// CountsRefusals reports whether c is about what rules refuse.
func (c Condition) CountsRefusals() bool { return c == BlockCount || c == BlockRatio }

// IsRatio reports whether c's threshold is a share of requests.
func (c Condition) IsRatio() bool { return c == BlockRatio || c == ErrorRatio }

// NeedsRequests reports whether c means little in a window with few requests.
func (c Condition) NeedsRequests() bool { return c.IsRatio() || c == Latency }

// Covers gives the conditions that an alert on c tells of. An instance whose token is refused
// is as far out of reach as a lost one, so whoever asked to hear of the one must hear of the other.
func (c Condition) Covers() []Condition {
	if c == InstanceLost {
		return []Condition{InstanceLost, TokenRefused}
	}
	return []Condition{c}
}

// AboutRule reports whether c holds for one rule at a time.
func (c Condition) AboutRule() bool { return c == BreakerOpen || c == LimitDegraded }

// Alert says what to watch for, and whom to tell.
type Alert struct {
	ID          int64          `json:"id,omitempty" jsonschema_extras:"readOnly=true"`
	Name        string         `json:"name" jsonschema:"required"`
	App         string         `json:"app,omitempty" doc:"Absent for each app."`
	Condition   Condition      `json:"condition" jsonschema:"required"`
	Resource    string         `json:"resource,omitempty"`
	Rule        string         `json:"rule,omitempty"`
	Threshold   float64        `json:"threshold,omitempty"`
	Window      rules.Duration `json:"window,omitempty" doc:"From 5s to 1h; 1m by default."`
	MinRequests int64          `json:"minRequests,omitempty"`
	For         rules.Duration `json:"for,omitempty" doc:"How long the condition must hold, such as 30s."`
	Channels    []string       `json:"channels"`
	Disabled    bool           `json:"disabled,omitempty"`

	Revision int64          `json:"revision,omitempty" doc:"Counts its edits. Send it back, and a change is refused if there has been another."`
	Silence  *Silence       `json:"silence,omitempty" jsonschema_extras:"readOnly=true"` // while one lasts
	Problem  *rules.Problem `json:"problem,omitempty" jsonschema_extras:"readOnly=true" doc:"Why it cannot fire as things stand."`
	NamedIn  int64          `json:"-"` // the release whose names Rule and Resource were saved with
}

// Silence is a time in which an alert tells no channel that it fires.
type Silence struct {
	Until  time.Time `json:"until"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

// SilenceRequest asks for a silence from now on.
type SilenceRequest struct {
	For    rules.Duration `json:"for" jsonschema:"required"`
	Reason string         `json:"reason,omitempty"`
}

// Watches reports whether a is enabled and covers the app.
func (a Alert) Watches(app string) bool { return !a.Disabled && (a.App == "" || a.App == app) }

// Incident is a stretch of time in which an alert's condition holds in one app.
type Incident struct {
	ID        string    `json:"id,omitempty" doc:"The same from its start to its end, through renames too."`
	AlertID   int64     `json:"alertId"`
	Alert     string    `json:"alert"`
	App       string    `json:"app"`
	Condition Condition `json:"condition"`
	Subject   string    `json:"subject,omitempty"` // a rule or a resource
	// Value is in the unit of the threshold if there is one, and else how many things are in trouble.
	Value     float64        `json:"value"`
	Threshold float64        `json:"threshold,omitempty"`
	Window    rules.Duration `json:"window,omitempty"`
	Detail    string         `json:"detail,omitempty"`
	Since     time.Time      `json:"since"`
	Change    *LatestChange  `json:"change,omitempty"`
	// SilencedUntil is set in an overview, while its alert is silenced.
	SilencedUntil time.Time `json:"silencedUntil,omitzero"`
}

// LatestChange is the release that was live when an incident began. It need not be the cause.
type LatestChange struct {
	Version  int64     `json:"version"`
	Time     time.Time `json:"time"`
	Actor    string    `json:"actor"`
	Reason   string    `json:"reason"`
	Previous int64     `json:"previous,omitempty" doc:"The release to roll back to."`
}

// Caveat qualifies the end of an incident.
type Caveat string

// The caveats.
const (
	// LostForGood means that lost instances have left the list without coming back.
	LostForGood Caveat = "lost-for-good"
	// NobodyReports means that the app has no live instance.
	NobodyReports Caveat = "no-instance"
	// NoCalls means that no call was made in the window, so errors or latency could not be measured.
	NoCalls Caveat = "no-calls"
)

// EventType says why a message is sent.
type EventType string

// The types of event.
const (
	Fired    EventType = "firing"
	Resolved EventType = "resolved"
	// Withdrawn ends an incident that nothing watches any more.
	Withdrawn EventType = "withdrawn"
	Noticed   EventType = "notice"
	Tested    EventType = "test"
)

// Event is one message to a channel, and the body of a webhook.
type Event struct {
	ID       string    `json:"id"` // the same in each retry
	Type     EventType `json:"type"`
	Time     time.Time `json:"time"`
	App      string    `json:"app,omitempty"`
	Text     string    `json:"text"`
	Link     string    `json:"link,omitempty"`
	Rollback string    `json:"rollbackLink,omitempty"` // to the review of taking back the incident's Change
	Caveat   Caveat    `json:"caveat,omitempty"`
	Incident *Incident `json:"incident,omitempty"`
}

// Notice is a one-off message about an app, in plain text.
type Notice struct {
	App, Text string
	Chinese   string // for channels in Chinese, if there is a translation
}

// ChannelKind is the service behind a channel.
type ChannelKind string

// The kinds of channel.
const (
	Webhook  ChannelKind = "webhook"
	Slack    ChannelKind = "slack"
	DingTalk ChannelKind = "dingtalk"
	Feishu   ChannelKind = "feishu"
	WeCom    ChannelKind = "wecom"

	Alertmanager ChannelKind = "alertmanager"
)

// ChannelKinds lists them all.
var ChannelKinds = []ChannelKind{Webhook, Slack, DingTalk, Feishu, WeCom, Alertmanager}

// Channel is where alerts go. It holds no secret.
type Channel struct {
	Name     string      `json:"name"`
	Kind     ChannelKind `json:"kind"`
	Language string      `json:"language" jsonschema:"enum=en,enum=zh"` // en or zh
	Signed   bool        `json:"signed"`
	Waiting  int         `json:"waiting"`         // messages not yet sent
	Error    string      `json:"error,omitempty"` // why the last attempt failed
	LastSent *time.Time  `json:"lastSent,omitempty"`
	Revision int64       `json:"revision,omitempty"` // counts its edits
}

// ChannelEdit adds a channel or changes one. What is left empty or nil stays.
type ChannelEdit struct {
	Name     string      `json:"name,omitempty"`
	Kind     ChannelKind `json:"kind,omitempty"`
	Language string      `json:"language,omitempty" jsonschema:"enum=en,enum=zh"`
	URL      string      `json:"url,omitempty" jsonschema:"writeOnly=true"`
	Secret   *string     `json:"secret,omitempty" jsonschema:"writeOnly=true" doc:"Empty to stop signing."`
	// Revision, if given, refuses the edit once the channel has another.
	Revision int64 `json:"revision,omitempty" doc:"If given, the edit is refused once the channel has another."`
}
