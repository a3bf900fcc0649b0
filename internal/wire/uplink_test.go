package wire

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAStatusOfAnySizeFitsAMessageAndKeepsItsBreakers(t *testing.T) {
	var status Status
	for range 50_000 {
		status.Rules = append(status.Rules, RuleState{Rule: strings.Repeat("l", 200), State: StateDegraded, Detail: "Redis is away, or slow."})
	}
	open := RuleState{Rule: "payments", State: StateOpen}
	status.Rules = append(status.Rules, open)
	cut := status.Cut()
	message, err := json.Marshal(Up{Status: &cut})
	if err != nil || len(message) > MaxMessage || !WithinMaxValues(message) || cut.Rules[0] != open {
		t.Errorf("%d bytes, starting with %v: %v", len(message), cut.Rules[0], err)
	}
}

func TestOnlyAnEnvelopeMayHaveMoreThanMaxValues(t *testing.T) {
	many := "[" + strings.Repeat("{},", MaxValues+1) + "{}]"
	for message, want := range map[string]bool{
		`{"clock": 1, "envelope": ` + many + `}`:     true,
		`{"clock": 1, "reports": ` + many + `}`:      false,
		`{"clock": 1, "rules": ` + many + `}`:        false,
		`{"status": {"rules": ` + many + `}}`:        false,
		`{"envelope": ` + many + `, "reports": [{},`: false,
	} {
		if got := WithinMaxValues([]byte(message), EnvelopeField); got != want {
			t.Errorf("%.30s: got %v", message, got)
		}
	}
}
