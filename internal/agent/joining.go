package agent

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Without Redis, a new instance serves under a cluster limit only once the others have made room for it.

const (
	// joiningTime is how long the other instances take to hear of a new one, and to report what they spent until then.
	joiningTime = 1300 * time.Millisecond
	// consolePatience is how long rules from the disk wait for a console that neither answers nor refuses.
	consolePatience = time.Second
)

// arrival is when the console or Nacos first counted this instance, and whether there were others.
type arrival struct {
	at          time.Time
	amongOthers bool
}

func (a *Agent) noteCounted(peers int) {
	a.arrived.CompareAndSwap(nil, &arrival{time.Now(), peers > 1})
}

// makeRoomFirst has the first rules wait for that room.
func (a *Agent) makeRoomFirst() {
	a.beforeClusterLimits(func(set *rules.Set) {
		if a.state().live == nil {
			a.awaitRoom(set)
		}
	})
}

// awaitRoom also outlasts the windows that are too short to be shared, as the others may have filled them with larger shares.
func (a *Agent) awaitRoom(set *rules.Set) {
	arrived := a.arrived.Load()
	if arrived == nil || a.isSuccessor || a.cfg.RedisInUse != nil || a.cfg.Engine.Peers() == 1 {
		return
	}
	var longest time.Duration
	for _, l := range set.Limits {
		if window := l.WithDefaults().Window.Length(); isClusterLimit(l) && window < engine.ShortestPooled {
			longest = max(longest, window)
		}
	}
	time.Sleep(time.Until(arrived.at.Add(joiningTime + longest)))
}

// joinWithSavedRules is for rules from a file or a snapshot, which went into force before the console could count this instance.
func (a *Agent) joinWithSavedRules() {
	set := a.Rules()
	if a.cfg.Console == "" || a.cfg.RedisInUse != nil || !hasClusterLimit(set) {
		return
	}
	select {
	case <-a.triedConsole:
	case <-time.After(consolePatience):
	}
	if a.Connected() && a.cfg.Engine.Peers() > 1 {
		a.awaitRoom(set)
		a.learnUsage(set)
	}
}

// bringsFreshShare reports whether l's window reaches back to before this instance joined others, knowing nothing of what they had spent.
func (a *Agent) bringsFreshShare(l *rules.Limit) bool {
	arrived, window := a.arrived.Load(), l.WithDefaults().Window.Length()
	return arrived != nil && arrived.amongOthers && !a.hasEarlierCounts && window >= engine.ShortestPooled && time.Since(arrived.at) < window
}

// AwaitApplying returns once any rules that are on their way into force have got there.
func (a *Agent) AwaitApplying() {
	a.applying.Lock()
	defer a.applying.Unlock()
}
