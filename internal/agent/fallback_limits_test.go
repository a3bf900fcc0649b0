package agent

import (
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestLimitsThatFallbackRulesCannotShareAreDegraded(t *testing.T) {
	t.Parallel()
	away := httptest.NewServer(nil)
	away.Close()
	a := start(t, Config{Console: away.URL, DataDir: t.TempDir(), FallbackFile: fallbackFile(t, `limits:
- {name: quota, desc: d, resource: pay, key: [ip], threshold: 100, window: 24h, scope: cluster}
- {name: logins, desc: d, resource: pay, key: [ip], threshold: 5, window: 1m, countWhen: {status: [401]}, banFor: 1h}
- {name: own, desc: d, resource: pay, threshold: 5}`)})
	eventually(t, "the fallback rules", a.OnFallback)
	var states []string
	for _, s := range a.Status().Rules {
		states = append(states, s.Rule+" "+s.State)
	}
	slices.Sort(states)
	if want := []string{"logins " + wire.StateDegraded, "quota " + wire.StateDegraded}; !slices.Equal(states, want) {
		t.Errorf("got %+v, want %v", a.Status().Rules, want)
	}
}
