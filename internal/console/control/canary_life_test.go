package control

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestOnlyAnInstanceThatHasLeftLosesItsPlaceInACanary(t *testing.T) {
	now := time.Now()
	instance := func(id string, presence record.Presence, silent time.Duration) record.Instance {
		return record.Instance{ID: id, Presence: presence, LastSeen: now.Add(-silent), Status: wire.Status{Side: wire.Side{TakesCanary: true}}}
	}
	instances := []record.Instance{
		instance("live", record.Live, 0), instance("lost", record.Lost, time.Minute),
		instance("restarting", record.Stopped, time.Second), instance("left", record.Stopped, time.Minute),
		instance("spare-1", record.Live, 0), instance("spare-2", record.Live, 0), instance("spare-3", record.Lost, time.Minute),
	}
	got := replaced([]string{"live", "lost", "restarting", "left", "unlisted", "one too many"}, instances, now)
	if want := []string{"live", "lost", "restarting", "spare-1", "spare-2", "one too many"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
