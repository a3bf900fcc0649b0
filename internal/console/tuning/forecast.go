// Package tuning reasons about limits from recorded traffic: what an edit would have
// refused, where a resource gives way, and what a fleet lets through. It does no I/O
// of its own. Traffic is recorded as counts, so it says where it can only estimate.
package tuning

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// MaxForecasts bounds the rules of one forecast, as each reads a whole period.
	MaxForecasts = 12
	chartSteps   = 360
)

// History is an app's traffic in a period.
type History struct {
	record.Period
	Instances int  // that are live
	Java      bool // some are Sentinel's, which has no adaptive limit
	Scan      func(_ record.Series, visit func(record.Point)) error
	// Sample is a whole series, or a part of it that has every level of load.
	Sample func(record.Series) (_ []record.Point, partial bool, _ error)
	Keys   func(rule string) ([]record.KeyStretch, error)
	// Tiers gives those of the keys that are in the tier table their tiers.
	Tiers func(keys []string) (map[string]string, error)
}

// Edit is a change of rules. Changes is the diff from Before to After.
type Edit struct {
	Before, After *rules.Set
	Renames       map[string]string // old name to new
	Changes       []rules.Change
}

type forecaster struct {
	History
	before, after map[string]rules.Rule // both by the new name
	changed       map[string]bool
	unknowable    map[string]string // a rule to the reason that one of its changed fields states
}

// Forecast works out what each rule that e changes would have refused.
func Forecast(e Edit, h History) (record.Forecast, error) {
	olds, news := e.Before.All(), e.After.All()
	f := forecaster{h, make(map[string]rules.Rule, len(olds)), make(map[string]rules.Rule, len(news)), map[string]bool{}, map[string]string{}}
	for _, rule := range olds {
		f.before[cmp.Or(e.Renames[rule.Head().Name], rule.Head().Name)] = rule
	}
	for _, rule := range news {
		f.after[rule.Head().Name] = rule
	}
	var names []string
	for _, c := range e.Changes {
		if !f.matters(c, e.Renames) {
			continue
		}
		if !f.changed[c.Rule] {
			f.changed[c.Rule] = true
			names = append(names, c.Rule)
		}
		if field := c.Kind.Spec().Field(c.Field); field != nil && field.Preview.Way == rules.PreviewCannotKnow {
			f.unknowable[c.Rule] = field.Preview.Why
		}
	}
	// Limits come first, as only they get figures.
	slices.SortStableFunc(names, func(a, b string) int { return f.rank(a) - f.rank(b) })
	forecast := record.Forecast{Period: h.Period, Rules: []record.RuleForecast{}, More: max(len(names)-MaxForecasts, 0)}
	for _, name := range names[:min(len(names), MaxForecasts)] {
		r := ruleForecast{record.RuleForecast{Rule: name, Certainty: record.Recorded}}
		if err := f.rule(&r); err != nil {
			return forecast, err
		}
		r.TryInShadow = r.Certainty != record.Recorded && rules.ModeOf(f.after[name]) == rules.Enforce
		forecast.Rules = append(forecast.Rules, r.RuleForecast)
	}
	forecast.Rules = append(forecast.Rules, ofSettings(e.Changes)...)
	return forecast, nil
}

// ofSettings says that nothing is known of a change to a setting that is not inert, as it may bear on any rule.
func ofSettings(changes []rules.Change) []record.RuleForecast {
	for _, c := range changes {
		field := c.Kind.Spec().Field(c.Field)
		if c.Kind == rules.KindSettings && !field.IsInert() {
			r := ruleForecast{record.RuleForecast{Rule: string(rules.KindSettings)}}
			r.unknown(cmp.Or(field.Preview.Why, c.Kind.Spec().Preview.Why))
			return []record.RuleForecast{r.RuleForecast}
		}
	}
	return nil
}

func (f *forecaster) matters(c rules.Change, renames map[string]string) bool {
	field := c.Kind.Spec().Field(c.Field) // nil for a whole rule, and for a route's position
	switch {
	case c.Kind == rules.KindSettings, field != nil && field.IsInert():
		return false
	case c.Field == "cors.origins":
		return answersPreflights(f.before[c.Rule]) != answersPreflights(f.after[c.Rule])
	case c.Kind.IsResource():
		return field != nil
	}
	if old, isName := c.Old.(string); isName && renames[old] != "" && c.New == any(renames[old]) {
		return false // it only follows a renamed resource
	}
	return acts(f.before[c.Rule]) || acts(f.after[c.Rule])
}

func answersPreflights(rule rules.Rule) bool {
	route, isRoute := rule.(*rules.Route)
	return isRoute && len(route.CORS.Origins) > 0
}

func acts(rule rules.Rule) bool {
	mode := rules.ModeOf(rule)
	return mode == rules.Enforce || mode == rules.Shadow
}

func (f *forecaster) rank(name string) int {
	if _, isLimit := f.after[name].(*rules.Limit); isLimit {
		return 0
	}
	return 1
}

type ruleForecast struct{ record.RuleForecast }

func (r *ruleForecast) remark(format string, args ...any) {
	r.Notes.Add(rules.Problem{}.Saying(format, args...))
}

func (r *ruleForecast) estimate(format string, args ...any) {
	r.Certainty = record.Estimated
	r.remark(format, args...)
}

func (r *ruleForecast) cannotKnow(format string, args ...any) {
	r.RuleForecast = record.RuleForecast{Rule: r.Rule, Certainty: record.Unknown}
	r.remark(format, args...)
}

// unknown is cannotKnow for a reason that the table of kinds states.
func (r *ruleForecast) unknown(why string) {
	r.RuleForecast = record.RuleForecast{Rule: r.Rule, Certainty: record.Unknown}
	r.Notes.Add(rules.Problem{}.Stating(why))
}

// stated lists the reasons that the fields of a limit give for one way of preview, each once.
func stated(l *rules.Limit, way rules.PreviewWay) (reasons []string) {
	for _, use := range rules.KindLimit.Spec().Uses(l) {
		if use.Preview.Way == way && !slices.Contains(reasons, use.Preview.Why) {
			reasons = append(reasons, use.Preview.Why)
		}
	}
	return reasons
}

// floor marks figures that come from sums, within which the limit may have refused any number more.
// A floor of none says nothing.
func (r *ruleForecast) floor() {
	if r.Refused > 0 {
		r.AtLeast = true
		return
	}
	r.cannotKnow("Its %d requests are kept only as sums, which do not show the bursts that it would have refused.", r.Requests)
}

func (f *forecaster) rule(r *ruleForecast) error {
	old, next := f.before[r.Rule], f.after[r.Rule]
	written, isLimit := next.(*rules.Limit)
	switch {
	case answersPreflights(old) != answersPreflights(next):
		r.cannotKnow("With cors, no rule counts a preflight, and preflights are not recorded apart. Try it on an access log with sluice replay.")
		return nil
	case next == nil || rules.ModeOf(next) == rules.Off:
		r.remark("It would no longer refuse anything.")
		return f.fromCounts(r, record.SeriesOf(old), nil)
	case !isLimit:
		r.unknown(cmp.Or(f.unknowable[r.Rule], next.Kind().Spec().Preview.Why))
		return nil
	}
	l := written.WithDefaults()
	if l.Mode == rules.Shadow {
		r.remark("In shadow it refuses nothing: these are the requests that it would count as refused.")
	}
	for _, why := range stated(written, rules.PreviewEstimates) {
		r.Certainty = record.Estimated
		r.Notes.Add(rules.Problem{}.Stating(why))
	}
	if l.Counts(f.Instances) > 1 {
		r.estimate("It takes traffic as spread evenly over the %d instances that are live now.", f.Instances)
	}
	if rate, ok := l.FleetRate(f.Instances); ok {
		r.PerSecond = &rate
	}
	was, _ := old.(*rules.Limit)
	same := was != nil && acts(was) && len(stated(was, rules.PreviewCannotKnow)) == 0 && f.countsAlike(was.WithDefaults(), l)
	unknowable := stated(written, rules.PreviewCannotKnow)
	resource := l.Resource
	if renamed := f.before[resource]; renamed != nil {
		resource = renamed.Head().Name
	}
	switch {
	case f.changed[l.Resource] && rules.ModeOf(f.after[l.Resource]) == "":
		r.cannotKnow("%s would match other requests than those recorded.", l.Resource)
	case len(unknowable) > 0:
		r.unknown(unknowable[0])
	case l.Origin == rules.OriginOther || len(l.Key) > 0 && l.Algorithm == rules.Concurrency:
		r.unknown(rules.CountedOtherwise.Why)
	case len(l.Key) > 0 && same:
		return f.fromKeys(r, was.WithDefaults(), l)
	case len(l.Key) > 0:
		r.cannotKnow("Nothing has counted %s by this key yet, so the demand of each key is not known.", l.Resource)
	case l.Selective() && (!same || l.Algorithm == rules.Concurrency):
		r.cannotKnow("Demand is not recorded by caller or by call chain.")
	case l.Selective():
		return f.fromCounts(r, record.SeriesOf(old), &l)
	default:
		return f.fromCounts(r, SeriesOfResource(resource), &l)
	}
	return nil
}

// SeriesOfResource is where the traffic of a rule's resource is counted.
func SeriesOfResource(name string) record.Series {
	if name == rules.AllTraffic {
		return record.Series{Kind: record.TotalSeries}
	}
	return record.Series{Kind: record.ResourceSeries, Name: name}
}

// countsAlike reports whether two limits see the same requests under the same keys.
func (f *forecaster) countsAlike(old, next rules.Limit) bool {
	if renamed := f.before[next.Resource]; renamed != nil {
		next.Resource = renamed.Head().Name
	}
	selection := func(l rules.Limit) []any {
		return []any{l.Resource, l.Regex, l.Key, l.KeyFilter, l.Missing, l.Origin, l.Chain, l.Related}
	}
	return reflect.DeepEqual(selection(old), selection(next))
}

// fromCounts runs a series through a limit with one count or, for nil, through none.
func (f *forecaster) fromCounts(r *ruleForecast, series record.Series, l *rules.Limit) error {
	oldName, steady := r.Rule, make(map[string]bool, len(f.before))
	for name, old := range f.before {
		if name == r.Rule {
			oldName = old.Head().Name
		}
		steady[old.Head().Name] = name != r.Rule && !f.changed[name] && rules.ModeOf(f.after[name]) == rules.Enforce
	}
	var m *meter
	if l != nil {
		m = newMeter(*l, l.Threshold, l.Counts(f.Instances))
	}
	chart, latency, others := newChart(f.Period, 1), 0.0, int64(0)
	hidden := false
	err := f.Scan(series, func(p record.Point) {
		// What a rule that stays has refused would use none of this one's quota.
		d := record.Demand{Requests: p.Pass + p.Block, RefusedThen: p.BlockedBy[oldName]}
		for rule, n := range p.BlockedBy {
			if steady[rule] {
				d.Requests, others = d.Requests-n, others+n
			}
		}
		if series.Kind == record.RuleSeries {
			d.RefusedThen = p.Block
		}
		d.Peak = min(p.PeakPass+min(p.PeakBlock, d.Requests-p.Pass), d.Requests)
		latency = cmp.Or(p.P50/1000, latency)
		var refused float64
		if at := p.Time.Unix(); m != nil && f.Step == 1 {
			refused = m.refuse(at, 1, float64(d.Requests), latency)
		} else if m != nil {
			refused = m.refuse(at, 1, float64(d.Peak), latency) + m.refuse(at+1, f.Step-1, float64(d.Requests-d.Peak), latency)
		}
		hidden = hidden || m != nil && m.hidesBursts(f.Step, float64(d.Requests))
		chart.add(p.Time.Unix(), d, refused)
	})
	if err != nil || len(chart.points) == 0 {
		r.cannotKnow("No traffic for it was recorded in this period.")
		return err
	}
	chart.into(r)
	if l == nil {
		return nil
	}
	if f.Step > 1 {
		r.estimate("This period is kept only as sums and peaks, so bursts would make it refuse more.")
	}
	if l.Algorithm == rules.Concurrency {
		r.estimate("Calls at once are not recorded: they are taken as requests times median latency.")
	} else if f.Step == 1 && m.feelsBursts {
		r.estimate("Traffic is recorded by the second, and bursts within one would make this limit refuse more.")
	}
	if others > 0 {
		r.remark("Other rules refused %d more requests, which are left out.", others)
	}
	if r.Refused < r.RefusedThen {
		r.remark("Other rules may refuse some of what this one would let through, and refused callers who retried count again.")
	}
	if f.Step > 1 && l.Algorithm != rules.Concurrency && (r.Refused > 0 || float64(r.Peak) > m.rate && hidden) {
		r.floor()
	}
	return nil
}

// fromKeys runs the recorded keys of a limit through its new thresholds.
func (f *forecaster) fromKeys(r *ruleForecast, old, l rules.Limit) error {
	stretches, err := f.Keys(old.Name)
	if len(stretches) == 0 {
		r.cannotKnow("No keys of this limit were recorded in this period.")
		return err
	}
	tiers, err := f.tiersIn(r, stretches, old, l)
	if err != nil {
		return err
	}
	coarsest := slices.MaxFunc(stretches, func(a, b record.KeyStretch) int { return cmp.Compare(a.Step, b.Step) }).Step
	meters, chart := map[wire.KeyID]*meter{}, newChart(f.Period, coarsest)
	hidden := false
	for _, s := range stretches {
		d, refused := record.Demand{Requests: s.Others}, 0.0
		for _, k := range s.Top {
			threshold := thresholdOf(l, k.KeyID, tiers)
			if meters[k.KeyID] == nil {
				meters[k.KeyID] = newMeter(l, threshold, l.Counts(f.Instances))
			}
			excess := meters[k.KeyID].refuse(s.Start, s.Step, float64(k.Pass+k.Block), 0)
			hidden = hidden || meters[k.KeyID].hidesBursts(s.Step, float64(k.Pass+k.Block))
			if threshold <= thresholdOf(old, k.KeyID, tiers) && noLooser(old, l) { // it refuses at least the same bursts
				excess = max(excess, float64(k.Block+k.Shadow))
			}
			d.Add(record.Demand{Requests: k.Pass + k.Block, RefusedThen: k.Block})
			refused += excess
		}
		chart.add(s.Start, d, refused)
	}
	chart.into(r)
	r.estimate("Only the busiest keys are recorded, and older ones only as sums, so it would refuse at least this many.")
	if hidden || r.Refused > 0 {
		r.floor()
	}
	return nil
}

func thresholdOf(l rules.Limit, key wire.KeyID, tiers map[string]string) float64 {
	if threshold, ok := l.Exceptions[key.Key]; ok && !key.Missing {
		return threshold
	}
	if threshold, ok := l.Tiers[tiers[key.Key]]; ok && !key.Missing {
		return threshold
	}
	return l.Threshold
}

// tiersIn looks up the recorded keys, if either form of a limit takes tiers from the table.
func (f *forecaster) tiersIn(r *ruleForecast, stretches []record.KeyStretch, old, l rules.Limit) (map[string]string, error) {
	if !old.UsesTierTable() && !l.UsesTierTable() {
		return nil, nil
	}
	r.remark("Each key is judged in the tier that it has now, which may not be the one that it had then.")
	var keys []string
	for _, s := range stretches {
		for _, k := range s.Top {
			keys = append(keys, k.Key)
		}
	}
	slices.Sort(keys)
	return f.Tiers(slices.Compact(keys))
}

// noLooser compares all but the thresholds.
func noLooser(old, next rules.Limit) bool {
	sameWindows := old.Window == next.Window && old.TimeZone == next.TimeZone
	return old.Algorithm == next.Algorithm && sameWindows && old.BanFor >= next.BanFor && old.Cost <= next.Cost &&
		reflect.DeepEqual(old.MaxWait, next.MaxWait) &&
		cmp.Or(next.Burst, next.Threshold) <= cmp.Or(old.Burst, old.Threshold) && (old.Scope == next.Scope || next.Scope == rules.Cluster)
}

// A chart sums demand, which comes in order of time, into a few hundred steps.
type chart struct {
	step    int64
	points  []record.ForecastPoint
	refused float64 // so far; fractions are carried on
}

// roundSteps each divide the next, so that a recorded step never straddles two.
var roundSteps = []int64{1, 5, 10, 60, 300, 1800, 3600, 6 * 3600, 24 * 3600}

func newChart(p record.Period, leastStep int64) *chart {
	least := max(p.Step, leastStep, int64(p.To.Sub(p.From).Seconds())/chartSteps)
	at, _ := slices.BinarySearch(roundSteps, least)
	return &chart{step: roundSteps[min(at, len(roundSteps)-1)]}
}

func (c *chart) add(at int64, d record.Demand, refused float64) {
	if start := time.Unix(at-at%c.step, 0).UTC(); len(c.points) == 0 || !c.points[len(c.points)-1].Time.Equal(start) {
		c.points = append(c.points, record.ForecastPoint{Time: start})
	}
	d.Refused = int64(math.Round(c.refused+refused) - math.Round(c.refused))
	c.refused += refused
	c.points[len(c.points)-1].Add(d)
}

func (c *chart) into(r *ruleForecast) {
	r.Step, r.Points = c.step, c.points
	for _, p := range c.points {
		r.Add(p.Demand)
	}
}
