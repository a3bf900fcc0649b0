//go:build linux

package faults

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// startPgBouncer returns the URL of a new database behind a PgBouncer with those settings.
func startPgBouncer(t *testing.T, settings string) string {
	database := pgtest.URL(t)
	config, err := pgx.ParseConfig(database)
	if err != nil {
		t.Fatal(err)
	}
	link, _, _ := harness.LinkToPostgreSQL(t, database)
	_, serverPort, _ := net.SplitHostPort(link.Addr)
	addr := harness.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	if os.Geteuid() == 0 {
		settings += "\nuser = nobody" // it refuses to run as root
	}
	file := harness.WriteFile(t, "pgbouncer.ini", fmt.Sprintf(`[databases]
sluice = host=127.0.0.1 port=%s user=%s dbname=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
%s
`, serverPort, config.User, config.Database, port, settings))
	harness.Start(t, nil, "pgbouncer", file).WaitForPort(addr)
	return "postgres://sluice@" + addr + "/sluice?sslmode=disable"
}

func TestAPoolerThatSharesSessionsIsNamedAtStart(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{
		"pool_mode = transaction",
		"pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 4",
		"pool_mode = statement",
	} {
		result := harness.Run(t, "console", "--database", startPgBouncer(t, settings), "--listen", harness.FreeAddr(t))
		if result.Code == 0 || !strings.Contains(result.Stderr, "pool_mode = session") {
			t.Errorf("with %q the console gave exit code %d and %s", settings, result.Code, result.Stderr)
		}
	}
}

// The pooler refuses a fifth connection, and its refusal would fail a call.
func TestAConsoleMakesDoWithPoolMaxConns(t *testing.T) {
	t.Parallel()
	database := startPgBouncer(t, "pool_mode = session\nmax_client_conn = 4")
	fake := nacostest.NewFake(t)
	console := harness.StartConsoleOn(t, database+"&pool_max_conns=4", nacostest.Flags(fake.Config())...)
	apps := strings.Fields("a b c d e f g h i j")
	var users sync.WaitGroup
	for _, app := range apps {
		users.Go(func() {
			release := map[string]any{"baseVersion": 0, "reason": "the first", "rules": map[string]any{}}
			answer, err := console.Try(http.MethodPut, "/apps/"+app+"/rules", release)
			if err != nil || answer.Status != http.StatusOK {
				t.Errorf("publishing %s gave %d %s, %v", app, answer.Status, answer.Body, err)
			}
		})
	}
	users.Wait()
	for _, app := range apps {
		console.WaitUntil(app+" is in Nacos", func() bool { return len(fake.History(wire.DataID(app))) > 0 })
	}
	if log := console.Log(); strings.Contains(log, "max_client_conn") {
		t.Errorf("the console opened too many connections: %s", log)
	}
}
