package engine

import (
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestALimitLeavesTheirSharesToClientsThatAreCutOff(t *testing.T) {
	for fields, passes := range map[string]int{
		"flowId: 7":                 9,
		"flowId: 7, key: ['arg:0']": 9,
		"flowId: 7, outage: open":   12,
		"flowId: 7, window: 1h":     12,
		"window: 1s":                12,

		"flowId: 7, window: 3s":                  9,
		"flowId: 7, window: 30m, key: ['arg:0']": 9,
		// The clients refuse these.
		"flowId: 7, outage: closed":                                 12,
		"flowId: 7, window: 1h, key: ['arg:0']":                     12,
		"flowId: 7, window: 4s":                                     12,
		"flowId: 7, outageThreshold: 3":                             12,
		"flowId: 7, window: 1m, key: ['arg:0'], exceptions: {a: 3}": 3,
	} {
		withLedger(t, "threshold: 12, "+fields, func(l *linked) {
			l.LeaveToClients(wire.CutOff{Clients: 1, Instances: 4, InPeers: true}, wire.GatewayKind)
			l.want(20, passes, 0, "a")
		})
	}
}

func TestALimitTakesTheSharesBackWhenTheClientsReturn(t *testing.T) {
	for _, fields := range []string{"window: 1s", "window: 30m, key: ['arg:0']"} {
		withLedger(t, "threshold: 12, flowId: 7, "+fields, func(l *linked) {
			l.LeaveToClients(wire.CutOff{Clients: 1, Instances: 4}, wire.GatewayKind)
			l.want(20, 9, 0, "a")
			l.LeaveToClients(wire.CutOff{}, wire.GatewayKind)
			time.Sleep(time.Millisecond)
			l.want(20, 3, 0, "a")
		})
	}
}

func TestNothingIsLeftToClientsWhoseOwnShareIsUnderOne(t *testing.T) {
	for _, c := range []struct {
		fields                     string
		clients, instances, passes int
	}{
		{"threshold: 3", 3, 4, 3},
		{"threshold: 120, window: 1m", 3, 4, 120},
		{"threshold: 5, window: 1m, key: ['arg:0']", 8, 10, 5},
		{"threshold: 12, window: 1m, key: ['arg:0'], cost: 4", 1, 4, 3},
	} {
		withLedger(t, "flowId: 7, "+c.fields, func(l *linked) {
			l.LeaveToClients(wire.CutOff{Clients: c.clients, Instances: c.instances}, wire.GatewayKind)
			l.want(200, c.passes, 0, "a")
		})
	}
}
