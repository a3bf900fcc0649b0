package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// sealEnding makes a release whose one limit has the threshold 100, and at each of those times one less.
func sealEnding(t *testing.T, seq int64, times ...time.Time) []byte {
	t.Helper()
	key, err := wire.ParseKey(ours.key())
	must(t, err)
	r, err := wire.Open(ours.seal(t, 100, seq), "shop", key)
	must(t, err)
	for i, at := range times {
		lower := rules.Amendment{Rule: "cap", Set: map[string]json.RawMessage{"threshold": fmt.Append(nil, 99-i)}}
		r.Ends = append(r.Ends, wire.End{At: at, Changes: []rules.Amendment{lower}})
	}
	sealed, err := wire.Seal(r, ours.private)
	must(t, err)
	return sealed
}

func capOf(a *Agent) float64 { return a.Rules().Limits[0].Threshold }

func TestAnInstanceEndsTemporaryChangesWithNoConsole(t *testing.T) {
	nacos, dir := new(fakeNacos), t.TempDir()
	a := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: dir})
	now := time.Now()
	nacos.publish(sealEnding(t, 1, now.Add(-time.Hour), now.Add(300*time.Millisecond), now.Add(time.Hour)))
	if capOf(a) == 100 {
		t.Error("a change that was over came into force")
	}
	eventually(t, "the second end", func() bool { return capOf(a) == 98 })
	a.Close()

	a = start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: dir})
	if got := capOf(a); got != 98 {
		t.Errorf("after a restart the threshold is %v, want 98", got)
	}
	nacos.publish(bytes.Replace(sealEnding(t, 2, now), []byte(`"threshold":99`), []byte(`"threshold":1`), 1))
	if got := capOf(a); got != 98 || a.Status().Error == "" {
		t.Errorf("an altered end gave the threshold %v, and the error %q", got, a.Status().Error)
	}
	nacos.publish(sealEnding(t, 3))
	if got := capOf(a); got != 100 {
		t.Errorf("once the change is kept the threshold is %v, want 100", got)
	}
}

func TestEndsGoByTheConsolesClock(t *testing.T) {
	console := newConsole(t)
	a := start(t, Config{Console: console.URL, DataDir: t.TempDir()})
	link := &fakeLink{t: t, Conn: <-console.uplinks}
	t.Cleanup(func() {
		console.Close()
		_ = link.CloseNow()
	})
	behind := time.Now().Add(-2 * time.Hour)
	link.send(wire.Down{
		Welcome:  &wire.Welcome{Key: ours.key(), Seq: 1, Clock: behind.UnixMilli()},
		Envelope: sealEnding(t, 1, behind.Add(-time.Minute), behind.Add(time.Hour)),
	})
	link.awaitVersion(100)
	if got := capOf(a); got != 99 {
		t.Errorf("on a host whose clock is two hours ahead the threshold is %v, want 99", got)
	}
}
