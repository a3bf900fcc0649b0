package agent

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// fakeConsole hands the test each uplink, to play the console's part.
type fakeConsole struct {
	*httptest.Server
	uplinks chan *websocket.Conn
	peers   int // that its welcome tells of
}

type fakeLink struct {
	t *testing.T
	*websocket.Conn
	hello wire.Up
}

func newConsole(t *testing.T) *fakeConsole {
	c := &fakeConsole{uplinks: make(chan *websocket.Conn, 8)}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != wire.UplinkPath("shop") || r.Header.Get("Authorization") != "Bearer secret" {
			http.Error(w, `{"detail": "the token is revoked"}`, http.StatusUnauthorized)
		} else if conn, err := websocket.Accept(w, r, nil); err == nil {
			c.uplinks <- conn
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *fakeConsole) accept(t *testing.T, s signer, seq int64, ack uint64) *fakeLink {
	l := &fakeLink{t: t, Conn: <-c.uplinks}
	t.Cleanup(func() {
		c.Close()
		_ = l.CloseNow()
	})
	l.hello = l.await(func(up wire.Up) bool { return up.Hello != nil })
	l.send(wire.Down{Welcome: &wire.Welcome{Key: s.key(), Seq: seq}, Ack: ack, Peers: c.peers})
	return l
}

func (l *fakeLink) send(down wire.Down) { must(l.t, wsjson.Write(l.t.Context(), l.Conn, down)) }

// await fails by itself in time, as an instance drops a link that is silent.
func (l *fakeLink) await(wanted func(wire.Up) bool) wire.Up {
	l.t.Helper()
	for {
		var up wire.Up
		must(l.t, wsjson.Read(l.t.Context(), l.Conn, &up))
		if wanted(up) {
			return up
		}
	}
}

func (l *fakeLink) awaitVersion(version int64) {
	l.t.Helper()
	l.await(func(up wire.Up) bool { return up.Status != nil && up.Status.Version == version })
}

func (l *fakeLink) awaitReports() []wire.Report {
	l.t.Helper()
	return l.await(func(up wire.Up) bool { return len(up.Reports) > 0 }).Reports
}

func request(a *Agent) {
	var call engine.Call
	a.cfg.Engine.Enter(&call, &engine.Entry{Resource: "browse", Inbound: true}, engine.Now())
	call.Finish(engine.Success, engine.Now())
}

func TestTheKeyIsLearntAndRemembered(t *testing.T) {
	console, nacos := newConsole(t), new(fakeNacos)
	cfg := Config{Console: console.URL, Nacos: nacos, DataDir: t.TempDir()}
	a := start(t, cfg)
	nacos.publish(ours.seal(t, 1, 100))
	wantNotReady(t, a, "signing key is not known")

	link := console.accept(t, ours, 100, 0)
	link.awaitVersion(1)
	console.Close()
	must(t, link.CloseNow())
	a.Close()

	again := start(t, cfg)
	nacos.publish(ours.seal(t, 2, 200))
	if again.Version() != 2 {
		t.Errorf("with the console down: version %d, status %+v", again.Version(), again.Status())
	}
}

func TestAConsoleWithAnotherKey(t *testing.T) {
	t.Run("is not followed without a handover", func(t *testing.T) {
		console := newConsole(t)
		a := start(t, Config{Console: console.URL, DataDir: t.TempDir()})
		link := console.accept(t, ours, 900, 0)
		link.send(wire.Down{Envelope: ours.seal(t, 9, 900)})
		link.awaitVersion(9)
		must(t, link.CloseNow())

		link = console.accept(t, stranger, 1000, 0)
		link.send(wire.Down{Envelope: stranger.seal(t, 10, 1000)})
		eventually(t, "the refusal", func() bool { return strings.Contains(a.Status().Error, "not signed by the trusted key") })
		if status := a.Status(); a.Version() != 9 || !strings.Contains(status.Error, "--trust") {
			t.Errorf("version %d, status %+v", a.Version(), status)
		}
	})
	t.Run("nor under a trusted key", func(t *testing.T) {
		console := newConsole(t)
		a := start(t, Config{Console: console.URL, Trust: ours.key(), DataDir: t.TempDir()})
		link := console.accept(t, stranger, 100, 0)
		link.send(wire.Down{Envelope: stranger.seal(t, 1, 100)})
		link.await(func(up wire.Up) bool { return up.Status != nil && strings.Contains(up.Status.Error, "not signed") })
		wantNotReady(t, a, "not signed by the trusted key")
	})
}

func TestAConsoleThatIsBehindIsOfferedTheEnvelope(t *testing.T) {
	console, nacos := newConsole(t), new(fakeNacos)
	start(t, Config{Console: console.URL, Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()})
	sealed := ours.seal(t, 5, 500)
	nacos.publish(sealed)
	offer := console.accept(t, ours, 300, 0).await(func(up wire.Up) bool { return up.Envelope != nil })
	if !bytes.Equal(offer.Envelope, sealed) {
		t.Errorf("offered %s", offer.Envelope)
	}
}

func TestReportsAreSentUntilAcknowledged(t *testing.T) {
	console := newConsole(t)
	a := start(t, Config{Console: console.URL, DataDir: t.TempDir()})
	first := console.accept(t, ours, 0, 0)
	request(a)
	stored := first.awaitReports()[0]
	request(a)
	request(a)
	lost := first.awaitReports()[0]
	must(t, first.CloseNow())

	second := console.accept(t, ours, 0, stored.N)
	again := second.awaitReports()[0]
	if stored.N != 1 || again.N != lost.N || again.Second != lost.Second || again.Total.Pass != lost.Total.Pass {
		t.Errorf("stored %+v and lost %+v, then got %+v", stored, lost, again)
	}
	if *first.hello.Hello != *second.hello.Hello {
		t.Errorf("introduced as %+v, then as %+v", first.hello.Hello, second.hello.Hello)
	}

	request(a)
	go a.Close()
	passed := stored.Total.Pass + again.Total.Pass
	second.await(func(up wire.Up) bool {
		for _, report := range up.Reports {
			passed += report.Total.Pass
			second.send(wire.Down{Ack: report.N})
		}
		return up.Leaving
	})
	if passed != 4 {
		t.Errorf("heard of %d requests before it left, want 4", passed)
	}
}

func TestARunOfReleasesQueuesNoMessages(t *testing.T) {
	console := newConsole(t)
	a := start(t, Config{Console: console.URL, DataDir: t.TempDir()})
	link := console.accept(t, ours, 0, 0)
	const releases = 40
	began := time.Now()
	for version := int64(1); version <= releases; version++ {
		link.send(wire.Down{Envelope: ours.seal(t, version, version)})
		eventually(t, "the release is saved", func() bool { return a.Status().Version == version })
	}
	messages := 0
	link.await(func(up wire.Up) bool {
		messages++
		return up.Status != nil && up.Status.Version == releases
	})
	// The console has answered none, so all but the first are those of each second.
	if most := 2 + int(time.Since(began)/time.Second); messages > most {
		t.Errorf("%d messages waited for the console, want at most %d", messages, most)
	}
}

func TestARefusedTokenIsWhyItIsNotReady(t *testing.T) {
	a := start(t, Config{Console: newConsole(t).URL + "/elsewhere", DataDir: t.TempDir()})
	eventually(t, "the console's reason", func() bool {
		return strings.Contains(a.Ready().Error(), "401 Unauthorized: the token is revoked")
	})
}

func TestBacklogIsBounded(t *testing.T) {
	wide := wire.Report{Resources: map[string]wire.Counts{}}
	for i := range 999 {
		wide.Resources[strings.Repeat("r", i)] = wire.Counts{}
	}
	for kept, report := range map[int]wire.Report{maxBacklogReports: {}, maxBacklogRows / 1000: wide} {
		var b backlog
		dropped := 0
		for range kept + 7 {
			dropped += b.add(report)
		}
		sent, last := 0, uint64(0)
		for more := true; more; {
			var batch []wire.Report
			batch, more = b.after(last)
			if len(batch)*rowsOf(report) > maxMessageRows {
				t.Fatalf("a message has %d reports", len(batch))
			}
			sent, last = sent+len(batch), batch[len(batch)-1].N
		}
		if dropped != 7 || sent != kept || last != uint64(kept+7) {
			t.Errorf("dropped %d and sent %d up to number %d, want 7 and the newest %d", dropped, sent, last, kept)
		}
	}
}
