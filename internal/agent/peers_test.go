package agent

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const totalOf90 = "limits: [{name: total, desc: d, resource: pay, threshold: 90, window: 4s, scope: cluster}]"

var errDenied = errors.New("access denied")

func sealFile(t *testing.T, seq int64, file string) []byte {
	t.Helper()
	set, err := rules.Parse([]byte(file))
	must(t, err)
	sealed, err := wire.Seal(wire.Release{App: "shop", Version: seq, Seq: seq, Rules: set}, ours.private)
	must(t, err)
	return sealed
}

// wantShare spends all that the instance allows of totalOf90.
func wantShare(t *testing.T, a *Agent, want int) {
	t.Helper()
	passed := 0
	for range 200 {
		if passes(a, "pay") {
			passed++
		}
	}
	if passed != want {
		t.Errorf("%d passed, want %d", passed, want)
	}
}

type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (b *logBook) want(t *testing.T, times int, text string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := strings.Count(b.text.String(), text); got != times {
		t.Errorf("the log says %q %d times, want %d:\n%s", text, got, times, &b.text)
	}
}

func TestOnlyAClusterLimitWaitsForTheFirstCount(t *testing.T) {
	t.Parallel()
	nacos := &fakeNacos{isSilent: true}
	began := time.Now()
	a := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()})
	nacos.publish(ours.seal(t, 1, 1))
	if took := time.Since(began); took >= peersPatience {
		t.Errorf("rules with no cluster limit took %v", took)
	}
	time.AfterFunc(200*time.Millisecond, func() { nacos.counted(3, nil) })
	nacos.publish(sealFile(t, 2, totalOf90))
	wantShare(t, a, 30)
}

func TestASilentNacosHoldsUpNoRulesForLong(t *testing.T) {
	t.Parallel()
	a := start(t, Config{Nacos: &fakeNacos{isSilent: true}, RuleFile: fallbackFile(t, totalOf90)})
	wantState(t, a, "total", wire.StateDegraded, "no answer yet")
}

func TestTheLargerOfTwoCountsHolds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ byConsole, byNacos int }{{2, 3}, {3, 2}} {
		console, nacos := newConsole(t), new(fakeNacos)
		a := start(t, Config{Console: console.URL, Nacos: nacos, DataDir: t.TempDir()})
		link := console.accept(t, ours, 1, 0)
		nacos.counted(c.byNacos, nil)
		link.send(wire.Down{Peers: c.byConsole})
		link.send(wire.Down{Envelope: sealFile(t, 1, totalOf90)})
		link.awaitVersion(1)
		wantShare(t, a, 30)
	}
}

func TestARestartWhileNacosIsDownKeepsTheCount(t *testing.T) {
	t.Parallel()
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()}
	first := start(t, cfg)
	nacos.counted(3, nil)
	nacos.publish(sealFile(t, 1, totalOf90))
	first.Close()

	cfg.Nacos = &fakeNacos{isSilent: true}
	wantShare(t, start(t, cfg), 30)
}

func TestACountByNacosEndsWithTheUseOfNacos(t *testing.T) {
	t.Parallel()
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, RuleFile: fallbackFile(t, totalOf90), DataDir: t.TempDir()}
	first := start(t, cfg)
	nacos.counted(3, nil)
	first.Close()

	cfg.Nacos = nil
	second := start(t, cfg)
	eventually(t, "the instance to be the only one", func() bool { return second.cfg.Engine.Peers() == 1 })
}

func TestAnInstanceWithRedisIsNotListed(t *testing.T) {
	t.Parallel()
	nacos := new(fakeNacos)
	start(t, Config{Nacos: nacos, RuleFile: fallbackFile(t, totalOf90), RedisInUse: func() (none wire.RedisInUse) { return none }})
	if nacos.counted != nil {
		t.Error("it joined")
	}
}

func TestAUserWhoMayOnlyRead(t *testing.T) {
	t.Parallel()
	t.Run("is degraded with no console", func(t *testing.T) {
		nacos := new(fakeNacos)
		a := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()})
		nacos.counted(3, errDenied)
		nacos.publish(sealFile(t, 1, totalOf90))
		wantState(t, a, "total", wire.StateDegraded, errDenied.Error())
		wantShare(t, a, 30)
	})
	t.Run("is logged once, if there is a cluster limit", func(t *testing.T) {
		console, nacos, log := newConsole(t), new(fakeNacos), new(logBook)
		a := start(t, Config{Console: console.URL, Nacos: nacos, DataDir: t.TempDir(), Log: log.logger()})
		link := console.accept(t, ours, 1, 0)
		nacos.counted(1, errDenied)
		log.want(t, 0, errDenied.Error())

		link.send(wire.Down{Peers: 3, Envelope: sealFile(t, 1, totalOf90)})
		eventually(t, "the console's count", func() bool { return a.cfg.Engine.Peers() == 3 })
		for range 5 {
			nacos.counted(1, errDenied)
		}
		log.want(t, 1, errDenied.Error())
		wantState(t, a, "total", wire.StateSplit, "evenly")
	})
}

func TestANacosThatIsSlowWithTheReleaseGetsTimeForTheCountToo(t *testing.T) {
	t.Parallel()
	nacos := &fakeNacos{isSilent: true}
	a := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()})
	time.Sleep(peersPatience)
	time.AfterFunc(200*time.Millisecond, func() { nacos.counted(3, nil) })
	nacos.publish(sealFile(t, 1, totalOf90))
	wantShare(t, a, 30)
}

func TestAStartFromASnapshotWaitsUntilTheOthersHaveMadeRoom(t *testing.T) {
	t.Parallel()
	const perSecond = "limits: [{name: total, desc: d, resource: pay, threshold: 90, scope: cluster}]"
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()}
	first := start(t, cfg)
	nacos.publish(sealFile(t, 1, perSecond))
	first.Close()

	console := newConsole(t)
	console.peers = 3
	cfg.Nacos, cfg.Console = nil, console.URL
	started := make(chan *Agent)
	countedAt := time.Now()
	go func() { started <- start(t, cfg) }()
	console.accept(t, ours, 1, 0)
	second := <-started
	if waited := time.Since(countedAt); waited < joiningTime+time.Second {
		t.Errorf("it served after %v, when a window could still hold the others' larger shares", waited)
	}
	wantShare(t, second, 30)
}

func TestANewInstanceOnNacosAloneIsDegradedForItsFirstWindow(t *testing.T) {
	t.Parallel()
	nacos := &fakeNacos{isSilent: true}
	a := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()})
	nacos.counted(3, nil)
	nacos.publish(sealFile(t, 1, strings.Replace(totalOf90, "4s", "5s", 1)))
	wantState(t, a, "total", wire.StateDegraded, "this new instance")
	time.Sleep(5 * time.Second)
	wantState(t, a, "total", wire.StateSplit, "evenly")
}
