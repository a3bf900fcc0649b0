package uplink_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestInstancesHearOfJavaClientsThatAreCutOff(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	shop := consoletest.Start(t, url, nil)
	db, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close(t.Context())
	run := func(statement string) {
		t.Helper()
		if _, err := db.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	join := func(id, kind string, states ...wire.RuleState) wire.CutOff {
		t.Helper()
		conn, err := shop.Uplink.Attach(t.Context(), record.Actor{InstanceOf: "shop"}, "shop", false)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		down, err := conn.Greet(t.Context(), wire.Up{Hello: &wire.Hello{ID: id, Boot: id, Kind: kind}, Status: &wire.Status{Rules: states}})
		if err != nil {
			t.Fatal(err)
		}
		return down.CutOff
	}
	join("a", record.SentinelKind)
	join("b", record.SentinelKind, wire.RuleState{Rule: "total", State: wire.StateDegraded})
	run(`INSERT INTO sentinel_bindings (app_id, gateway, token_server, adopted) SELECT id, false, 'tokens:18730', '' FROM apps`)
	run(`INSERT INTO sentinel_machines (address, app_id, host, version, clock_ahead, since)
		SELECT address, id, address, '1.8.9', '0', 0 FROM apps, unnest('{a,b}'::text[]) address`)

	if got := join("c", wire.GatewayKind); got != (wire.CutOff{Clients: 1, Java: 2, Instances: 3, InPeers: true}) {
		t.Errorf("with no token server: %+v", got)
	}
	if got := join("d", wire.TokenServerKind); got != (wire.CutOff{}) {
		t.Errorf("while clients return to a new token server: %+v", got)
	}
	run(`UPDATE boots SET connected_at = now() - interval '1 minute'`)
	if got := join("e", wire.GatewayKind); got.InPeers || got.Share(wire.GatewayKind) != 0.25 {
		t.Errorf("with a token server: %+v", got)
	}
}
