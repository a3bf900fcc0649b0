package agent

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func wantState(t *testing.T, a *Agent, rule, state, detail string) {
	t.Helper()
	var found []wire.RuleState
	for _, s := range a.Status().Rules {
		if s.Rule == rule {
			found = append(found, s)
		}
	}
	if len(found) != 1 || found[0].State != state || !strings.Contains(found[0].Detail, detail) {
		t.Errorf("%s: got %+v, want it %s with %q", rule, found, state, detail)
	}
}

func TestAnInstanceOnAFileSaysOnceThatItCountsAlone(t *testing.T) {
	t.Parallel()
	log := new(logBook)
	a := start(t, Config{RuleFile: fallbackFile(t, totalOf90), DataDir: t.TempDir(), Log: log.logger()})
	must(t, a.loadFile())
	wantShare(t, a, 90)
	wantState(t, a, "total", wire.StateSplit, "whole limit by itself")
	start(t, Config{RuleFile: fallbackFile(t, "{}"), Log: log.logger()})
	start(t, Config{RuleFile: fallbackFile(t, totalOf90), Nacos: new(fakeNacos), Log: log.logger()})
	log.want(t, 1, "counts alone")
}

func TestWhatNacosCannotShareIsDegraded(t *testing.T) {
	t.Parallel()
	away := httptest.NewServer(nil)
	away.Close()
	for name, console := range map[string]string{"no console": "", "a console that has never answered": away.URL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nacos := new(fakeNacos)
			a := start(t, Config{Console: console, Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()})
			nacos.publish(sealFile(t, 1, `limits:
- {name: total, desc: d, resource: pay, threshold: 90, scope: cluster}
- {name: quota, desc: d, resource: pay, key: [ip], threshold: 100, window: 24h, scope: cluster}
- {name: logins, desc: d, resource: pay, key: [ip], threshold: 5, window: 1m, countWhen: {status: [401]}, banFor: 1h}`))
			eventually(t, "the console to be missed", func() bool { return a.hasOnlyNacos(a.state()) })
			wantState(t, a, "total", wire.StateSplit, engine.OnlyInstance)
			nacos.counted(3, nil)
			wantState(t, a, "total", wire.StateSplit, "evenly")
			wantState(t, a, "quota", wire.StateDegraded, "even share of the quota")
			wantState(t, a, "logins", wire.StateDegraded, "a ban holds only")

			nacos.counted(0, errors.New("connection refused"))
			wantState(t, a, "total", wire.StateDegraded, "connection refused")
			nacos.counted(3, nil)
			wantState(t, a, "total", wire.StateSplit, "evenly")
		})
	}
}
