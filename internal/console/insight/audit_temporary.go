package insight

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// temporaryEnds has, by app and version, the end of each temporary change that a release started.
// An export keeps it from page to page, so that it reads an app's plans once.
type temporaryEnds map[string]map[int64]time.Time

// markTemporary fills in Ends, and adds to ends the apps that it lacks.
func (s *Service) markTemporary(ctx context.Context, entries []record.AuditEntry, ends temporaryEnds) error {
	var unread []string
	for _, e := range entries {
		if e.Version > 0 && ends[e.App] == nil {
			ends[e.App] = map[int64]time.Time{}
			unread = append(unread, e.App)
		}
	}
	if len(unread) > 0 {
		plans, err := s.store.TemporaryPlans(ctx, unread)
		if err != nil {
			return err
		}
		for _, p := range plans {
			ends.add(p)
		}
	}
	for i, e := range entries {
		// A recovery gives plans back to the temporary changes in it, but itself stays.
		if e.Version > 0 && e.Action != record.Recover {
			entries[i].Ends = ends[e.App][e.Version]
		}
	}
	return nil
}

func (ends temporaryEnds) add(p record.Plan) {
	end := p.EndIfStarted(p.Started).UTC() // not p.Ends: an extension has its own entry, and must not alter an earlier one
	for _, step := range p.Steps {
		byVersion := ends[step.App]
		if byVersion == nil {
			continue
		}
		byVersion[step.StartVersion] = end
		if step.Trial != nil {
			byVersion[step.Trial.Version] = end
		}
	}
}
