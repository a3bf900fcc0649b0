package record

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// Actions that roll a change out. Each adds a release, and only the last two change the stable rules.
const (
	StartCanary Action = "start-canary"
	MoveCanary  Action = "move-canary"
	EndCanary   Action = "end-canary"
	CanaryToAll Action = "canary-to-all"
	Promote     Action = "promote"
)

// Canary sends a change to some instances first. It has one of labels, percent and instances.
type Canary struct {
	Labels    wire.Labels `json:"labels,omitempty" doc:"Every instance that has all of these, now or later."`
	Percent   float64     `json:"percent,omitempty" doc:"Of the instances that are live at its start, rounded up."`
	Instances int         `json:"instances,omitempty"`
	ThenAll   bool        `json:"thenAll,omitempty" doc:"Send it to all if its guard finds it good."`
}

// ParseCanary reads zone=a, 10% or 1. It reports whether the text has one of these forms.
func ParseCanary(text string) (c Canary, ok bool) {
	text = strings.TrimSpace(strings.ReplaceAll(text, "％", "%"))
	var err error
	switch number, isShare := strings.CutSuffix(text, "%"); {
	case strings.Contains(text, "="):
		c.Labels = wire.SplitLabels(text)
	case isShare:
		c.Percent, err = strconv.ParseFloat(strings.TrimSpace(number), 64)
	default:
		c.Instances, err = strconv.Atoi(text)
	}
	inRange := c.Percent >= 0 && c.Percent <= 100 // which NaN is not
	return c, err == nil && inRange
}

// String writes what ParseCanary reads.
func (c Canary) String() string {
	switch {
	case len(c.Labels) > 0:
		return c.Labels.String()
	case c.Percent > 0:
		return strconv.FormatFloat(c.Percent, 'f', -1, 64) + "%"
	}
	return strconv.Itoa(c.Instances)
}

// Trial is a canary that has started in one app.
type Trial struct {
	Version int64    `json:"version" doc:"The release that began it."`
	Chosen  []string `json:"chosen,omitempty" doc:"The instances, unless labels choose them."`
}

// Sides sets a canary beside the rest of an app's instances, for as long as it has run.
type Sides struct {
	Running []string     `json:"running" doc:"The live instances that run the canary now."`
	Others  int          `json:"others" doc:"How many other instances are live."`
	Rows    []Comparison `json:"rows" doc:"All traffic, then the resources that the change touches."`
}

// A Comparison is the traffic of one resource on both sides.
type Comparison struct {
	Resource string `json:"resource,omitempty" doc:"Absent for all traffic."`
	Canary   Health `json:"canary"`
	Rest     Health `json:"rest"`
}

// Health is how some requests fared.
type Health struct {
	Requests int64   `json:"requests"`
	Refused  int64   `json:"refused"`
	Errors   int64   `json:"errors"`
	P50      float64 `json:"p50Ms"`
	P99      float64 `json:"p99Ms"`
}

// RefusedShare is of all requests, as for a guard.
func (h Health) RefusedShare() float64 { return float64(h.Refused) / float64(max(h.Requests, 1)) }

// ErrorShare is of those that passed.
func (h Health) ErrorShare() float64 {
	return float64(h.Errors) / float64(max(h.Requests-h.Refused, h.Errors, 1))
}

// HasOutcomes is false if no request is known to have ended, as behind forward auth or Envoy.
func (h Health) HasOutcomes() bool { return h.P99 > 0 || h.Errors > 0 }

// CanaryOnly reports whether the plan has a canary, and has not gone to all instances.
func (p Plan) CanaryOnly() bool { return p.Canary != nil && p.SentToAll.IsZero() }

// OnTrial reports whether the plan is in force on some instances only.
func (p Plan) OnTrial() bool { return p.State == Running && p.CanaryOnly() }

// Choice names the instances of a step's canary, which must have started.
func (p Plan) Choice(step Step) wire.Choice {
	return wire.Choice{Labels: p.Canary.Labels, Instances: step.Trial.Chosen}
}

// WatchedSince is when the plan's guard began its present watch.
func (p Plan) WatchedSince() time.Time {
	if p.OnTrial() && !p.GuardUntil.IsZero() { // an edit that changes the canary starts the watch again
		return p.GuardUntil.Add(-time.Duration(p.Guard.Within))
	}
	return cmp.Or(p.SentToAll, p.Started)
}

// Unproven reports whether a canary's guard has ended its watch, and could not find the canary good.
func (p Plan) Unproven() bool {
	return p.OnTrial() && len(p.Verdict) > 0 && p.Verdict[len(p.Verdict)-1].Code != WithinBounds
}
