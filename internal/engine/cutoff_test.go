package engine

import (
	"testing"
	"time"
)

func TestALimitLeavesTheirSharesToClientsThatAreCutOff(t *testing.T) {
	for fields, passes := range map[string]int{
		"flowId: 7":                 9,
		"flowId: 7, key: ['arg:0']": 9,
		"flowId: 7, outage: open":   12,
		"flowId: 7, window: 1h":     12,
		"window: 1s":                12,
	} {
		withLedger(t, "threshold: 12, "+fields, func(l *linked) {
			l.LeaveToClients(0.25, true)
			l.want(20, passes, 0, "a")
		})
	}
	withLedger(t, "threshold: 12, flowId: 7", func(l *linked) {
		l.LeaveToClients(0.25, false)
		l.want(20, 9, 0)
		l.LeaveToClients(0, false)
		time.Sleep(time.Millisecond)
		l.want(20, 3, 0)
	})
}
