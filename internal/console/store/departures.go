package store

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// podName is how Kubernetes names a Deployment's pod, and so its host: with two suffixes that have no vowels and no 0, 1 or 3.
var podName = regexp.MustCompile(`^(.+)-[bcdfghjklmnpqrstvwxz24-9]{6,10}-[bcdfghjklmnpqrstvwxz24-9]{5}$`)

// A workload is a set of instances that can stand in for each other.
type workload struct {
	app, kind  string
	deployment string // "" if their hosts' names show none
}

func workloadOf(app, kind, host string) workload {
	w := workload{app: app, kind: kind}
	if parts := podName.FindStringSubmatch(host); parts != nil {
		w.deployment = parts[1]
	}
	return w
}

// An arrival is a pod's first connection. A container that restarts keeps its name, and is none.
type arrival struct {
	app, kind, host string
	at              time.Time
}

// excuseDepartures marks as stopped the silent instances that are no loss: one that had said that
// it was stopping, a pod that a new one has taken the place of, and a Java pod whose Deployment goes on.
func (s *Store) excuseDepartures(ctx context.Context, appID int64, instances []record.Instance) error {
	var lostPods, lostJava []*record.Instance
	for i := range instances {
		switch instance := &instances[i]; {
		case instance.Presence != record.Lost:
		case instance.Stopping:
			excuse(instance)
		case instance.Pod:
			lostPods = append(lostPods, instance)
		case instance.Kind == record.SentinelKind:
			lostJava = append(lostJava, instance)
		}
	}
	excuseJavaPods(lostJava, instances)
	return s.excuseReplaced(ctx, appID, lostPods)
}

func excuse(i *record.Instance) {
	i.Presence = record.Stopped
	i.Abrupt = true
}

// excuseJavaPods waits for no replacement: Java says no goodbye, so every rollout and scale-down
// leaves pods silent. One that is only cut off from the console still gets its rules, from Nacos.
func excuseJavaPods(lost []*record.Instance, all []record.Instance) {
	if len(lost) == 0 {
		return
	}
	running := map[workload]bool{}
	for _, i := range all {
		if i.Presence == record.Live {
			running[workloadOf(i.App, i.Kind, i.Host)] = true
		}
	}
	for _, i := range lost {
		w := workloadOf(i.App, i.Kind, i.Host)
		if w.deployment != "" && running[w] {
			excuse(i)
		}
	}
}

// excuseReplaced has each new pod stand for one of its workload that was lost before it came.
func (s *Store) excuseReplaced(ctx context.Context, appID int64, lost []*record.Instance) error {
	if len(lost) == 0 {
		return nil
	}
	slices.SortFunc(lost, func(a, b *record.Instance) int { return a.LastSeen.Compare(b.LastSeen) })
	arrivals, err := collect(ctx, s.pool, func(a *arrival) []any { return []any{&a.app, &a.kind, &a.host, &a.at} }, `
		SELECT a.name, kind, min(host), min(started_at) FROM boots b JOIN apps a ON a.id = app_id
		WHERE ($1::bigint = 0 OR app_id = $1) AND status ? 'pod'
		GROUP BY a.name, kind, instance HAVING min(started_at) > $2 ORDER BY 4`, appID, lost[0].LastSeen)
	came := map[workload][]time.Time{}
	for _, a := range arrivals {
		w := workloadOf(a.app, a.kind, a.host)
		came[w] = append(came[w], a.at)
	}
	for _, pod := range lost {
		w := workloadOf(pod.App, pod.Kind, pod.Host)
		next := slices.IndexFunc(came[w], pod.LastSeen.Before)
		if next >= 0 {
			came[w] = came[w][next+1:]
			excuse(pod)
			pod.Replaced = true
		}
	}
	return err
}
