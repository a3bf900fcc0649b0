package autorollback

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
)

const (
	// A guard judges no shorter a stretch, and no fewer requests, so that a blip does not trip it.
	minStretch       = 3 * time.Second
	usualMinRequests = 20
	// Counts of the last guarded second are this long on their way.
	reportLag = 2 * time.Second
	// After an outage, instances need this long to come back with what they counted meanwhile.
	reconnectLag = time.Minute
	// Sentinel writes a second's counts to its log a second or two later, and only then can they be fetched.
	javaLag = 5 * time.Second
	// An instance that is silent for this long leaves the list of instances, and a guard gives up on it too.
	countsPatience = 15 * time.Minute
)

// A Judge reads what instances have counted.
type Judge struct {
	store   *store.Store
	traffic *traffic.Service
}

// NewJudge returns a Judge.
func NewJudge(s *store.Store, t *traffic.Service) Judge { return Judge{store: s, traffic: t} }

// A Verdict has neither Breach nor Passed while the watch must go on.
type Verdict struct {
	Breach  *record.Breach
	Passed  record.Remark // why the change may stay
	Awaited []string      // instances whose counts are late
	Behind  []string      // instances that did not have the change in time
	// Deserted means that no instance runs a canary, which Passed then says.
	Deserted bool
}

// A sighting is what a guard has seen of a plan's apps.
type sighting struct {
	breach   *record.Breach
	requests int64
	reported bool     // each app has counts of the last guarded second
	silent   []string // watched resources with no request
	thin     []string // apps and watched resources with too few to judge
	blind    []string // those whose errors are unknown
	// These are instances.
	listed, late, behind []string
	deserted             desertion
}

// Verdict goes over all that was counted since the plan started, so counts that come late are judged too.
// listeningSince is when this console last began to get answers from the database.
func (j Judge) Verdict(ctx context.Context, p record.Plan, now, listeningSince time.Time) (Verdict, error) {
	seen := sighting{reported: true, behind: slices.Clone(p.Unreached)}
	over := !now.Before(p.GuardUntil.Add(reportLag))
	for _, step := range p.Steps {
		app, err := j.store.App(ctx, step.App)
		if err == nil && over { // before the counts, or some could arrive between the two and never be judged
			err = j.seeInstances(ctx, p, step, app, &seen)
		}
		if err == nil {
			err = j.seeCounts(ctx, p, step, app, over, &seen)
		}
		if err != nil || seen.breach != nil {
			return Verdict{Breach: seen.breach}, err
		}
	}
	// One that has dropped off the list of instances has not caught up.
	gone := slices.DeleteFunc(slices.Clone(p.Awaited), func(id string) bool { return slices.Contains(seen.listed, id) })
	missing := slices.Concat(seen.late, gone)
	slices.Sort(missing)
	justBack := now.Before(listeningSince.Add(reconnectLag))
	if len(seen.deserted.apps) > 0 && seen.deserted.certain(now, justBack) {
		return Verdict{Passed: record.Say(record.CanaryDeserted, aFewOf(seen.deserted.apps)), Deserted: true}, nil
	}
	if !over || len(seen.deserted.apps) > 0 || !seen.reported && justBack || len(missing) > 0 && (justBack || now.Before(p.GuardUntil.Add(countsPatience))) {
		return Verdict{Awaited: missing, Behind: seen.behind}, nil
	}
	crashed, err := j.crashed(ctx, p)
	if err != nil {
		return Verdict{}, err
	}
	missing = slices.Compact(slices.Sorted(slices.Values(slices.Concat(missing, crashed))))
	return Verdict{Passed: seen.conclusion(*p.Guard, missing)}, nil
}

// conclusion says "within bounds" only if the guard had all that it needs to know so.
func (seen sighting) conclusion(g record.Guard, missing []string) (r record.Remark) {
	if len(missing) > 0 {
		r = r.And(record.CountsNeverCame, aFewOf(missing))
	}
	if len(seen.behind) > 0 {
		r = r.And(record.NeverApplied, aFewOf(seen.behind))
	}
	if seen.requests < cmp.Or(g.MinRequests, usualMinRequests) {
		return r.And(record.TooFewRequests)
	}
	if len(seen.silent) > 0 {
		r = r.And(record.SawNoRequests, aFewOf(seen.silent))
	}
	if len(seen.thin) > 0 {
		r = r.And(record.SawFewRequests, aFewOf(seen.thin))
	}
	if len(seen.blind) > 0 {
		r = r.And(record.SawFewOutcomes, aFewOf(seen.blind))
	}
	if len(r) > 0 {
		return r.And(record.OthersInBounds)
	}
	return record.Say(record.WithinBounds)
}

func aFewOf(names []string) string {
	const few = 5
	if len(names) > few {
		return fmt.Sprintf("%s (+%d)", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

func (j Judge) seeInstances(ctx context.Context, p record.Plan, step record.Step, app record.App, seen *sighting) error {
	instances, err := j.store.Instances(ctx, app.ID)
	for n, i := range instances {
		seen.listed = append(seen.listed, i.ID)
		if i.Abrupt { // its counts are missing, and the change may be what ended it
			instances[n].Presence = record.Lost
		}
	}
	hasChange := func(i record.Instance) bool { return i.Version >= step.StartVersion }
	if p.OnTrial() {
		instances = seen.deserted.members(p, step, instances)
		hasChange = func(i record.Instance) bool { return i.Canary == p.ID }
	}
	// One that was lost before the change is most likely dead, and is waited for only if there is no other.
	lostBefore := func(i record.Instance) bool {
		return i.Presence.Unheard() && i.LastSeen.Before(p.WatchedSince().Add(-reportLag))
	}
	othersRun := slices.ContainsFunc(instances, func(i record.Instance) bool { return i.Presence != record.Stopped && !lostBefore(i) })
	for _, i := range instances {
		if othersRun && lostBefore(i) {
			continue
		}
		stopped := i.Presence == record.Stopped // it has handed in its counts first
		if !stopped && !caughtUp(i, p.GuardUntil) {
			seen.late = append(seen.late, i.ID)
		}
		// One that comes back takes the change at once, but its late counts are of the old rules.
		ran := i.Since.Before(p.GuardUntil) && (!stopped || i.LastSeen.After(p.WatchedSince().Add(reportLag)))
		if ran && !hasChange(i) && !slices.Contains(seen.behind, i.ID) {
			seen.behind = append(seen.behind, i.ID)
		}
	}
	return err
}

// caughtUp reports whether an instance has had the time to hand in all that it counted until then. It sends no
// counts for a quiet second, but it speaks each second, and begins a connection with what it has held back.
func caughtUp(i record.Instance, until time.Time) bool {
	lag := reportLag
	if i.Kind == record.SentinelKind {
		lag = javaLag
	}
	return !i.LastSeen.Before(until.Add(lag)) && !i.LastSeen.Before(i.Connected.Add(lag))
}

// read returns the traffic that a plan is judged by, on each resource. The first name is "", for all traffic.
func (j Judge) read(ctx context.Context, p record.Plan, app record.App, period record.Period, names []string) ([][]record.Point, error) {
	if p.OnTrial() {
		return j.traffic.ReadCanary(ctx, app.ID, p.ID, period, names)
	}
	series := []record.Series{{Kind: record.TotalSeries}}
	for _, name := range names[1:] {
		series = append(series, record.Series{Kind: record.ResourceSeries, Name: name})
	}
	return j.traffic.Read(ctx, app.ID, period, series)
}

func (j Judge) seeCounts(ctx context.Context, p record.Plan, step record.Step, app record.App, over bool, seen *sighting) error {
	from := p.WatchedSince().Truncate(time.Second).Add(time.Second) // the first second that is all the plan's
	period, err := j.traffic.Period(from, p.GuardUntil.Add(time.Second), 1, traffic.MaxPoints)
	if err != nil {
		return err
	}
	renamed, err := j.traffic.NamesOf(ctx, app)
	if err != nil {
		return err
	}
	names := append([]string{""}, renamed.Watched(step)...)
	lines, err := j.read(ctx, p, app, period, names)
	if err != nil {
		return err
	}
	var (
		most             int64 // the total has the requests of the other lines too, unless those are outbound calls
		reported, judged bool
	)
	for i, points := range lines {
		if !step.Reroutes {
			points = routedOnly(points)
		}
		if over {
			points = withFirstStretch(points, from)
		}
		seen.breach = firstBreach(*p.Guard, from, points)
		if seen.breach != nil {
			seen.breach.App, seen.breach.Resource = app.Name, names[i]
			return nil
		}
		var requests int64
		for _, point := range points {
			requests += point.Pass + point.Block
			reported = reported || !point.Time.Before(p.GuardUntil.Truncate(time.Second))
		}
		enough := enoughToJudge(*p.Guard, points)
		switch name := names[i]; {
		case name != "" && requests == 0:
			seen.silent = append(seen.silent, name)
		case name != "" && !enough:
			seen.thin = append(seen.thin, name)
		case enough && !outcomesKnown(*p.Guard, points):
			seen.blind = append(seen.blind, cmp.Or(name, app.Name))
		}
		most, judged = max(most, requests), judged || enough
	}
	if !judged && len(step.Watched) == 0 {
		seen.thin = append(seen.thin, app.Name)
	}
	seen.requests += most
	seen.reported = seen.reported && reported
	return nil
}
