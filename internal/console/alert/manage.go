package alert

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	maxAlerts          = 1000
	minWindow          = rules.Duration(5 * time.Second)
	maxWindow          = rules.Duration(time.Hour)
	maxFor             = rules.Duration(24 * time.Hour)
	defaultWindow      = rules.Duration(time.Minute)
	defaultMinRequests = 20
	// maxLatencyMs is within the slowest latency that instances tell apart.
	maxLatencyMs = 60_000
)

// Alerts lists the alerts that cover an app which the actor may view, and marks those that cannot fire.
func (s *Service) Alerts(ctx context.Context, actor record.Actor) ([]record.Alert, error) {
	alerts, roster, err := s.visibleAlerts(ctx, actor)
	if err != nil {
		return nil, err
	}
	for i, a := range alerts {
		err := s.checkSubject(ctx, a, roster.apps[a.App])
		if cause, ok := errors.AsType[*fault.Error](err); ok {
			alerts[i].Problem = new(rules.Problem{Field: cause.Field}.Saying(cause.Format, cause.Args...))
		} else if err != nil {
			return nil, err
		}
	}
	return alerts, nil
}

func (s *Service) visibleAlerts(ctx context.Context, actor record.Actor) ([]record.Alert, roster, error) {
	if actor.InstanceOf != "" {
		return nil, roster{}, auth.Require(actor, record.Viewer, "")
	}
	alerts, roster, err := s.currentAlerts(ctx)
	return slices.DeleteFunc(alerts, func(a record.Alert) bool {
		return !actor.Can(record.Viewer, a.App) && (a.App != "" || !actor.CanSomewhere(record.Viewer))
	}), roster, err
}

// Editable returns an alert that the actor may change.
func (s *Service) Editable(ctx context.Context, actor record.Actor, id int64) (record.Alert, error) {
	alerts, _, err := s.visibleAlerts(ctx, actor)
	if err != nil {
		return record.Alert{}, err
	}
	i := slices.IndexFunc(alerts, func(a record.Alert) bool { return a.ID == id })
	switch {
	case i >= 0:
		return alerts[i], auth.Require(actor, record.Editor, alerts[i].App)
	case !actor.CanSomewhere(record.Editor):
		return record.Alert{}, auth.Require(actor, record.Editor, "")
	}
	return record.Alert{}, fault.New(fault.NotFound, "there is no alert %d", id)
}

// AddAlert adds an alert, and returns it with its ID and defaults.
func (s *Service) AddAlert(ctx context.Context, actor record.Actor, a record.Alert) (record.Alert, error) {
	if err := auth.Require(actor, record.Editor, a.App); err != nil {
		return a, err
	}
	if a.App != "" {
		if _, err := s.store.App(ctx, a.App); errors.Is(err, store.ErrNotFound) || strings.ContainsRune(a.App, 0) {
			return a, fault.Field("app", "there is no app %q", a.App)
		} else if err != nil {
			return a, err
		}
	}
	if all, err := s.store.Alerts(ctx); err != nil {
		return a, err
	} else if len(all) >= maxAlerts {
		return a, fault.New(fault.Conflict, "there can be at most %d alerts; one for all apps may replace many", maxAlerts)
	}
	return s.saveAlert(ctx, actor.Did(record.AddAlert), record.Alert{App: a.App}, a)
}

// ChangeAlert replaces an alert with a, for the same app. If a has a Revision, that must still be the stored one.
func (s *Service) ChangeAlert(ctx context.Context, actor record.Actor, id int64, a record.Alert) (record.Alert, error) {
	old, err := s.Editable(ctx, actor, id)
	if err != nil {
		return a, err
	}
	if a.App != "" && a.App != old.App {
		return a, fault.Field("app", "an alert keeps its app: add another instead")
	}
	if a.Revision != 0 && a.Revision != old.Revision {
		return a, fault.New(fault.Conflict, "someone has changed this alert since revision %d; read it again", a.Revision)
	}
	return s.saveAlert(ctx, actor.Did(record.ChangeAlert), old, a)
}

func (s *Service) saveAlert(ctx context.Context, e record.AuditEntry, old, a record.Alert) (record.Alert, error) {
	a.ID, a.App, a.Revision, a.Silence, a.Problem = old.ID, old.App, old.Revision, old.Silence, nil
	a = tidied(a)
	channels, err := s.store.Channels(ctx)
	if err != nil {
		return a, err
	}
	if err := cmp.Or(checkAlert(a), checkThreshold(a), checkRoutes(a, channels)); err != nil {
		return a, err
	}
	if a.Rule+a.Resource != "" {
		app, err := s.store.App(ctx, a.App)
		if err != nil {
			return a, err
		}
		a.NamedIn = app.Version
		// One whose rule has gone can still be disabled, or sent elsewhere.
		if seriesOf(a) != seriesOf(old) || a.Condition != old.Condition {
			if err := s.checkSubject(ctx, a, app); err != nil {
				return a, err
			}
		}
	}
	old.Name = cmp.Or(old.Name, a.Name) // a new alert is not a renamed one
	if e.App, e.Subject, e.Changes = a.App, a.Name, changes(fields(old), fields(a)); len(e.Changes) == 0 {
		return a, nil
	}
	a.ID, err = s.store.SaveAlert(ctx, a, e)
	a.Revision++
	return a, alertError(err, a.Name)
}

// DeleteAlert deletes an alert. If it is firing, its channels are told.
func (s *Service) DeleteAlert(ctx context.Context, actor record.Actor, id int64) error {
	a, err := s.Editable(ctx, actor, id)
	if err != nil {
		return err
	}
	e := actor.Did(record.DeleteAlert)
	e.App, e.Subject, e.Changes = a.App, a.Name, changes(fields(a), object{"name": a.Name})
	return alertError(s.store.DeleteAlert(ctx, id, e), a.Name)
}

func alertError(err error, name string) error {
	switch {
	case errors.Is(err, store.ErrExists):
		return fault.Field("name", "there already is an alert %q", name).WithKind(fault.Conflict)
	case errors.Is(err, store.ErrStale):
		return fault.New(fault.Conflict, "someone has just changed or deleted this alert, or one of its channels")
	}
	return err
}

func tidied(a record.Alert) record.Alert {
	a.Name, a.Rule, a.Resource = strings.TrimSpace(a.Name), strings.TrimSpace(a.Rule), strings.TrimSpace(a.Resource)
	a.Condition = folded(a.Condition)
	if a.Resource == rules.AllTraffic {
		a.Resource = ""
	}
	a.Channels = append([]string{}, slices.Compact(slices.Sorted(slices.Values(a.Channels)))...)
	if a.Condition.CountsTraffic() {
		a.Window = cmp.Or(a.Window, defaultWindow)
	}
	if a.Condition.NeedsRequests() {
		a.MinRequests = cmp.Or(a.MinRequests, defaultMinRequests)
	}
	return a
}

func checkAlert(a record.Alert) error {
	switch {
	case !record.IsTitle(a.Name):
		return fault.Field("name", "an alert needs a name of up to 100 characters")
	case !slices.Contains(record.Conditions, a.Condition):
		return fault.Field("condition", "the condition must be one of %s", record.Conditions)
	case a.For < 0 || a.For > maxFor:
		return fault.Field("for", "this must be from %s to %s", rules.Duration(0), maxFor)
	case !isShortText(a.Rule + a.Resource):
		return fault.Field("rule", "a rule's or resource's name is one line of up to 500 characters")
	case a.Rule != "" && a.Resource != "":
		return fault.Field("rule", "give a rule or a resource, not both")
	case a.Rule+a.Resource != "" && a.App == "":
		return fault.Field("app", "choose an app to watch one of its rules or resources")
	case a.Rule != "" && !a.Condition.CountsRefusals() && !a.Condition.AboutRule():
		return fault.Field("rule", "this does not apply to the condition %s", a.Condition)
	case a.Resource != "" && !a.Condition.CountsTraffic():
		return fault.Field("resource", "this does not apply to the condition %s", a.Condition)
	}
	return nil
}

func checkThreshold(a record.Alert) error {
	switch {
	case a.MinRequests != 0 && !a.Condition.NeedsRequests():
		return fault.Field("minRequests", "this does not apply to the condition %s", a.Condition)
	case !a.Condition.CountsTraffic():
		if a.Threshold != 0 || a.Window != 0 {
			return fault.Field("threshold", "the condition %s has no threshold or window", a.Condition)
		}
	case a.Window < minWindow || a.Window > maxWindow || time.Duration(a.Window)%time.Second != 0:
		return fault.Field("window", "the window must be whole seconds, from %s to %s", minWindow, maxWindow)
	case a.MinRequests < 0:
		return fault.Field("minRequests", "this must be a whole number from 0 up")
	case a.Condition == record.Latency && !(a.Threshold > 0 && a.Threshold <= maxLatencyMs):
		return fault.Field("threshold", "a latency is in milliseconds, above 0 and up to %d", maxLatencyMs)
	case a.Condition.IsRatio() && !(a.Threshold >= 0 && a.Threshold < 1):
		return fault.Field("threshold", "a ratio is from 0 to below 1: write 5%% as 0.05")
	case a.Condition == record.BlockCount && (a.Threshold < 0 || a.Threshold != math.Trunc(a.Threshold) || math.IsInf(a.Threshold, 0)):
		return fault.Field("threshold", "this must be a whole number from 0 up")
	}
	return nil
}

func checkRoutes(a record.Alert, channels []record.Channel) error {
	for _, name := range a.Channels {
		if !slices.ContainsFunc(channels, func(c record.Channel) bool { return c.Name == name }) {
			return fault.Field("channels", "there is no channel %q", name)
		}
	}
	return nil
}

// fields gives an alert as the API writes it, less what its audit entry says anyway.
func fields(a record.Alert) (all object) {
	a.ID, a.App, a.Revision, a.Silence, a.Problem = 0, "", 0, nil, nil
	if len(a.Channels) == 0 {
		a.Channels = nil
	}
	encoded, _ := json.Marshal(a) // its numbers are checked
	_ = json.Unmarshal(encoded, &all)
	return all
}

// changes lists the fields that differ. An empty string counts as absent.
func changes(old, next object) (all []rules.Change) {
	for _, side := range []object{old, next} {
		maps.DeleteFunc(side, func(_ string, value any) bool { return value == "" })
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !reflect.DeepEqual(old[name], next[name]) {
			all = append(all, rules.Change{Field: name, Old: old[name], New: next[name]})
		}
	}
	return all
}
