package uplink_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestEachInstanceHearsOfEachBanOnceAndByItsOwnClock(t *testing.T) {
	t.Parallel()
	shop := consoletest.Start(t, pgtest.URL(t), nil)
	banner, plain, ahead := shop.Connect("banner", wire.Status{}), shop.Connect("plain", wire.Status{}), shop.Connect("ahead", wire.Status{})
	send := func(conn *uplink.Conn, up wire.Up) []wire.Ban {
		t.Helper()
		down, err := conn.Handle(t.Context(), up)
		if err != nil {
			t.Fatal(err)
		}
		return down.Bans
	}
	for _, count := range []string{"first", "second"} {
		now := time.Now()
		ban := wire.Ban{Rule: "logins", Count: count, Since: now.UnixMilli(), Until: now.Add(time.Hour).UnixMilli()}
		ended := wire.Ban{Rule: "logins", Count: "over-" + count, Since: 1, Until: 2}
		send(banner, wire.Up{Bans: []wire.Ban{ban, ended}})

		if got := send(plain, wire.Up{}); got != nil {
			t.Errorf("unasked: %v", got)
		}
		got := send(ahead, wire.Up{WantsBans: true, Clock: time.Now().Add(time.Hour).UnixMilli()})
		if len(got) != 1 || got[0].Since < now.Add(59*time.Minute).UnixMilli() {
			t.Errorf("an hour ahead: %v", got)
		}
		if got := send(plain, wire.Up{WantsBans: true}); !slices.Equal(got, []wire.Ban{ban}) {
			t.Errorf("got %v, want %v", got, ban)
		}
		if got := send(plain, wire.Up{WantsBans: true}); got != nil {
			t.Errorf("asked again: %v", got)
		}
	}
}
