package autorollback

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// restartTime is how long a canary's last instance may be away, as for a restart, before the guard gives up on it.
const restartTime = 10 * time.Second

// A desertion is what a guard has seen of apps in which no instance runs the canary.
type desertion struct {
	apps     []string
	unsure   bool // not all of its instances said goodbye, so the fault may be the console's own
	lastSeen time.Time
}

// members returns those of an app's instances that a canary has chosen, and notes if none of them runs it.
func (d *desertion) members(p record.Plan, step record.Step, instances []record.Instance) []record.Instance {
	choice := p.Choice(step)
	members := slices.DeleteFunc(instances, func(i record.Instance) bool { return !choice.Takes(i.ID, i.Side) })
	if slices.ContainsFunc(members, func(i record.Instance) bool { return i.Presence == record.Live && i.Canary == p.ID }) {
		return members
	}
	d.apps = append(d.apps, step.App)
	d.unsure = d.unsure || len(members) == 0
	for _, i := range members {
		d.unsure = d.unsure || i.Presence.Unheard()
		if i.Presence != record.Live && i.LastSeen.After(d.lastSeen) {
			d.lastSeen = i.LastSeen
		}
	}
	return members
}

// certain reports whether the instances have had their time to come back.
func (d *desertion) certain(now time.Time, justBack bool) bool {
	return now.Sub(d.lastSeen) > restartTime && (!d.unsure || !justBack)
}

// crashed returns the instances that fell silent under a watched canary, even if they have restarted or been replaced since.
func (j Judge) crashed(ctx context.Context, p record.Plan) ([]string, error) {
	if !p.OnTrial() {
		return nil, nil
	}
	return j.store.SilencedUnder(ctx, p.ID, p.WatchedSince(), p.GuardUntil)
}
