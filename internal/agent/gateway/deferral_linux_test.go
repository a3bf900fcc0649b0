package gateway

import (
	"testing"
	"time"
)

func TestOnlyABusyPortDefers(t *testing.T) {
	t.Parallel()
	d, now := deferral{ln: listen(t), busy: busyAccepts}, time.Hour
	acceptFor := func(span, gap time.Duration) bool {
		for end := now + span; now < end; now += gap {
			d.noteAccept(now)
		}
		return d.on
	}
	const often, seldom = acceptWindow / busyAccepts / 2, acceptWindow / busyAccepts * 2
	equal(t, "defers when quiet", acceptFor(time.Second, seldom), false)
	equal(t, "defers when busy", acceptFor(time.Second, often), true)
	equal(t, "defers when quiet again", acceptFor(time.Second, seldom), false)
	equal(t, "defers when busy again", acceptFor(time.Second, often), true)
	equal(t, "the wait at its end", d.end(now), longestDeferral)
	equal(t, "defers after its end", acceptFor(time.Second, often), false)
	equal(t, "what is left to wait", d.end(now), longestDeferral-time.Second)
}

func TestTheDrainClosesAConnectionThatWasKeptBack(t *testing.T) {
	t.Parallel()
	g := start(t, Options{busyAccepts: 1}, routeTo("http://"+backend(t, echo)))
	g.get("/").expect(t, 200, "")
	silent := dial(t, g.addr)
	g.stop()
	equal(t, "the silent connection is closed", silent.closed(), true)
}
