package record

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// Actions about Sentinel's data IDs. None adds a release.
const (
	Bind        Action = "bind-sentinel"
	Unbind      Action = "unbind-sentinel"
	OutsideEdit Action = "outside-edit"
	AdoptEdit   Action = "adopt-edit"
	Overwrite   Action = "overwrite-edit"
)

// SentinelKind is the Kind of a Java instance, and the Source of its rules.
const SentinelKind = "sentinel"

// JavaLag is how much later than ours the counts of a Java instance arrive.
const JavaLag = 3 * time.Second

// Binding says where an app's Java Sentinel clients read their rules.
type Binding struct {
	Gateway     bool                     `json:"gateway" doc:"The app is a Spring Cloud Gateway."`
	Group       string                   `json:"group" doc:"The console's if empty."`
	DataIDs     map[sentinel.Type]string `json:"dataIds" doc:"By rule type; APP-TYPE-rules for any that is absent."`
	TokenServer string                   `json:"tokenServer" doc:"The host:port at which to point the instances; empty leaves them as they are."`
}

// Drift is an edit made in Nacos to one of a bound app's data IDs. Nothing is
// published there until someone adopts or overwrites it.
type Drift struct {
	ID     string        `json:"id" doc:"Another edit has another."`
	App    string        `json:"app"`
	Type   sentinel.Type `json:"type"`
	DataID string        `json:"dataId"`
	Since  time.Time     `json:"since"`
	Base   int64         `json:"baseVersion" doc:"The release that was edited."`
}

// DriftDiff is a Drift and what it does.
type DriftDiff struct {
	Drift
	Content  string            `json:"content" doc:"Empty if the data ID was deleted."`
	Changes  []rules.Change    `json:"changes"`
	Findings []convert.Finding `json:"findings,omitempty"`
	Problems rules.Problems    `json:"problems,omitempty" doc:"Why it cannot be read as rules."`
}

// SentinelStatus is how a bound app stands.
type SentinelStatus struct {
	Binding
	Drift   []DriftDiff    `json:"drift"`
	Notes   rules.Problems `json:"notes" doc:"Where Sentinel is coarser than a live rule."`
	LeftOut rules.Problems `json:"leftOut" doc:"Live rules that Sentinel does not get."`
}

// Resource is a name that an instance has reported.
type Resource struct {
	Name  string `json:"name"`
	Rules int    `json:"ruleCount"` // live rules that name it
	Rate  Rate   `json:"perSecond"`
}
