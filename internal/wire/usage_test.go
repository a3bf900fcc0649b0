package wire

import (
	"bytes"
	"testing"
)

func FuzzUsageBatch(f *testing.F) {
	var seed UsageBatch
	seed.AddLabelled(Spent{Count: CountID{1: 7}, Slot: 1000, At: 1500, Permits: -3}, UsageLabel{"alice", "orders"})
	f.Add(seed.Spent, seed.Labels)
	f.Add(seed.Spent[:19], seed.Labels[:2])
	f.Fuzz(func(t *testing.T, spent, labels []byte) {
		repack := func(from UsageBatch) (to UsageBatch) {
			for s, label := range from.All() {
				to.AddLabelled(s, UsageLabel{string(label.Key), string(label.Within)})
			}
			return to
		}
		once := repack(UsageBatch{Spent: spent, Labels: labels})
		twice := repack(once)
		if !bytes.Equal(once.Spent, twice.Spent) || !bytes.Equal(once.Labels, twice.Labels) {
			t.Errorf("%v was read back as %v", once, twice)
		}
	})
}
