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
	Gateway     bool                     `json:"gateway"` // a Spring Cloud Gateway
	Group       string                   `json:"group"`
	DataIDs     map[sentinel.Type]string `json:"dataIds"`
	TokenServer string                   `json:"tokenServer"` // host:port; "" leaves the clients as they are
}

// Drift is an edit made in Nacos to one of a bound app's data IDs. Nothing is
// published there until someone adopts or overwrites it.
type Drift struct {
	ID     string        `json:"id"` // another edit has another
	App    string        `json:"app"`
	Type   sentinel.Type `json:"type"`
	DataID string        `json:"dataId"`
	Since  time.Time     `json:"since"`
	Base   int64         `json:"baseVersion"` // the release that was edited
}

// DriftDiff is a Drift and what it does.
type DriftDiff struct {
	Drift
	Content  string            `json:"content"` // "" if the data ID was deleted
	Changes  []rules.Change    `json:"changes"`
	Findings []convert.Finding `json:"findings,omitempty"`
	Problems rules.Problems    `json:"problems,omitempty"` // why it cannot be read as rules
}

// SentinelStatus is how a bound app stands.
type SentinelStatus struct {
	Binding
	Drift   []DriftDiff    `json:"drift"`
	Notes   rules.Problems `json:"notes"`   // where Sentinel is coarser than a live rule
	LeftOut rules.Problems `json:"leftOut"` // live rules that Sentinel does not get
}

// Resource is a name that an instance has reported.
type Resource struct {
	Name  string `json:"name"`
	Rules int    `json:"ruleCount"` // live rules that name it
	Rate  Rate   `json:"perSecond"`
}
