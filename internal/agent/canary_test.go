package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func setting(field string, value int) []rules.Amendment {
	return []rules.Amendment{{Rule: "cap", Set: map[string]json.RawMessage{field: fmt.Append(nil, value)}}}
}

// sealCanary makes a release whose stable threshold is 100. The canary's is 7, unless it has stages.
func sealCanary(t *testing.T, seq int64, c wire.Canary, ends ...time.Time) []byte {
	t.Helper()
	key, err := wire.ParseKey(ours.key())
	must(t, err)
	r, err := wire.Open(sealEnding(t, seq, ends...), "shop", key)
	must(t, err)
	c.Plan = 3
	if c.Stages == nil {
		c.Stages = []wire.Stage{{Changes: setting("threshold", 7)}}
	}
	r.Canary = &c
	sealed, err := wire.Seal(r, ours.private)
	must(t, err)
	return sealed
}

func TestAnInstanceFindsItsSideOfACanary(t *testing.T) {
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir(), Labels: wire.SplitLabels("zone=a, tier=web")}
	a := start(t, cfg)
	want := func(when string, threshold float64, plan int64) {
		t.Helper()
		if got := a.Status().Canary; capOf(a) != threshold || got != plan {
			t.Errorf("%s: the threshold is %v and the canary %d, want %v and %d", when, capOf(a), got, threshold, plan)
		}
	}
	inZone := wire.Choice{Labels: wire.Labels{"zone": "a"}}
	nacos.publish(sealCanary(t, 1, wire.Canary{Choice: inZone}))
	want("by label", 7, 3)
	nacos.publish(sealCanary(t, 2, wire.Canary{Choice: wire.Choice{Labels: wire.Labels{"zone": "a", "tier": "db"}}}))
	want("with one label of two", 100, 0)
	nacos.publish(bytes.Replace(sealCanary(t, 3, wire.Canary{Choice: inZone}), []byte(`"threshold":7`), []byte(`"threshold":8`), 1))
	want("once altered", 100, 0)

	nacos.publish(sealCanary(t, 4, wire.Canary{Choice: wire.Choice{Instances: []string{a.ID()}}}))
	want("by name", 7, 3)
	a.Close()
	a = start(t, cfg)
	want("after a restart", 7, 3)

	nacos.publish(sealCanary(t, 5, wire.Canary{Choice: inZone, Stages: []wire.Stage{{Changes: setting("ofALaterSluice", 1)}}}))
	want("with a field that it does not know", 100, 0)
	if why := a.Status().CanaryError; !strings.Contains(why, "upgrade") {
		t.Errorf("it says %q of a canary that it cannot read", why)
	}

	stages := []wire.Stage{{Changes: setting("threshold", 7)}, {Ended: 1, Changes: setting("threshold", 6)}}
	nacos.publish(sealCanary(t, 6, wire.Canary{Choice: inZone, Stages: stages}, time.Now()))
	want("after another change's end", 6, 3)
	nacos.publish(sealCanary(t, 7, wire.Canary{Choice: inZone, Until: time.Now().Add(300 * time.Millisecond)}))
	eventually(t, "the canary's own end", func() bool { return capOf(a) == 100 && a.Status().Canary == 0 })
}

func TestLabelsAreChecked(t *testing.T) {
	for text, valid := range map[string]bool{
		"": true, " topology.kubernetes.io/zone = cn-1 ,": true, "机房=杭州": true, "zone=a,zone=a": true,
		"zone": false, "zone=": false, "=a": false, "zone=a,zone=b": false, "zone=a b": false, "zone=a\x00": false,
	} {
		cfg := Config{App: "shop", DataDir: "unused", Labels: wire.SplitLabels(text)}
		if err := cfg.check(); (err == nil) != valid {
			t.Errorf("%q: %v", text, err)
		}
	}
}
