package tokenserver

import (
	"bufio"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// pipe connects a client of the app shop without a socket, so that a test's clock moves only when all else waits.
func (f fixture) pipe() client {
	near, far := net.Pipe()
	f.server.connections.TryAcquire(1)
	f.server.running.Go(f.server.newConn(f.Context(), far).read)
	c := client{f.T, near, bufio.NewReader(near)}
	c.expect(pingAs("shop"), passes)
	return c
}

// isOvertaken sends a ping behind a request, and checks that each gets one answer.
func (c client) isOvertaken(payload, want string) bool {
	c.write(slices.Concat(framed(unhex(c, payload)), framed(unhex(c, pingAs("shop")))))
	answer, pong := slices.Clone(c.next()), c.next()
	overtaken := kind(answer[4]) == ping
	if overtaken {
		answer, pong = pong, answer
	}
	if kind(pong[4]) != ping || answer[minFrame] != unhex(c, want)[0] {
		c.Errorf("got %x and %x, want status %s and a ping's answer", answer, pong, want)
	}
	time.Sleep(time.Second) // for a second answer to come, if there is one
	c.expect(askFlow(404, 1), unknown)
	return overtaken
}

func TestOnlyAGrantThatAClientWouldRefuseIsHeldBack(t *testing.T) {
	perSecond := func(threshold float64) *rules.Limit {
		l := hourly("a", 1, threshold)
		l.Window = rules.Window(time.Second)
		return l
	}
	open := hourly("a", 1, 1)
	open.Outage = rules.OutageOpen
	for name, c := range map[string]struct {
		limit          *rules.Limit
		clients, peers int
		ask, want      string
		held           bool
	}{
		"a coupon":                        {hourly("a", 1, 1, "arg:0"), 1, 1, askParam(1, "ann"), passes, true},
		"a quota's refusal":               {hourly("a", 1, 1), 1, 1, askFlow(1, 2), blocked, false},
		"an open quota":                   {open, 1, 1, askFlow(1, 1), passes, false},
		"a share of 1":                    {perSecond(3), 3, 1, askFlow(1, 1), passes, false},
		"a share under 1":                 {perSecond(3), 4, 1, askFlow(1, 1), passes, true},
		"a share of 1 on two servers":     {perSecond(6), 3, 2, askFlow(1, 1), passes, false},
		"a share under 1 on both servers": {perSecond(5), 3, 2, askFlow(1, 1), passes, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, e := fixture{T: t, server: New(Options{ClientTimeout: time.Second})}, engine.New()
				e.SetPeers(c.peers)
				f.apply("shop", e, c.limit)
				for range c.clients - 1 {
					f.pipe()
				}
				if held := f.pipe().isOvertaken(c.ask, c.want); held != c.held {
					t.Errorf("held back: %v, want %v", held, c.held)
				}
			})
		})
	}
}
