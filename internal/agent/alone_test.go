package agent

import (
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestWithoutRedisOrConsoleNoClusterLimitIsCalledExact(t *testing.T) {
	t.Parallel()
	const file = "limits: [{name: total, desc: d, resource: pay, threshold: 100, scope: cluster}]"
	set, err := rules.Parse([]byte(file))
	must(t, err)
	sealed, err := wire.Seal(wire.Release{App: "shop", Version: 1, Seq: 1, Rules: set}, ours.private)
	must(t, err)
	nacos := new(fakeNacos)
	onNacos := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()})
	nacos.publish(sealed)
	onFile := start(t, Config{RuleFile: fallbackFile(t, file), DataDir: t.TempDir()})
	for want, a := range map[string]*Agent{wire.StateDegraded: onNacos, wire.StateSplit: onFile} {
		states := a.Status().Rules
		if len(states) != 1 || states[0].State != want || !strings.Contains(states[0].Detail, "whole limit by itself") {
			t.Errorf("got %+v, want it %s and counted alone", states, want)
		}
	}
}
