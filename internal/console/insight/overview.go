package insight

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	refusingWindow = 5 * time.Second
	// lagGrace is how long an instance may take over a release before it lags.
	lagGrace = 5 * time.Second
	// unservedGrace is as long as a silent instance takes to count as lost, and outlasts a restart.
	unservedGrace = 10 * time.Second
)

// Overview says what needs attention in the apps that the actor may view, less the archived ones.
func (s *Service) Overview(ctx context.Context, actor record.Actor) (record.Overview, error) {
	o := record.Overview{Refusing: []record.Refusing{}, Troubles: []record.Trouble{}, FailingChannels: []record.Channel{}}
	if actor.InstanceOf != "" {
		return o, auth.Require(actor, record.Viewer, "")
	}
	apps, err := s.control.VisibleApps(ctx, actor)
	if err != nil {
		return o, err
	}
	apps = slices.DeleteFunc(apps, func(a record.App) bool { return a.Archived })
	shown := make(map[string]bool, len(apps))
	for _, app := range apps {
		shown[app.Name] = true
	}
	o.Apps, o.Released = len(apps), slices.ContainsFunc(apps, func(a record.App) bool { return a.Version > 0 })
	// Each fills fields of its own, and in a large shop takes as long in PostgreSQL as here.
	var reading errgroup.Group
	reading.Go(func() error { return s.addRefusing(ctx, &o, apps) })
	reading.Go(func() error { return s.addFailing(ctx, &o, apps) })
	reading.Go(func() error {
		if err := s.addUnserved(ctx, &o, apps); err != nil {
			return err
		}
		return s.addTroubles(ctx, &o, shown)
	})
	if err := reading.Wait(); err != nil {
		return o, err
	}
	if o.Firing, err = s.store.FiringIncidents(ctx); err != nil {
		return o, err
	}
	o.Firing = slices.DeleteFunc(o.Firing, func(i record.Incident) bool { return !shown[i.App] })
	if actor.Can(record.Admin, "") {
		o.FailingChannels, err = s.store.Channels(ctx)
		o.FailingChannels = slices.DeleteFunc(o.FailingChannels, func(c record.Channel) bool { return c.Error == "" })
	}
	return o, err
}

func (s *Service) addRefusing(ctx context.Context, o *record.Overview, apps []record.App) error {
	summaries, err := s.traffic.Summaries(ctx, apps, time.Now(), refusingWindow, false)
	perSecond := func(n int64) float64 { return float64(n) / refusingWindow.Seconds() }
	var pass, block int64
	for _, app := range apps {
		summary := summaries[app.ID]
		pass, block = pass+summary.Pass, block+summary.Refused()
		for rule, n := range summary.ByRule {
			o.Refusing = append(o.Refusing, record.Refusing{App: app.Name, Rule: rule, PerSecond: perSecond(n)})
		}
		for resource, n := range summary.ByResource {
			o.Refusing = append(o.Refusing, record.Refusing{App: app.Name, Resource: resource, PerSecond: perSecond(n)})
		}
	}
	o.Rate = record.Rate{Pass: perSecond(pass), Block: perSecond(block)}
	slices.SortFunc(o.Refusing, func(a, b record.Refusing) int {
		return cmp.Or(cmp.Compare(b.PerSecond, a.PerSecond), cmp.Compare(a.App, b.App), cmp.Compare(a.Rule+a.Resource, b.Rule+b.Resource))
	})
	return err
}

func (s *Service) addFailing(ctx context.Context, o *record.Overview, apps []record.App) (err error) {
	o.Failing, err = s.traffic.Failing(ctx, apps, time.Now())
	slices.SortFunc(o.Failing, func(a, b record.Failing) int {
		return cmp.Or(cmp.Compare(b.Errors, a.Errors), cmp.Compare(a.App, b.App), cmp.Compare(a.Resource, b.Resource))
	})
	return err
}

// addUnserved finds the apps that no instance serves. However long ago its last one went, that is a trouble.
func (s *Service) addUnserved(ctx context.Context, o *record.Overview, apps []record.App) error {
	now, err := s.store.Now(ctx)
	if err != nil {
		return err
	}
	heard, err := s.store.LastHeard(ctx)
	o.NeverServed = []string{}
	for _, app := range apps {
		last, served := heard[app.ID]
		if served && now.Sub(last) > unservedGrace {
			o.Troubles = append(o.Troubles, record.Trouble{App: app.Name, Condition: record.NoInstance, Subject: app.Name, Since: last})
		} else if !served && app.Version > 0 {
			o.NeverServed = append(o.NeverServed, app.Name)
		}
	}
	return err
}

func (s *Service) addTroubles(ctx context.Context, o *record.Overview, shown map[string]bool) error {
	live, err := s.store.LiveReleases(ctx)
	if err != nil {
		return err
	}
	instances, err := s.store.Instances(ctx, 0)
	if err != nil {
		return err
	}
	drifts, err := s.store.Drifts(ctx, 0)
	if err != nil {
		return err
	}
	toRenew, err := s.TokensToRenew(ctx)
	if err != nil {
		return err
	}
	all := slices.Concat(ruleTroubles(instances), redisTroubles(instances), tokenTroubles(toRenew))
	for _, drift := range drifts {
		all = append(all, record.Trouble{App: drift.App, Condition: record.RulesDrifted, Subject: drift.DataID, Since: drift.Since})
	}
	for _, instance := range instances {
		if trouble, found := instanceTrouble(instance, live[instance.App]); found {
			all = append(all, trouble)
		}
		if instance.Presence == record.Live && shown[instance.App] {
			o.Instances++
		}
	}
	for app, release := range live {
		if s.control.HasNacos() && release.Delivery.Nacos == record.NacosFailing {
			all = append(all, record.Trouble{App: app, Condition: record.DeliveryFailing, Subject: "Nacos", Detail: release.Delivery.NacosError})
		}
	}
	o.Troubles = append(o.Troubles, slices.DeleteFunc(all, func(t record.Trouble) bool { return !shown[t.App] })...)
	slices.SortFunc(o.Troubles, func(a, b record.Trouble) int {
		return cmp.Or(cmp.Compare(a.Condition, b.Condition), cmp.Compare(a.App, b.App), cmp.Compare(a.Subject, b.Subject))
	})
	return nil
}

// ruleTroubles takes a half-open breaker as open, or each probe would look like a recovery.
func ruleTroubles(instances []record.Instance) (all []record.Trouble) {
	for _, instance := range instances {
		for i, state := range instance.Rules {
			if state.State == wire.StateHalfOpen {
				instance.Rules[i].State = wire.StateOpen
			}
		}
	}
	conditions := map[string]record.Condition{wire.StateOpen: record.BreakerOpen, wire.StateDegraded: record.LimitDegraded}
	for _, alarm := range alarms(instances) {
		if condition := conditions[alarm.State]; condition != "" {
			all = append(all, record.Trouble{App: alarm.App, Condition: condition, Subject: alarm.Rule, Detail: alarm.Detail, Instances: alarm.Instances})
		}
	}
	return all
}

func instanceTrouble(i record.Instance, live record.Release) (t record.Trouble, found bool) {
	t = record.Trouble{App: i.App, Subject: i.ID}
	switch {
	case i.Presence == record.Lost:
		t.Condition, t.Since = record.InstanceLost, i.LastSeen
	case i.Presence.ShutOut():
		t.Condition, t.Since = record.TokenRefused, i.LastSeen
	case i.Presence != record.Live || i.Current || live.Version == 0:
	case i.Error != "":
		t.Condition, t.Detail = record.DeliveryFailing, i.Error
	case i.LastSeen.Sub(live.Time) > lagGrace && i.LastSeen.Sub(i.Connected) > lagGrace:
		t.Condition, t.Since = record.InstanceLagging, live.Time
	}
	return t, t.Condition != ""
}
