package gateway

import (
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	// busyAccepts connections within acceptWindow turn deferral on, and fewer turn it off.
	busyAccepts  = 100
	acceptWindow = 100 * time.Millisecond
	// longestDeferral is the second for which the kernel keeps back a silent connection, and a round trip.
	longestDeferral = 1250 * time.Millisecond
)

// deferral has the kernel keep back each new connection until its first bytes have come. The
// gateway then wakes once for it and not twice, which saves a quarter of a short connection's cost.
//
// A connection that is kept back when the port closes is dropped without a word. So the
// port closes only once there is none, and a gateway with few new connections defers none.
type deferral struct {
	busy int // busyAccepts, but in tests

	mu        sync.Mutex   // guards the fields below
	ln        net.Listener // nil until begin
	since     time.Duration
	accepted  int // since then
	on, ended bool
	clearAt   time.Duration // when the last that was kept back will have come through
}

func (d *deferral) begin(ln net.Listener) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ln = ln
}

func (d *deferral) noteAccept(now time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	on := d.on
	if now-d.since > acceptWindow {
		on = d.accepted >= d.busy
		d.since, d.accepted = now, 0
	}
	d.accepted++
	d.turn((on || d.accepted >= d.busy) && !d.ended, now)
}

// end returns how long the port must stay open.
func (d *deferral) end(now time.Duration) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended = true
	d.turn(false, now)
	return max(d.clearAt-now, 0)
}

func (d *deferral) turn(on bool, now time.Duration) {
	if on == d.on {
		return
	}
	sys, ok := d.ln.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := sys.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only if closed
			if deferAccepts(fd, on) {
				d.on, d.clearAt = on, now+longestDeferral
			}
		})
	}
}
