package tuning

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestForecastActsOnWhatTheTableStates(t *testing.T) {
	limit, route, settings := rules.KindLimit.Spec(), rules.KindRoute.Spec(), rules.KindSettings.Spec()
	const (
		plain   = shopRoute + "limits: [{name: l, desc: d, resource: shop, threshold: 5, refusal: {status: 503}}]"
		raised  = shopRoute + "limits: [{name: l, desc: d, resource: shop, threshold: 9, refusal: {status: 503}}]"
		status  = shopRoute + "limits: [{name: l, desc: d, resource: shop, threshold: 5, refusal: {status: 500}}]"
		fixed   = shopRoute + "limits: [{name: l, desc: d, resource: shop, threshold: 5, algorithm: fixed-window}]"
		setting = plain + "\nsettings: {originHeader: X-Caller}"
		timeout = "routes: [{name: shop, desc: d, match: {paths: [/**]}, upstreams: [http://127.0.0.1:9], timeout: 1s}]\n" +
			"limits: [{name: l, desc: d, resource: shop, threshold: 5, refusal: {status: 503}}]"
		why = "It is 100% unclear."
	)
	start := time.Unix(epoch, 0)
	history := History{
		Period: record.Period{From: start, To: start.Add(time.Minute), Step: 1},
		Scan: func(_ record.Series, visit func(record.Point)) error {
			p := record.Point{Time: start}
			p.Pass = 20
			visit(p)
			return nil
		},
	}
	refusal := &limit.Field("refusal.status").Preview
	for name, c := range map[string]struct {
		statement *rules.Preview
		to        rules.Preview
		after     string
		want      record.Certainty // "" for no forecast
	}{
		"an inert field changes":       {refusal, rules.Inert, status, ""},
		"an unknowable field changes":  {refusal, rules.Unknowable(why), status, record.Unknown},
		"an unknowable field stays":    {refusal, rules.Unknowable(why), raised, record.Unknown},
		"an unknowable field is unset": {&limit.Field("chain").Preview, rules.Unknowable(why), raised, record.Recorded},
		"an estimated field":           {refusal, rules.Estimated(why), raised, record.Estimated},
		"an unknowable choice":         {&limit.Field("algorithm").Choices[1].Preview, rules.Unknowable(why), fixed, record.Unknown},
		"a route's inert field":        {&route.Field("timeout").Preview, rules.Inert, timeout, ""},
		"a route's unknowable field":   {&route.Field("timeout").Preview, rules.Unknowable(why), timeout, record.Unknown},
		"an inert setting":             {&settings.Field("originHeader").Preview, rules.Inert, setting, ""},
		"an unknowable setting":        {&settings.Field("originHeader").Preview, rules.Unknowable(why), setting, record.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			was := *c.statement
			*c.statement = c.to
			defer func() { *c.statement = was }()
			before, after := parse(t, plain), parse(t, c.after)
			got, err := Forecast(Edit{Before: before, After: after, Changes: rules.Diff(before, after, nil)}, history)
			if err != nil {
				t.Fatal(err)
			}
			if c.want == "" && len(got.Rules) == 0 {
				return
			}
			if len(got.Rules) != 1 || got.Rules[0].Certainty != c.want {
				t.Fatalf("got %+v, want %q", got.Rules, c.want)
			}
			saysWhy := slices.ContainsFunc(got.Rules[0].Notes, func(p rules.Problem) bool { return p.Message == why })
			if saysWhy != (c.want != record.Recorded) {
				t.Errorf("the notes are %v", got.Rules[0].Notes)
			}
		})
	}
}
