package record

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Forecast is what the rules that an edit changes would have refused in a period.
type Forecast struct {
	Period
	Rules  []RuleForecast `json:"rules"`
	More   int            `json:"more,omitempty" doc:"Changed rules that were left out."`
	Canary int64          `json:"canary,omitempty" doc:"The plan whose canary some instances run. The forecast is of the stable rules on all."`
}

// Certainty says how far a forecast can be trusted.
type Certainty string

// The certainties.
const (
	Recorded  Certainty = "recorded" // from the demand of every second
	Estimated Certainty = "estimated"
	Unknown   Certainty = "unknown" // it has no figures
)

// RuleForecast is one rule's part in a Forecast. Each rule is judged alone.
type RuleForecast struct {
	Rule      string    `json:"rule"`
	Certainty Certainty `json:"certainty" doc:"An unknown one has no figures."`
	Demand
	AtLeast     bool            `json:"atLeast,omitempty" doc:"refused is only a floor, as the record hides bursts or keys."`
	Notes       rules.Problems  `json:"notes,omitempty"`
	TryInShadow bool            `json:"tryInShadow" doc:"Shadow mode would settle what the record cannot."`
	PerSecond   *float64        `json:"perSecond,omitempty" doc:"What the rule allows all instances together, if one number can say that."`
	Step        int64           `json:"stepSeconds,omitempty"` // of Points
	Points      []ForecastPoint `json:"points,omitempty"`
}

// Demand is the requests that reached a rule, and what it makes of them.
type Demand struct {
	Requests    int64 `json:"requests"`
	Refused     int64 `json:"refused" doc:"By the rule as edited."`
	RefusedThen int64 `json:"refusedThen" doc:"By the rule as it was at the time."`
	Peak        int64 `json:"peak" doc:"Requests in the busiest second; 0 for a limit with a key."`
}

// Add adds another stretch of time.
func (d *Demand) Add(other Demand) {
	*d = Demand{d.Requests + other.Requests, d.Refused + other.Refused, d.RefusedThen + other.RefusedThen, max(d.Peak, other.Peak)}
}

// ForecastPoint is the demand of one step that had any.
type ForecastPoint struct {
	Time time.Time `json:"time"`
	Demand
}

// Symptom is what gave way under load.
type Symptom string

// The symptoms.
const (
	Slowness Symptom = "latency"
	Failures Symptom = "errors"
)

// Advice is what recorded load says of a resource's capacity. Rates are requests a
// second, of all instances together.
type Advice struct {
	Period
	Resource string            `json:"resource"`
	Highest  float64           `json:"highest"` // load that was recorded
	Bend     float64           `json:"bend,omitempty" doc:"The load from which the symptom shows. Absent if the record shows none."`
	Symptom  Symptom           `json:"symptom,omitempty"`
	Proposal *Proposal         `json:"proposal,omitempty"`
	Adaptive *AdaptiveProposal `json:"adaptive,omitempty" doc:"Present if no limit caps the total of the resource."`
	Notes    rules.Problems    `json:"notes"` // the conclusion, and then what qualifies it
	Bands    []Band            `json:"bands"`
	Sampled  bool              `json:"sampled" doc:"The bands hold only a part of the period."`
}

// Proposal is a limit that keeps a resource short of its bend.
type Proposal struct {
	PerSecond float64 `json:"perSecond" doc:"80% of the bend."`
	Rule      string  `json:"rule,omitempty" doc:"The limit to change; without one, add an instance limit."`
	Threshold float64 `json:"threshold"` // in that limit's window and scope
	Instances int     `json:"instances"` // that each get Threshold
}

// AdaptiveProposal is a limit with the algorithm adaptive, which needs no threshold.
type AdaptiveProposal struct {
	FairBy []rules.Key `json:"fairBy"`
}

// Band is the steps of a period that had about the same load.
type Band struct {
	Load     float64 `json:"load"` // their mean
	Steps    int     `json:"steps"`
	P50      float64 `json:"p50Ms"` // of the median step
	P99      float64 `json:"p99Ms"`
	ErrorPct float64 `json:"errorPercent"`
}

// Span is for how long the resource had a band's load.
func (a Advice) Span(b Band) rules.Duration {
	return rules.Duration(time.Duration(int64(b.Steps)*a.Step) * time.Second)
}

// Lint is what is allowed in a rule set, but seldom meant.
type Lint struct {
	Findings rules.Problems `json:"findings"`
	Funnels  []Funnel       `json:"funnels"`
}

// Funnel sets what an app's limits let through against a limit of the service behind them.
type Funnel struct {
	Routes    []string `json:"routes,omitempty"`
	Front     []Stage  `json:"front" doc:"The limits whose rates add up to perSecond; empty if nothing caps the total."`
	PerSecond float64  `json:"perSecond"`
	Behind    *Stage   `json:"behind,omitempty"`
	Overflows bool     `json:"overflows"`
	Adaptive  []string `json:"adaptive,omitempty" doc:"Adaptive limits on the way. They hold no fixed rate, so perSecond leaves them out."`
}

// Stage is a limit as the fleet's total.
type Stage struct {
	App       string  `json:"app"`
	Rule      string  `json:"rule"`
	Resource  string  `json:"resource"`
	Cluster   bool    `json:"cluster"`
	Instances int     `json:"instances" doc:"Live ones; none counts as one."`
	PerSecond float64 `json:"perSecond" doc:"The fleet's total."`
}

// Each is what one instance allows a second, unless the limit is a cluster's.
func (s Stage) Each() float64 { return s.PerSecond / float64(max(s.Instances, 1)) }

// KeyStretch is the busiest keys of a limit in Step seconds from Start, in Unix time.
type KeyStretch struct {
	Start, Step int64
	wire.RuleKeys
}
