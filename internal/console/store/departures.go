package store

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// An arrival is a pod's first connection. A container that restarts keeps its name, and is none.
type arrival struct {
	app, kind string
	at        time.Time
}

// excuseDepartures marks as stopped the silent instances that are no loss: one that
// had said that it was stopping, and a pod that a new one has taken the place of.
func (s *Store) excuseDepartures(ctx context.Context, appID int64, instances []record.Instance) error {
	var lostPods []*record.Instance
	for i := range instances {
		switch instance := &instances[i]; {
		case instance.Presence != record.Lost:
		case instance.Stopping:
			instance.Presence = record.Stopped
			instance.Abrupt = true
		case instance.Pod:
			lostPods = append(lostPods, instance)
		}
	}
	if len(lostPods) == 0 {
		return nil
	}
	slices.SortFunc(lostPods, func(a, b *record.Instance) int { return a.LastSeen.Compare(b.LastSeen) })
	arrivals, err := collect(ctx, s.pool, func(a *arrival) []any { return []any{&a.app, &a.kind, &a.at} }, `
		SELECT a.name, kind, min(started_at) FROM boots b JOIN apps a ON a.id = app_id
		WHERE ($1::bigint = 0 OR app_id = $1) AND status ? 'pod'
		GROUP BY a.name, kind, instance HAVING min(started_at) > $2 ORDER BY 3`, appID, lostPods[0].LastSeen)
	// Each new pod stands for one that was lost before it came.
	for _, pod := range lostPods {
		next := slices.IndexFunc(arrivals, func(a arrival) bool { return a.app == pod.App && a.kind == pod.Kind && a.at.After(pod.LastSeen) })
		if next >= 0 {
			arrivals = slices.Delete(arrivals, next, next+1)
			pod.Presence = record.Stopped
			pod.Abrupt = true
			pod.Replaced = true
		}
	}
	return err
}
