package record

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// SeriesKind says what a series counts.
type SeriesKind string

// The kinds of series.
const (
	TotalSeries    SeriesKind = "total" // each inbound request once; it has no name
	ResourceSeries SeriesKind = "resource"
	RuleSeries     SeriesKind = "rule"
	InstanceSeries SeriesKind = "instance"
	// DegradedSeries has a pass for each second in which an instance had a degraded limit.
	DegradedSeries SeriesKind = "degraded"
)

// Series names one line of an app's traffic.
type Series struct {
	Kind SeriesKind `json:"kind"`
	Name string     `json:"name,omitempty"`
}

// SeriesOf is where a rule's traffic is counted: routes and groups are resources.
func SeriesOf(rule rules.Rule) Series {
	return Series{SeriesKindOf(rule.Kind()), rule.Head().Name}
}

// SeriesKindOf is the kind of series that counts a kind of rule.
func SeriesKindOf(kind rules.Kind) SeriesKind {
	if kind.IsResource() {
		return ResourceSeries
	}
	return RuleSeries
}

// Period is a stretch of time in steps. It includes From and not To.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	Step int64     `json:"stepSeconds"` // 1, 60 or 3600
}

// Point is the traffic of one step that had any.
type Point struct {
	Time      time.Time        `json:"time"`
	Pass      int64            `json:"pass"`
	Block     int64            `json:"block"`
	Shadow    int64            `json:"shadow"`
	Errors    int64            `json:"errors"`
	BlockedBy map[string]int64 `json:"blockedBy,omitempty"`
	P50       float64          `json:"p50Ms,omitempty"`
	P99       float64          `json:"p99Ms,omitempty"`
	PeakPass  int64            `json:"peakPass"` // in the step's busiest second
	PeakBlock int64            `json:"peakBlock"`
	Found     float64          `json:"found,omitempty" doc:"Mean calls at once that an adaptive limit allowed, summed over the instances that were limiting."`
	Finished  int64            `json:"-"` // calls that ended in the step
}

// Traffic is one series over a period.
type Traffic struct {
	Period
	Totals Totals  `json:"totals"`
	Points []Point `json:"points" doc:"Only steps that had traffic."`
}

// Totals are the counts of a whole period.
type Totals struct {
	Pass   int64 `json:"pass"`
	Block  int64 `json:"block"`
	Shadow int64 `json:"shadow"`
	Errors int64 `json:"errors"`
}

// TotalsOf adds points up.
func TotalsOf(points []Point) (sum Totals) {
	for _, p := range points {
		sum = Totals{sum.Pass + p.Pass, sum.Block + p.Block, sum.Shadow + p.Shadow, sum.Errors + p.Errors}
	}
	return sum
}

// Rate is traffic right now, in requests a second.
type Rate struct {
	Pass  float64 `json:"pass"`
	Block float64 `json:"block"`
}

// ChartQuery asks for an app's total and the busiest series of one kind.
type ChartQuery struct {
	Kind     SeriesKind
	Search   string // part of a name
	Name     string // one series alone
	Page     int    // from 0
	From, To time.Time
	Compare  bool // add the same period a week before
}

// Charts is what the traffic page draws.
type Charts struct {
	Period
	Lines    []Line    `json:"lines"` // the total first
	Pages    int       `json:"pages"`
	Releases []Release `json:"releases"`
	Degraded []Point   `json:"degraded"`
}

// Line is one chart.
type Line struct {
	Series
	Points   []Point `json:"points"`
	LastWeek []Point `json:"lastWeek,omitempty"`
	// Threshold is the requests a second that the live release allows all instances
	// together, if one number can say that.
	Threshold *float64 `json:"threshold,omitempty"`
}
