package insight

import (
	"slices"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestTheMostUrgentAlarmsComeFirst(t *testing.T) {
	running := func(states ...wire.RuleState) (i record.Instance) {
		i.Presence, i.Rules = record.Live, states
		return i
	}
	var got []string
	for _, alarm := range alarms([]record.Instance{
		running(wire.RuleState{Rule: "deletes", State: wire.StatePartly}, wire.RuleState{Rule: "total", State: wire.StateDegraded}),
		running(wire.RuleState{Rule: "bank", State: wire.StateOpen}),
	}) {
		got = append(got, alarm.Rule)
	}
	if want := []string{"bank", "total", "deletes"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
