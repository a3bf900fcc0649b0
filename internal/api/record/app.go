// Package record holds the plain data that passes between the store, the use
// cases, the pages and the API. The JSON names are the API's.
package record

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// App is a named rule set and the instances that enforce it.
type App struct {
	ID       int64  `json:"-"`
	Name     string `json:"name"`
	Version  int64  `json:"version" doc:"0 before the first release."`
	Seq      int64  `json:"-"`
	Archived bool   `json:"archived"`
	// NeedsApproval means that a second person must approve each change.
	NeedsApproval bool `json:"needsApproval"`
}

// AppStatus is an app with its live release, which is zero before the first.
type AppStatus struct {
	App
	Release Release `json:"release,omitzero"`
	Rate    Rate    `json:"perSecond"`

	RedisMismatch string `json:"redisMismatch,omitempty" doc:"Its instances' Redis servers, if they differ."`
}

// Release describes one version of an app's rules.
type Release struct {
	Version  int64     `json:"version"`
	Time     time.Time `json:"time"`
	Actor    string    `json:"actor"`
	Action   Action    `json:"action"`
	Reason   string    `json:"reason"`
	Remark   Remark    `json:"remark,omitempty"` // Reason, if that is Sluice's own
	Rules    int       `json:"ruleCount"`
	Delivery Delivery  `json:"delivery"`
	// PromotedFrom is set on the releases that try or make a promotion.
	PromotedFrom string `json:"promotedFrom,omitempty" doc:"The app and version that it came from, such as staging v12."`
}

// Delivery says how far a stored release has come.
type Delivery struct {
	Live       bool       `json:"live" doc:"No newer release exists."`
	Nacos      NacosState `json:"nacos"`
	NacosError string     `json:"nacosError,omitempty"`
	Applied    int        `json:"applied"` // instances that run this release
	Canary     int        `json:"canary,omitempty" doc:"Of applied, those that run a canary and not the release's stable rules."`
	Instances  int        `json:"instances" doc:"Live or lately lost."`
	Lost       int        `json:"lost"` // of those; what they run is not known
	ShutOut    int        `json:"shutOut,omitempty" doc:"Of lost, those whose token was revoked or has expired."`
	// Failures gives, for the live release, "instance: why" for each that refused it.
	Failures []string `json:"failures,omitempty"`
}

// NacosState says whether a release has reached Nacos.
type NacosState string

// The states of a release in Nacos.
const (
	NacosOff       NacosState = "off" // this console has no Nacos
	NacosPending   NacosState = "pending"
	NacosFailing   NacosState = "failing"
	NacosPublished NacosState = "published" // written and read back
	NacosSkipped   NacosState = "skipped"   // a newer release went instead
)

// Alarm is a rule that is out of its ordinary state on some live instances.
type Alarm struct {
	App string `json:"app"`
	wire.RuleState
	Instances int `json:"instances"`
}

// Presence says whether an instance is reporting.
type Presence string

// The states of an instance.
const (
	Live    Presence = "live"
	Lost    Presence = "lost" // went silent without saying goodbye
	Stopped Presence = "stopped"
	// With these two it still calls, but the console refuses its token.
	TokenRevoked Presence = "token-revoked"
	TokenExpired Presence = "token-expired"
)

// Instance is a gateway or service as it last reported.
type Instance struct {
	App       string    `json:"app"`
	ID        string    `json:"id"`
	Kind      string    `json:"kind"`
	Host      string    `json:"host"`
	Address   string    `json:"address,omitempty"`
	Presence  Presence  `json:"state"`
	Current   bool      `json:"current" doc:"It runs the live release."`
	Since     time.Time `json:"since"` // when this run of it was first heard
	Connected time.Time `json:"connected" doc:"When it last connected; since is when this run of it first did."`
	LastSeen  time.Time `json:"lastSeen"`
	// ClockSkew is how many seconds its clock is ahead of the console's.
	ClockSkew int64 `json:"clockSkewSeconds,omitempty"`
	Replaced  bool  `json:"replaced,omitempty" doc:"It is a pod that fell silent, and a new one has come since."`
	Abrupt    bool  `json:"abrupt,omitempty" doc:"It stopped with no goodbye, so its last counts may be missing."`
	wire.Status
}
