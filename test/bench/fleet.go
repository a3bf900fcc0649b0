package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// sampleReport is that many seconds of an instance's traffic. It has a rule for
// each five resources, and three of those have keys.
func sampleReport(resources int, seconds int64) wire.Report {
	r := wire.Report{Resources: map[string]wire.Counts{}, Rules: map[string]wire.Counts{}, Keys: map[string]wire.RuleKeys{}}
	for i := range resources {
		c, rule := wire.Counts{Latency: make([]int64, 14)}, fmt.Sprint("limit-", i)
		for bucket := 6; bucket < len(c.Latency); bucket++ {
			c.Latency[bucket] = 1 + rand.Int64N(40*seconds)
			c.LatencyMicros += c.Latency[bucket] * int64(wire.LatencyBound(bucket))
		}
		c.Pass, c.Errors = c.Finished(), rand.Int64N(2*seconds)
		if i%5 == 0 {
			c.Block = 1 + rand.Int64N(20*seconds)
			c.BlockedBy, r.Rules[rule] = map[string]int64{rule: c.Block}, wire.Counts{Pass: c.Pass, Block: c.Block}
		}
		if i%5 == 0 && len(r.Keys) < 3 {
			keys := wire.RuleKeys{Others: c.Pass}
			for range 6 {
				keys.Top = append(keys.Top, wire.KeyCount{KeyID: wire.KeyID{Key: fmt.Sprint("user-", rand.IntN(2000))}, Pass: 5, Block: 1})
			}
			r.Keys[rule] = keys
		}
		r.Resources[fmt.Sprint("route-", i)] = c
		r.Total.Add(c)
	}
	return r
}

// A standIn speaks to a console as an instance does.
type standIn struct {
	conn  *websocket.Conn
	sent  uint64
	acked atomic.Uint64
	// releases counts the envelopes that have arrived whole.
	releases atomic.Int64
}

func connectStandIn(t harness.T, console *harness.Console, app, id string) *standIn {
	return connectWithToken(t, console, app, id, harness.Token)
}

func connectWithToken(t harness.T, console *harness.Console, app, id, token string) *standIn {
	ctx := context.Background()
	conn, _, err := websocket.Dial(ctx, console.URL+wire.UplinkPath(app), &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPHeader: http.Header{"Authorization": {"Bearer " + token}},
	})
	check(t, "connect an instance", err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(wire.MaxMessage)
	hello := wire.Hello{ID: id, Boot: fmt.Sprint(rand.Uint64()), Kind: wire.GatewayKind, Host: id}
	check(t, "say hello", wsjson.Write(ctx, conn, wire.Up{Hello: &hello, Status: &wire.Status{Side: wire.Side{TakesCanary: true}}}))
	s := &standIn{conn: conn}
	go func() {
		for head := make([]byte, 256); ; {
			_, message, err := conn.Reader(ctx)
			if err != nil {
				return
			}
			// An envelope is left unparsed: real instances do that on their own hosts.
			var down wire.Down
			if n, _ := io.ReadFull(message, head); n == len(head) {
				_, _ = io.Copy(io.Discard, message) // a failure ends the next read
				if bytes.HasPrefix(head, []byte(`{"envelope"`)) {
					s.releases.Add(1)
				}
			} else if json.Unmarshal(head[:n], &down) == nil {
				s.acked.Store(max(down.Ack, s.acked.Load()))
			}
		}
	}()
	return s
}

// A fleet is stand-ins that all report as each second ends, as real instances do.
type fleet struct {
	t       harness.T
	console *harness.Console
	stop    chan struct{}
	working sync.WaitGroup
	members []*standIn
	tokens  map[string]string // by app
	passes  atomic.Int64      // reported so far
	broken  atomic.Int64
	// While the fleet is gathering, its members report only often enough to stay connected, so that it is whole sooner.
	gathering atomic.Bool
}

func newFleet(t harness.T, console *harness.Console) *fleet {
	f := &fleet{t: t, console: console, stop: make(chan struct{}), tokens: map[string]string{}}
	t.Cleanup(f.halt)
	return f
}

// issueToken gives an app's later members a token of its own. Unlike the bootstrap token, the console must look that up.
func (f *fleet) issueToken(app string) {
	var issued struct{ Token string }
	f.console.API(http.MethodPost, "/tokens", map[string]string{"app": app, "name": "fleet"}, &issued)
	f.tokens[app] = issued.Token
}

// add starts an instance that sends the same report for every second.
func (f *fleet) add(app string, report wire.Report) {
	s := connectWithToken(f.t, f.console, app, fmt.Sprint("instance-", len(f.members)), cmp.Or(f.tokens[app], harness.Token))
	f.members = append(f.members, s)
	report.Refusals = []wire.Refusal{{Rule: "limit-0", Status: 429, Method: "GET", Host: "shop.test", Path: "/service-0/item", KeyID: wire.KeyID{Key: "user-7"}}}
	report.Unlisted = report.Total.Block - 1
	// Encoding each report afresh would cost this program more than the console spends on it.
	encoded, err := json.Marshal(report)
	check(f.t, "encode a report", err)
	rest := encoded[len(`{"n":0,"second":0`):]
	f.working.Go(func() {
		for message := []byte(nil); ; {
			second := time.Now().Truncate(time.Second)
			select {
			case <-time.After(time.Until(second.Add(time.Second))):
			case <-f.stop:
				return
			}
			if f.gathering.Load() && second.Unix()%4 != 0 {
				continue
			}
			s.sent++
			message = fmt.Appendf(message[:0], `{"clock":%d,"wantsBans":true,"reports":[{"n":%d,"second":%d%s]}`,
				time.Now().UnixMilli(), s.sent, second.Unix(), rest)
			if s.conn.Write(context.Background(), websocket.MessageText, message) != nil {
				f.broken.Add(1)
				return
			}
			f.passes.Add(report.Total.Pass)
		}
	})
}

func (f *fleet) halt() {
	select {
	case <-f.stop:
	default:
		close(f.stop)
	}
	f.working.Wait()
}

// finish stops reporting, and waits until every report is stored.
func (f *fleet) finish() {
	if f.halt(); f.broken.Load() > 0 {
		f.t.Fatalf("the console dropped %d instances", f.broken.Load())
	}
	for _, s := range f.members {
		f.console.WaitUntil("every report is stored", func() bool { return s.acked.Load() == s.sent })
	}
}

// report sends the traffic of a step at each of those times, and waits until it is stored.
func (s *standIn) report(t harness.T, console *harness.Console, resources int, step int64, times []int64) {
	for some := range slices.Chunk(times, 100) {
		var up wire.Up
		for _, second := range some {
			s.sent++
			r := sampleReport(resources, step)
			r.N, r.Second = s.sent, second
			up.Reports = append(up.Reports, r)
		}
		check(t, "send reports", wsjson.Write(context.Background(), s.conn, up))
	}
	console.WaitUntil("the reports are stored", func() bool { return s.acked.Load() == s.sent })
}
