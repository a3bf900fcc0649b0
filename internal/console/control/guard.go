package control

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
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	minGuard, maxGuard = 5 * time.Second, time.Hour
	// A guard judges no shorter a stretch, and no fewer requests, so that a blip does not trip it.
	guardStretch  = 3 * time.Second
	guardRequests = 20
	maxWatched    = 50
	// Counts of the last guarded second are this long on their way.
	reportLag = 2 * time.Second
	// After an outage, instances need this long to come back with what they counted meanwhile.
	reconnectLag = time.Minute
	// Sentinel writes a second's counts to its log a second or two later, and only then can they be fetched.
	javaLag = 5 * time.Second
	// An instance that is silent for this long leaves the list of instances, and a guard gives up on it too.
	countsPatience = 15 * time.Minute
)

func checkGuard(g record.Guard) error {
	if within := time.Duration(g.Within); within < minGuard || within > maxGuard {
		return fault.Field("guard.within", "a guard watches for 5s to 1h")
	}
	if g.MaxRefused == nil && g.MaxErrors == nil {
		return fault.Field("guard.maxRefused", "a guard needs a bound on refusals, on errors or on both")
	}
	for field, bound := range map[string]*float64{"guard.maxRefused": g.MaxRefused, "guard.maxErrors": g.MaxErrors} {
		if bound != nil && !(*bound >= 0 && *bound < 1) {
			return fault.Field(field, "a bound is a share of requests, from 0 to under 100%%, which is 1")
		}
	}
	if g.MinRequests < 0 {
		return fault.Field("guard.minRequests", "a number of requests is not negative")
	}
	return nil
}

// resourcesOf names the resources that a change touches: ruin on a small one would not show in the total.
func resourcesOf(t *rules.Trail) (names []string) {
	for _, m := range t.Marks {
		for _, rule := range []rules.Rule{m.After.Rule, m.Before.Rule} {
			name := rules.ResourceOf(rule)
			if rule != nil && rule.Kind().IsResource() {
				name = rule.Head().Name
			}
			if name != "" && name != rules.AllTraffic && len(names) < maxWatched && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// A verdict is zero while a guard must go on watching.
type verdict struct {
	breach  *record.Breach
	passed  record.Remark // why the change may stay
	awaited []string      // instances whose counts are late
	behind  []string      // instances that did not have the change in time
}

// watch acts on the verdict of a plan's guard, if there is one yet.
func (s *Service) watch(ctx context.Context, due record.Plan, now, listeningSince time.Time) error {
	v, err := s.judge(ctx, due, now, listeningSince)
	waitsAsBefore := slices.Equal(v.awaited, due.Awaited) && slices.Equal(v.behind, due.Unreached)
	if err != nil || v.breach == nil && v.passed == nil && waitsAsBefore {
		return err
	}
	return s.ifUnmoved(ctx, due, func(b *batch, p *store.Plan) error {
		switch {
		case v.breach != nil:
			p.Breach = v.breach
			return s.takeBack(ctx, b, record.System, p, remarked(breachRemark(*v.breach)))
		case v.passed != nil:
			return s.passGuard(ctx, b, p, v.passed)
		}
		p.Awaited, p.Unreached = v.awaited, v.behind
		b.save(p)
		return nil
	})
}

// A sighting is what a guard has seen of a plan's apps.
type sighting struct {
	breach   *record.Breach
	requests int64
	reported bool     // each app has counts of the last guarded second
	silent   []string // watched resources with no request
	thin     []string // apps and watched resources with too few to judge
	// These are instances.
	listed, late, behind []string
}

// judge goes over all that was counted since the plan started, so counts that come late are judged too.
func (s *Service) judge(ctx context.Context, p record.Plan, now, listeningSince time.Time) (verdict, error) {
	seen := sighting{reported: true, behind: slices.Clone(p.Unreached)}
	over := !now.Before(p.GuardUntil.Add(reportLag))
	for _, step := range p.Steps {
		app, err := s.store.App(ctx, step.App)
		if err == nil && over { // before the counts, or some could arrive between the two and never be judged
			err = s.seeInstances(ctx, p, step, app, &seen)
		}
		if err == nil {
			err = s.seeCounts(ctx, p, step, app, over, &seen)
		}
		if err != nil || seen.breach != nil {
			return verdict{breach: seen.breach}, err
		}
	}
	// One that has dropped off the list of instances has not caught up.
	gone := slices.DeleteFunc(slices.Clone(p.Awaited), func(id string) bool { return slices.Contains(seen.listed, id) })
	missing := slices.Concat(seen.late, gone)
	slices.Sort(missing)
	justBack := now.Before(listeningSince.Add(reconnectLag))
	if !over || !seen.reported && justBack || len(missing) > 0 && (justBack || now.Before(p.GuardUntil.Add(countsPatience))) {
		return verdict{awaited: missing, behind: seen.behind}, nil
	}
	return verdict{passed: seen.conclusion(*p.Guard, missing)}, nil
}

// conclusion says "within bounds" only if the guard had all that it needs to know so.
func (seen sighting) conclusion(g record.Guard, missing []string) (r record.Remark) {
	if len(missing) > 0 {
		r = r.And(record.CountsNeverCame, aFewOf(missing))
	}
	if len(seen.behind) > 0 {
		r = r.And(record.NeverApplied, aFewOf(seen.behind))
	}
	if seen.requests < cmp.Or(g.MinRequests, guardRequests) {
		return r.And(record.TooFewRequests)
	}
	if len(seen.silent) > 0 {
		r = r.And(record.SawNoRequests, aFewOf(seen.silent))
	}
	if len(seen.thin) > 0 {
		r = r.And(record.SawFewRequests, aFewOf(seen.thin))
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

func (s *Service) seeInstances(ctx context.Context, p record.Plan, step record.Step, app record.App, seen *sighting) error {
	instances, err := s.store.Instances(ctx, app.ID)
	// One that was lost before the change is most likely dead, and is waited for only if there is no other.
	lostBefore := func(i record.Instance) bool {
		return i.Presence == record.Lost && i.LastSeen.Before(p.Started.Add(-reportLag))
	}
	othersRun := slices.ContainsFunc(instances, func(i record.Instance) bool { return i.Presence != record.Stopped && !lostBefore(i) })
	for _, i := range instances {
		seen.listed = append(seen.listed, i.ID)
		if othersRun && lostBefore(i) {
			continue
		}
		stopped := i.Presence == record.Stopped // it has handed in its counts first
		if !stopped && !caughtUp(i, p.GuardUntil) {
			seen.late = append(seen.late, i.ID)
		}
		// One that comes back takes the change at once, but its late counts are of the old rules.
		ran := i.Since.Before(p.GuardUntil) && (!stopped || i.LastSeen.After(p.Started.Add(reportLag)))
		if ran && i.Version < step.StartVersion && !slices.Contains(seen.behind, i.ID) {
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

func (s *Service) seeCounts(ctx context.Context, p record.Plan, step record.Step, app record.App, over bool, seen *sighting) error {
	from := p.Started.Truncate(time.Second).Add(time.Second) // the first second that is all the plan's
	period, err := s.traffic.Period(from, p.GuardUntil.Add(time.Second), 1, traffic.MaxPoints)
	if err != nil {
		return err
	}
	series := []record.Series{{Kind: record.TotalSeries}}
	for _, name := range step.Watched {
		series = append(series, record.Series{Kind: record.ResourceSeries, Name: name})
	}
	lines, err := s.traffic.Read(ctx, app.ID, period, series)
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
			seen.breach.App, seen.breach.Resource = app.Name, series[i].Name
			return nil
		}
		var requests int64
		for _, point := range points {
			requests += point.Pass + point.Block
			reported = reported || !point.Time.Before(p.GuardUntil.Truncate(time.Second))
		}
		enough := enoughToJudge(*p.Guard, points)
		switch name := series[i].Name; {
		case name != "" && requests == 0:
			seen.silent = append(seen.silent, name)
		case name != "" && !enough:
			seen.thin = append(seen.thin, name)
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

// tellOfBreach words a plan's end by what its guard could really take back, alerts, and returns the audit's action.
func (b *batch) tellOfBreach(p *store.Plan, undoings []undoing) record.Action {
	tookBack := func(u undoing) bool { return len(u.outcome.Changes) > 0 }
	if !slices.ContainsFunc(undoings, tookBack) {
		b.close(p, record.Breached, record.System, remarked(p.Remark.And(record.NothingTakenBack)))
		b.alertOf(p.Breach.App, p, "A guard could not roll back %[1]s, by %[2]s: ", "发布保护无法回滚 %[2]s 的变更 %[1]s：", p.Remark)
		return record.GuardBreach
	}
	why := p.Remark
	for i, step := range p.Steps {
		if len(step.Left) > 0 || step.App == p.Breach.App && !tookBack(undoings[i]) {
			why = p.Remark.And(record.PartTakenBack)
		}
	}
	b.close(p, record.RolledBack, record.System, remarked(why))
	b.alertOf(p.Breach.App, p, "A guard rolled back %[1]s, by %[2]s: ", "发布保护已回滚 %[2]s 的变更 %[1]s：", why)
	return record.GuardRollback
}

func (s *Service) passGuard(ctx context.Context, b *batch, p *store.Plan, why record.Remark) error {
	for _, step := range p.Steps {
		b.remarkIn(step.App, record.PassGuard, p, why)
	}
	if p.Ends.IsZero() {
		return s.keep(ctx, b, record.System, p, remarked(why))
	}
	p.GuardUntil, p.Awaited = time.Time{}, nil
	b.save(p)
	return nil
}
