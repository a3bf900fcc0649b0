package insight

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Diff lists what differs between any two releases.
func (s *Service) Diff(ctx context.Context, actor record.Actor, name string, from, to int64) ([]rules.Change, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	return s.control.Changes(ctx, app, from, to)
}

// History returns up to limit releases before a version, or the newest for 0,
// each with how far it has come. With a rule, only those that changed it.
func (s *Service) History(ctx context.Context, actor record.Actor, name, rule string, before int64, limit int) ([]record.Release, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	releases, err := s.store.Releases(ctx, app.ID, rule, before, min(limit, control.MaxPage))
	if err != nil {
		return nil, err
	}
	instances, err := s.store.Instances(ctx, app.ID)
	for i := range releases {
		s.trace(&releases[i], instances)
	}
	return releases, err
}

// trace fills in how far a release has come. A lost instance counts, as it may
// still be serving; a stopped one does not.
func (s *Service) trace(r *record.Release, instances []record.Instance) {
	d := &r.Delivery
	if !s.control.HasNacos() {
		d.Nacos, d.NacosError = record.NacosOff, ""
	}
	for _, instance := range instances {
		if instance.Presence == record.Stopped {
			continue
		}
		d.Instances++
		switch {
		case instance.Presence.ShutOut():
			d.Lost++
			d.ShutOut++
		case instance.Presence == record.Lost:
			d.Lost++
		case instance.Version == r.Version && instance.Current == d.Live:
			d.Applied++
			traceCanary(d, instance)
		case d.Live && instance.Error != "":
			d.Failures = append(d.Failures, instance.ID+": "+instance.Error)
		}
	}
}

func traceCanary(d *record.Delivery, instance record.Instance) {
	if instance.Canary != 0 {
		d.Canary++
	}
	if d.Live && instance.CanaryError != "" {
		d.Failures = append(d.Failures, instance.ID+": "+instance.CanaryError)
	}
}
