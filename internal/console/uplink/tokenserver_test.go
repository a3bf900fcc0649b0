package uplink_test

import (
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestATokenServerStandsForTheJavaInstancesAmongPeers(t *testing.T) {
	t.Parallel()
	shop := consoletest.Start(t, pgtest.URL(t), nil)
	for _, joins := range []struct {
		id, kind string
		peers    int
	}{
		{"a", "gateway", 1}, {"b", record.SentinelKind, 2}, {"c", record.SentinelKind, 3},
		{"d", wire.TokenServerKind, 2}, {"e", wire.TokenServerKind, 3},
	} {
		conn, err := shop.Uplink.Attach(t.Context(), record.Actor{InstanceOf: "shop"}, "shop", false)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		down, err := conn.Greet(t.Context(), wire.Up{Hello: &wire.Hello{ID: joins.id, Boot: joins.id, Kind: joins.kind}, Status: &wire.Status{}})
		if err != nil || down.Peers != joins.peers {
			t.Errorf("after %+v: got %d peers, %v", joins, down.Peers, err)
		}
	}
}
