package decide

import (
	"testing"
	"time"
)

func TestEnvoyIsToldWhenABanEndsAndNotWhenItsWindowDoes(t *testing.T) {
	for _, algorithm := range []string{"fixed-window", "sliding-window", "token-bucket"} {
		envoy := start(t, `limits:
- {name: tries, desc: d, resource: edge, key: ["descriptor:user"], threshold: 1, window: 1h, banFor: 24h, algorithm: `+algorithm+`}`, Options{}).envoy()
		envoy.expect(call("edge", "user=eve"), "OK, OK 0/1")
		res, err := envoy.try(call("edge", "user=eve"))
		must(t, err)
		if reset := res.GetStatuses()[0].GetDurationUntilReset().AsDuration(); reset < 23*time.Hour {
			t.Errorf("%s: a key that is banned for a day is told to return in %v", algorithm, reset)
		}
	}
}
