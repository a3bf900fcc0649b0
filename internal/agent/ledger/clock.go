package ledger

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
)

const (
	// A beat that takes longer than slowBeat says little of the time.
	slowBeat = int64(20 * time.Millisecond / microsecond)
	// notableStep is well above what an offset changes by as it fades.
	notableStep = int64(500 * time.Millisecond / microsecond)
	// Redis expires keys by its own clock. A step forwards of over leap takes the beats' key,
	// and may take counts. Within reminding, every instance has noticed that and sent its own again.
	leap      = int64(9 * time.Second / microsecond)
	reminding = int64(1300 * time.Millisecond / microsecond)
)

// clock follows the ledger's time by the instance's own, which never steps, so that the scripts
// can tell when Redis's does. prelude.lua and beat.lua are the other half. Times are in microseconds.
type clock struct {
	own     func() int64
	server  func() int64 // zero leaves the time to Redis
	reading atomic.Pointer[reading]
	leaptAt atomic.Int64 // by its own
}

type reading struct {
	lead   int64 // the ledger's time is at least this far ahead of our own
	offset int64 // and this far ahead of the server's
}

func newClock() *clock {
	return &clock{own: func() int64 { return engine.Now() / microsecond }, server: func() int64 { return 0 }}
}

// args are the first of every script's.
func (c *clock) args() []string {
	var expected, offset int64
	if r := c.reading.Load(); r != nil {
		expected, offset = c.own()+r.lead, r.offset
	}
	return []string{whole(c.server()), whole(expected), whole(offset)}
}

// expected is the ledger's time as far as it is known, and else the instance's.
func (c *clock) expected() int64 {
	if r := c.reading.Load(); r != nil {
		return c.own() + r.lead
	}
	return c.own()
}

func (c *clock) hasJustLeapt() bool {
	leaptAt := c.leaptAt.Load()
	return leaptAt != 0 && c.own() < leaptAt+reminding
}

// set takes in the answer to a beat that was sent at sent.
func (c *clock) set(ledgerTime, offset, sent int64) {
	now := c.own()
	next := &reading{ledgerTime - now, offset}
	if last := c.reading.Load(); last != nil {
		if now-sent > slowBeat && next.lead < last.lead && last.lead <= ledgerTime-sent {
			next.lead = last.lead
		}
		if last.offset-offset > leap {
			c.leaptAt.Store(now)
		}
		if step := last.offset - offset; max(step, -step) > notableStep {
			slog.Warn("Redis's clock has stepped, which cluster limits make up for", "by", time.Duration(step*microsecond))
		}
	}
	c.reading.Store(next)
}
