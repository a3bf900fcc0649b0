package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
)

const (
	// roundGap keeps several consoles from evaluating more often than one would.
	roundGap = 1500 * time.Millisecond
	// calmFor is how long a condition must be gone to clear, so that one which wavers is one incident.
	calmFor = 10 * time.Second
	// After rounds have paused for blindGap, the consoles or their database were away.
	// Instances then have reconnectGrace to come back before their silence means anything.
	blindGap       = 6 * time.Second
	reconnectGrace = 30 * time.Second
	// lostListed is how long a lost instance stays in the list of instances.
	lostListed = 15 * time.Minute
)

// unknowable are the conditions that cannot be seen to end while no instance reports.
var unknowable = []record.Condition{
	record.ErrorRatio, record.Latency, record.BreakerOpen, record.LimitDegraded, record.InstanceLost, record.InstanceLagging,
	record.RedisDiffers,
}

// Evaluate moves incidents on to now and queues their messages, unless another console has just done so.
func (s *Service) Evaluate(ctx context.Context, now time.Time) error {
	called := time.Now()
	return s.store.EvaluateAlerts(ctx, now, roundGap, func(r *store.Round) error {
		if now.Sub(r.Last) > blindGap {
			r.Resumed = now
		}
		alerts, roster, err := s.currentAlerts(ctx)
		if err != nil || len(alerts)+len(r.Incidents) == 0 {
			return err
		}
		overview, err := s.observe(ctx, record.System)
		if err != nil {
			return err
		}
		findings, err := s.measure(ctx, now, alerts, roster, overview)
		if err != nil {
			return err
		}
		step := round{Round: r, roster: roster, now: now, alerts: map[int64]record.Alert{}, unserved: map[string]bool{}}
		for _, a := range alerts {
			step.alerts[a.ID] = a
		}
		for _, trouble := range overview.With(record.NoInstance) {
			step.unserved[trouble.App] = true
		}
		step.followRenames()
		if err := s.addLatestChanges(ctx, step, findings); err != nil {
			return err
		}
		// A database that froze during this round has just thawed, and has heard no instance meanwhile.
		if took := time.Since(called); took > blindGap {
			r.Resumed = now.Add(took)
		}
		step.blind = now.Sub(r.Resumed) < reconnectGrace
		step.run(findings)
		step.repeatFiring()
		return nil
	})
}

// addLatestChanges gives each finding that is new its app's latest release.
func (s *Service) addLatestChanges(ctx context.Context, r round, findings []finding) error {
	for i, found := range findings {
		if _, known := r.Incidents[keyOf(found.Incident)]; known || found.tooFew {
			continue
		}
		releases, err := s.store.Releases(ctx, r.apps[found.App].ID, "", 0, 2)
		if err != nil {
			return err
		}
		if len(releases) == 0 {
			continue
		}
		latest := releases[0]
		findings[i].Change = &record.LatestChange{Version: latest.Version, Time: latest.Time, Actor: latest.Actor, Reason: latest.Reason}
		if len(releases) > 1 {
			findings[i].Change.Previous = releases[1].Version
		}
	}
	return nil
}

type round struct {
	*store.Round
	roster
	now      time.Time
	blind    bool
	alerts   map[int64]record.Alert
	unserved map[string]bool // the apps that have no live instance
}

func keyOf(i record.Incident) string {
	return fmt.Sprintf("%d %s %s %s", i.AlertID, i.App, i.Condition, i.Subject)
}

// followRenames moves each incident to the name that its rule or resource has now.
func (r round) followRenames() {
	moved := map[string]store.IncidentState{}
	for key, state := range r.Incidents {
		series := seriesOf(r.alerts[state.AlertID])
		series.Name = state.Subject
		name := r.names[state.App].Since(series, state.NamedIn)
		if name != state.Subject {
			r.Forget(key)
			delete(r.Incidents, key)
			state.Subject = name
			moved[keyOf(state.Incident)] = state
		}
	}
	for key, state := range moved {
		r.Incidents[key] = r.keep(key, state)
	}
}

func (r round) keep(key string, state store.IncidentState) store.IncidentState {
	state.NamedIn = r.apps[state.App].Version
	r.Keep(key, state)
	return state
}

func (r round) run(findings []finding) {
	held, noCalls := map[string]bool{}, map[string]bool{}
	for _, found := range findings {
		key := keyOf(found.Incident)
		if found.noCalls {
			noCalls[key] = true
		} else if !held[key] && (!found.tooFew || r.Incidents[key].Firing) {
			held[key] = true
			r.holds(key, found)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Incidents)) {
		if !held[key] {
			r.ceased(key, r.Incidents[key], noCalls[key])
		}
	}
}

func (r round) holds(key string, found finding) {
	a := r.alerts[found.AlertID]
	state, known := r.Incidents[key]
	if !known && r.blind && (found.Condition == record.InstanceLost || found.Condition == record.NoInstance) {
		return
	}
	found.ID, found.Since, found.Change = cmp.Or(state.ID, rand.Text()), cmp.Or(state.Since, r.now), cmp.Or(state.Change, found.Change)
	fires := !state.Firing && r.now.Sub(found.Since) >= time.Duration(a.For)
	changed := fires || found.Incident != state.Incident || !found.lastHeard.Equal(state.LastHeard) || !state.CalmSince.IsZero()
	state.Incident, state.LastHeard, state.CalmSince = found.Incident, found.lastHeard, time.Time{}
	state.Firing = state.Firing || fires
	told := r.tellUntold(&state)
	if changed || told {
		r.keep(key, state)
	}
}

// tellUntold sends a firing incident to the channels that have not heard of it: at first
// all, and later one that was added, or those that a silence kept it from.
func (r round) tellUntold(state *store.IncidentState) bool {
	a := r.alerts[state.AlertID]
	untold := slices.DeleteFunc(slices.Clone(a.Channels), func(name string) bool { return slices.Contains(state.Told, name) })
	if !state.Firing || len(untold) == 0 || a.Silence != nil && r.now.Before(a.Silence.Until) {
		return false
	}
	r.Send(untold, r.event(*state, record.Fired, ""))
	state.Told = append(state.Told, untold...)
	return true
}

func (r round) watched(i record.Incident) bool {
	a := r.alerts[i.AlertID]
	only := cmp.Or(a.Rule, a.Resource)
	sameSubject := only == i.Subject || only == "" && a.Condition.AboutRule()
	return a.Watches(i.App) && slices.Contains(a.Condition.Covers(), i.Condition) && sameSubject && !r.apps[i.App].Archived
}

func (r round) ceased(key string, state store.IncidentState, noCalls bool) {
	switch {
	case !state.Firing:
		r.Forget(key)
	case !r.watched(state.Incident):
		r.end(key, state, record.Withdrawn, "")
	case r.blind:
	case r.unserved[state.App] && slices.Contains(unknowable, state.Condition):
		told := r.tellUntold(&state)
		if told || !state.CalmSince.IsZero() || !state.LastHeard.IsZero() {
			state.CalmSince, state.LastHeard = time.Time{}, time.Time{} // the instance that ends this is a recovery, whatever its name
			r.keep(key, state)
		}
	case state.CalmSince.IsZero():
		state.CalmSince = r.now
		r.keep(key, state)
	case r.now.Sub(state.CalmSince) < calmFor:
	case !state.LastHeard.IsZero() && r.now.Sub(state.LastHeard) >= lostListed:
		r.end(key, state, record.Withdrawn, record.LostForGood)
	case noCalls:
		r.end(key, state, record.Withdrawn, record.NoCalls)
	case r.unserved[state.App]:
		r.end(key, state, record.Resolved, record.NobodyReports)
	default:
		r.end(key, state, record.Resolved, "")
	}
}

func (r round) end(key string, state store.IncidentState, how record.EventType, caveat record.Caveat) {
	r.Send(state.Told, r.event(state, how, caveat))
	r.Forget(key)
}

func (r round) event(state store.IncidentState, what record.EventType, caveat record.Caveat) record.Event {
	return record.Event{ID: rand.Text(), Type: what, Caveat: caveat, Time: r.now, App: state.App, Incident: &state.Incident}
}
