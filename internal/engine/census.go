package engine

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// longSilence is a few missed reports: whoever counts the instances was away.
	longSilence = int64(3 * time.Second)
	// regathering is how long the instances may then take to be counted again.
	regathering = int64(15 * time.Second)
	// restartTime is how long before this instance another may have stopped, in one rolling restart.
	restartTime = int64(time.Minute)
)

// census remembers how many instances there have been. One that has left has still
// spent its part of a limit, and one that seems to have left may only be reconnecting.
type census struct {
	history atomic.Pointer[[]headcount] // ever fewer instances, ending with the present

	mu         sync.Mutex // orders the writers
	heardAt    int64
	doubtUntil int64
}

type headcount struct {
	Peers int
	Until int64
}

func (c *census) headcounts() []headcount {
	if history := c.history.Load(); history != nil {
		return *history
	}
	return nil
}

// most is the highest number of instances after since, and at least one.
func (c *census) most(since int64) int {
	for _, h := range c.headcounts() {
		if h.Until > since {
			return h.Peers
		}
	}
	return 1
}

// note records that there are that many instances. With doubt, or after a silence, a lower number holds only if it lasts.
func (c *census) note(peers int, doubt bool, now int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if doubt || now-c.heardAt > longSilence {
		c.doubtUntil = now + regathering
	}
	c.heardAt = now
	var history []headcount
	for _, h := range c.headcounts() {
		if h.Peers > peers {
			until := min(h.Until, max(now, c.doubtUntil))
			history = append(history, headcount{h.Peers, until})
		}
	}
	c.publish(history, peers)
}

// publish ends history with the present number of instances, for readers to see.
func (c *census) publish(history []headcount, present int) {
	history = append(history, headcount{Peers: present, Until: math.MaxInt64})
	c.history.Store(&history)
}

// restore takes up the history of a run that ended at then, on a clock that was behind by shift.
// Instances that left just before it were most likely restarting too.
func (c *census) restore(saved []headcount, then, shift int64) {
	var history []headcount
	for _, h := range saved {
		if h.Until > then-restartTime {
			c.publish(history, h.Peers)
			return
		}
		history = append(history, headcount{h.Peers, h.Until + shift})
	}
}
