//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

func (p *postgres) data() string   { return filepath.Join(p.dir, "data") }
func (p *postgres) socket() string { return filepath.Join(p.data(), ".s.PGSQL.5432") }

// follow starts a stopped server as a streaming replica of primary.
func (p *postgres) follow(primary *postgres) {
	p.t.Helper()
	if err := os.Chmod(primary.dir, 0o755); err != nil { //nolint:gosec // under root, the servers' account must reach the socket
		p.t.Fatal(err)
	}
	files := map[string]string{
		"standby.signal":       "",
		"postgresql.auto.conf": fmt.Sprintf("primary_conninfo = 'host=%s user=sluice'\n", primary.data()),
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(p.data(), name), []byte(content), 0o644); err != nil { //nolint:gosec // as above
			p.t.Fatal(err)
		}
	}
	p.Restart()
}

func startPrimaryAndReplica(t *testing.T) (primary, replica *postgres) {
	primary, replica = startPostgres(t), startPostgres(t)
	primary.Stop()
	replica.Stop()
	if err := os.RemoveAll(replica.data()); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("cp", "-a", primary.data(), replica.data()).CombinedOutput(); err != nil {
		t.Fatalf("copy the primary: %v: %s", err, out)
	}
	primary.Restart()
	replica.follow(primary)
	execute(t, primary.server.URL(), "ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
	return primary, replica
}

func addApp(c *harness.Console, name string) harness.Response {
	return c.Call(http.MethodPost, "/apps", map[string]string{"name": name})
}

func TestTheConsoleFollowsItsAddressToTheNewPrimary(t *testing.T) {
	t.Parallel()
	for name, demote := range map[string]func(old, next *postgres){
		"the old one comes back as a replica": func(old, next *postgres) {
			old.Stop()
			execute(old.t, next.server.URL(), "SELECT pg_promote()")
			old.follow(next)
		},
		"the old one is fenced, and keeps its connections": func(old, next *postgres) {
			execute(old.t, old.server.URL(), "ALTER SYSTEM SET default_transaction_read_only = on",
				"ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
			execute(old.t, next.server.URL(), "SELECT pg_promote()")
		},
	} {
		t.Run(name, func(t *testing.T) {
			old, next := startPrimaryAndReplica(t)
			address, _, linked := harness.LinkToPostgreSQL(t, old.server.URL())
			console := harness.StartConsoleOn(t, linked)
			console.API(http.MethodPost, "/apps", map[string]string{"name": "before"}, nil)

			demote(old, next)
			console.WaitUntil("it says that it cannot write", func() bool {
				ready := harness.Send(t, http.MethodGet, console.URL+"/readyz", "")
				return ready.Status == http.StatusServiceUnavailable && strings.Contains(ready.Body, "read-only")
			})
			console.WaitUntil("it still reads", func() bool { return strings.Contains(console.Call(http.MethodGet, "/apps", nil).Body, "before") })

			address.Redirect(next.socket())
			moved := time.Now()
			console.WaitUntil("it writes again", func() bool { return addApp(console, "after").Status/100 == 2 })
			t.Logf("the first write came %v after the address moved", time.Since(moved))
			console.WaitUntil("it is ready", func() bool { return harness.Answers(console.URL+"/readyz", http.StatusOK) })
			console.API(http.MethodGet, "/apps/before/instances", nil, nil)
		})
	}
}

func TestOfSeveralHostsTheConsoleTakesThePrimary(t *testing.T) {
	t.Parallel()
	primary, replica := startPrimaryAndReplica(t)
	console := harness.StartConsoleOn(t, fmt.Sprintf("user=sluice dbname=postgres host=%s,%s", replica.data(), primary.data()))
	console.API(http.MethodPost, "/apps", map[string]string{"name": "shop"}, nil)
}
