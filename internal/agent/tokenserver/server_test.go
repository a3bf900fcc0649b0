package tokenserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/harness"
)

type fixture struct {
	*testing.T
	server *Server
	addr   string
}

func start(t *testing.T, maxConnections int) fixture {
	t.Parallel()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := New(Options{ClientTimeout: time.Second, MaxConnections: maxConnections})
	ended := make(chan error)
	go func() { ended <- s.Serve(t.Context(), ln) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return fixture{t, s, ln.Addr().String()}
}

func hourly(name string, flowID int64, threshold float64, key ...rules.Key) *rules.Limit {
	return &rules.Limit{
		Meta: rules.Meta{Name: name, Desc: "d"}, Resource: name, Scope: rules.Cluster, FlowID: flowID,
		Threshold: threshold, Window: rules.Window(time.Hour), Key: key,
	}
}

func (f fixture) apply(app string, e *engine.Engine, limits ...*rules.Limit) {
	if err := f.server.Apply(app, e, &rules.Set{Limits: limits}); err != nil {
		f.Fatal(err)
	}
}

type client struct {
	*testing.T
	socket net.Conn
	in     *bufio.Reader
}

func (f fixture) dial() client {
	socket, err := net.Dial("tcp", f.addr)
	if err == nil {
		err = socket.SetDeadline(time.Now().Add(harness.Patience))
	}
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { socket.Close() })
	return client{f.T, socket, bufio.NewReader(socket)}
}

func (c client) write(data []byte) {
	if _, err := c.socket.Write(data); err != nil {
		c.Fatal(err)
	}
}

func (c client) next() []byte {
	c.Helper()
	payload, err := readFrame(c.in)
	if err != nil {
		c.Fatal(err)
	}
	return payload
}

// expect checks how the answer to payload goes on after its number and kind.
func (c client) expect(payload, want string) {
	c.Helper()
	c.write(framed(unhex(c, payload)))
	if got := c.next(); !bytes.HasPrefix(got, slices.Concat(unhex(c, payload)[:minFrame], unhex(c, want))) {
		c.Errorf("%s: got %x, want %s", payload, got, want)
	}
}

func (c client) isClosed() bool {
	_, err := c.in.ReadByte()
	return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}

func pingAs(namespace string) string {
	return fmt.Sprintf("00000000 00 %08x %x", len(namespace), namespace)
}

func askFlow(flowID, n int) string { return fmt.Sprintf("00000007 01 %016x %08x 00", flowID, n) }

func askParam(flowID int, values ...string) string {
	payload := fmt.Sprintf("00000008 02 %016x 00000001 %08x", flowID, len(values))
	for _, value := range values {
		payload += fmt.Sprintf("07 %08x %x", len(value), value)
	}
	return payload
}

const passes, blocked, waits, unknown, bad = "00", "01", "02", "03", "fc"

func TestAConversation(t *testing.T) {
	f := start(t, 10)
	items := hourly("items", 1, 1, "arg:0")
	items.Exceptions = map[string]float64{"vip": 2}
	f.apply("shop", engine.New(), hourly("orders", 1, 10), items)
	c := f.dial()
	c.expect(pingAs("shop"), passes+"00000001")
	f.dial().expect(pingAs("shop"), passes+"00000002")
	c.expect(askFlow(1, 1), passes+"00000009 00000000")
	c.expect(askFlow(1, 10), blocked+"00000000 00000000")
	c.expect(askFlow(1, 9), passes+"00000000")
	c.expect(askFlow(2, 1), unknown)
	c.expect(askFlow(1, 0), bad)
	c.expect(askParam(1, "a"), passes)
	c.expect(askParam(1, "b", "a"), blocked)
	c.expect(askParam(1, "b", "vip"), passes)
	c.expect(askParam(1, "vip"), passes)
	c.expect(askParam(1, "vip"), blocked)
	c.expect(askParam(1, strings.Repeat("x", 1024)), passes)
}

func TestOnlyAFlowRequestIsToldToWait(t *testing.T) {
	f := start(t, 10)
	paced := []*rules.Limit{hourly("pay", 1, 120), hourly("each", 1, 120, "arg:0")}
	for _, l := range paced {
		l.Algorithm, l.MaxWait = rules.LeakyBucket, new(rules.Duration(45*time.Second))
	}
	f.apply("shop", engine.New(), paced...)
	c := f.dial()
	for _, want := range [][2]string{{passes, passes}, {waits, passes}, {blocked, blocked}} {
		c.expect(askFlow(1, 1), want[0])
		c.expect(askParam(1, "a"), want[1])
	}
}

func TestAFlowIDOfTwoAppsGoesByNamespace(t *testing.T) {
	f, open := start(t, 10), engine.New()
	f.apply("shut", engine.New(), hourly("a", 1, 0))
	f.apply("open", open, hourly("a", 1, 5), hourly("b", 2, 5))
	c := f.dial()
	for namespace, want := range map[string]string{"shut": blocked, "open": passes, "other": unknown} {
		c.expect(pingAs(namespace), passes+"00000001")
		c.expect(askFlow(1, 1), want)
		c.expect(askFlow(2, 1), passes)
	}
	f.apply("open", open)
	c.expect(askFlow(1, 1), blocked)
	c.expect(askFlow(2, 1), unknown)
}

func TestFramesMayComeInAnyPieces(t *testing.T) {
	f := start(t, 10)
	f.apply("shop", engine.New(), hourly("orders", 1, 600))
	c, frame := f.dial(), framed(unhex(t, askFlow(1, 1)))
	c.write(bytes.Repeat(frame, 1000)[:1000*len(frame)-3])
	statuses := map[byte]int{}
	for range 999 {
		statuses[c.next()[minFrame]]++
	}
	c.write(frame[len(frame)-3:])
	if statuses[c.next()[minFrame]]++; statuses[0] != 600 || statuses[1] != 400 {
		t.Errorf("got statuses %v", statuses)
	}
}

func TestConnectionsAndFramesAreBounded(t *testing.T) {
	f := start(t, 1)
	for _, stream := range []string{"GET / HTTP/1.1\r\n\r\n", "\x00\x04abcd"} {
		c := f.dial()
		c.expect(pingAs("shop"), passes+"00000001")
		if !f.dial().isClosed() {
			t.Error("a connection past the bound was served")
		}
		if c.write([]byte(stream)); !c.isClosed() {
			t.Errorf("%q was served", stream)
		}
	}
}

// frozenLedger answers no request for permits.
type frozenLedger struct{}

func (frozenLedger) Beat(context.Context) (int, int64, error) { return 2, 1, nil }

func (frozenLedger) ErrandsAtOnce() int { return 1 }

func (frozenLedger) Deliver(ctx context.Context, errands []*engine.Errand) {
	<-ctx.Done()
	errands[0].Err = ctx.Err()
}

func TestARequestThatWaitsForRedisHoldsUpNoOther(t *testing.T) {
	f := start(t, 10)
	c := f.dial()
	// On a busy machine the wait may be over before the ping is read.
	harness.WaitUntil(t, "a ping overtakes a request that waits", func() bool {
		e := engine.New()
		defer e.UseLedger(frozenLedger{})()
		orders := hourly("orders", 1, 4, "arg:0")
		orders.Window = rules.Window(time.Minute) // no quota, whose grant would be held back in any case
		f.apply("shop", e, orders)
		c.write(slices.Concat(framed(unhex(t, askParam(1, "a", "a"))), framed(unhex(t, pingAs("shop")))))
		overtaken := kind(c.next()[4]) == ping
		if last := c.next(); overtaken && status(last[minFrame]) != statusOK {
			t.Errorf("got %x within the server's share", last)
		}
		c.expect(askParam(1, "a"), blocked) // it is one of two instances
		return overtaken
	})
}
