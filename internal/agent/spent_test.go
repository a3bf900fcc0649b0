package agent

import (
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// sealDaily makes a release in which each of those resources may have one call a day.
func sealDaily(t *testing.T, seq int64, resources ...string) []byte {
	t.Helper()
	set := new(rules.Set)
	for _, name := range resources {
		meta := rules.Meta{Name: "daily-" + name, Desc: "d"}
		set.Limits = append(set.Limits, &rules.Limit{Meta: meta, Resource: name, Threshold: 1, Window: rules.Window(24 * time.Hour)})
	}
	sealed, err := wire.Seal(wire.Release{App: "shop", Version: seq, Seq: seq, Rules: set}, ours.private)
	must(t, err)
	return sealed
}

func passes(a *Agent, resource string) bool {
	return a.cfg.Engine.Enter(new(engine.Call), &engine.Entry{Resource: resource}, engine.Now()).Refusal == nil
}

// A gateway's port closes at SIGTERM, so its successor can start while it still drains. They take turns with two folders.
func TestARollingRestartKeepsWhatIsSpent(t *testing.T) {
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir(), Address: "127.0.0.1:8080"}
	first := start(t, cfg)
	nacos.publish(sealDaily(t, 1, "pay"))
	eventually(t, "the snapshot", func() bool { return first.state().saved != nil })
	if !passes(first, "pay") {
		t.Fatal("the first call was refused")
	}
	first.Drain()
	second := start(t, cfg)
	first.Close()
	if passes(second, "pay") {
		t.Error("what was spent just before SIGTERM was lost")
	}

	nacos.publish(sealDaily(t, 2, "pay", "coupon"))
	eventually(t, "the snapshot", func() bool { return second.state().saved == second.state().live })
	if !passes(second, "coupon") {
		t.Fatal("the first coupon was refused")
	}
	second.Drain()
	if third := start(t, cfg); passes(third, "coupon") {
		t.Error("a limit that the free folder's old snapshot lacks was reset")
	}
}

func TestASuccessorGetsWhatAServerSpendsWhileItDrains(t *testing.T) {
	for name, endsSoon := range map[string]bool{"it ends soon": true, "it has a long request": false} {
		t.Run(name, func(t *testing.T) {
			nacos := new(fakeNacos)
			cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir(), Address: "127.0.0.1:8080"}
			first := start(t, cfg)
			nacos.publish(sealDaily(t, 1, "pay", "coupon"))
			eventually(t, "the snapshot", func() bool { return first.state().saved != nil })
			first.DrainForSuccessor()
			var paid bool
			var draining sync.WaitGroup
			draining.Go(func() {
				for !first.spentIn.hasSuccessor() && sleep(t.Context(), time.Millisecond) {
				}
				paid = passes(first, "pay")
				if endsSoon {
					first.Close()
				}
			})
			second := start(t, cfg)
			if !endsSoon && passes(first, "coupon") {
				t.Fatal("it still spends, though its successor has the counts")
			}
			draining.Wait()
			if paid == passes(second, "pay") {
				t.Errorf("both gave the day's one payment the same answer: %t", paid)
			}
			if !passes(second, "coupon") {
				t.Error("a call that was refused was charged")
			}

			second.Drain()
			time.Sleep(20 * time.Millisecond) // files' times are coarse
			first.Close()
			if passes(start(t, cfg), "coupon") {
				t.Error("the first, which ended last, saved its old counts over its successor's")
			}
		})
	}
}

func TestASuccessorTakesItsPredecessorsRoomAndDoesNotWaitForMore(t *testing.T) {
	t.Parallel()
	cfg := Config{Nacos: new(fakeNacos), RuleFile: fallbackFile(t, totalOf90), DataDir: t.TempDir(), Address: "127.0.0.1:8080"}
	start(t, cfg).DrainForSuccessor()

	cfg.Nacos = &fakeNacos{members: 2}
	began := time.Now()
	start(t, cfg)
	if waited := time.Since(began); waited >= joiningTime+4*time.Second {
		t.Errorf("it served after %v", waited)
	}
}
