package alert

import (
	"context"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// A silence ends by itself. An alert that is to be quiet for longer is disabled, which shows.
const (
	minSilence = rules.Duration(time.Second)
	maxSilence = rules.Duration(7 * 24 * time.Hour)
)

// Silence keeps an alert from telling its channels of an incident, for a time. It replaces an earlier silence.
func (s *Service) Silence(ctx context.Context, actor record.Actor, id int64, ask record.SilenceRequest) (record.Silence, error) {
	a, err := s.Editable(ctx, actor, id)
	if err != nil {
		return record.Silence{}, err
	}
	reason := strings.TrimSpace(ask.Reason)
	if ask.For < minSilence || ask.For > maxSilence {
		return record.Silence{}, fault.Field("for", "this must be from %s to %s", minSilence, maxSilence)
	}
	if !isShortText(reason) {
		return record.Silence{}, fault.Field("reason", "a silence's reason is one line of up to 500 characters")
	}
	now, err := s.store.Now(ctx)
	if err != nil {
		return record.Silence{}, err
	}
	silence := record.Silence{Until: now.Add(time.Duration(ask.For)).UTC(), By: actor.Name, Reason: reason}
	e := actor.Did(record.SilenceAlert)
	e.App, e.Subject, e.Reason = a.App, a.Name, reason
	e.Changes = []rules.Change{{Field: "until", New: silence.Until.Format(time.RFC3339)}}
	return silence, alertError(s.store.SetSilence(ctx, id, &silence, e), a.Name)
}

// Unsilence ends an alert's silence now. Its channels then hear of what is firing.
func (s *Service) Unsilence(ctx context.Context, actor record.Actor, id int64) error {
	a, err := s.Editable(ctx, actor, id)
	if err != nil || a.Silence == nil {
		return err
	}
	e := actor.Did(record.UnsilenceAlert)
	e.App, e.Subject = a.App, a.Name
	return alertError(s.store.SetSilence(ctx, id, nil, e), a.Name)
}
