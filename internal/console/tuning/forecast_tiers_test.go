package tuning

import (
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestAForecastHoldsEachKeyToItsTier(t *testing.T) {
	setWith := func(tiers string) *rules.Set {
		const head = "limits: [{name: plan, desc: d, resource: '*', key: 'header:X-User', algorithm: fixed-window, threshold: 10, "
		set, err := rules.Parse([]byte(head + tiers + "}]"))
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	busy := wire.RuleKeys{Top: []wire.KeyCount{{KeyID: wire.KeyID{Key: "ann"}, Pass: 100}, {KeyID: wire.KeyID{Key: "bob"}, Pass: 10}}}
	history := History{
		Period: record.Period{From: time.Unix(0, 0), To: time.Unix(60, 0), Step: 1}, Instances: 1,
		Keys: func(string) ([]record.KeyStretch, error) {
			return []record.KeyStretch{{Start: 1, Step: 1, RuleKeys: busy}}, nil
		},
		Tiers: func([]string) (map[string]string, error) { return map[string]string{"ann": "pro"}, nil },
	}
	before := setWith("tiers: {pro: 100}")
	for tiers, want := range map[string]int64{"tiers: {pro: 60}": 40, "tiers: {plus: 100}": 90, "tiers: {pro: 60}, tierBy: 'header:X-Plan'": 0} {
		after := setWith(tiers)
		forecast, err := Forecast(Edit{Before: before, After: after, Changes: rules.Diff(before, after, nil)}, history)
		if err != nil {
			t.Fatal(err)
		}
		if got := forecast.Rules[0]; got.Refused != want || (got.Certainty == record.Unknown) != (want == 0) {
			t.Errorf("%s: %d refused (%s), want %d", tiers, got.Refused, got.Certainty, want)
		}
	}
}
