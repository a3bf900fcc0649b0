package rules

import (
	"math"
	"testing"
)

func TestTheFewestInstancesAmongWhichClientsRefuse(t *testing.T) {
	const never = math.MaxInt
	for fields, want := range map[string]int{
		`threshold: 100, window: 24h`:                                     1,
		`threshold: 100, window: month, algorithm: fixed-window`:          1,
		`threshold: 100, outage: closed`:                                  1,
		`threshold: 10, window: 1m`:                                       1,
		`threshold: 6000, window: 1m`:                                     101,
		`threshold: 100, cost: 10`:                                        11,
		`threshold: 100, outageThreshold: 20`:                             21,
		`threshold: 1, window: 24h, outage: open`:                         never,
		`threshold: 1, key: [arg:0]`:                                      never,
		`threshold: 9, window: 1m, key: [arg:0]`:                          10,
		`threshold: 9, window: 1m, key: [arg:0], exceptions: {a: 2}`:      3,
		`threshold: 9, window: 1m, key: [arg:0], exceptions: {banned: 0}`: 10,
		`threshold: 0, window: 1m, key: [arg:0], exceptions: {a: 5}`:      6,
	} {
		set, err := Parse([]byte("limits: [{name: a, desc: d, resource: r, scope: cluster, flowId: 1, " + fields + "}]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := set.Limits[0].ClientsRefuseFrom(); got != want {
			t.Errorf("%s: got %d, want %d", fields, got, want)
		}
	}
}
