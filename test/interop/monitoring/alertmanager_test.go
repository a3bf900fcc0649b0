//go:build interop

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/crypto/bcrypt"

	"github.com/sluice-gateway/sluice/test/harness"
)

const password = "a-long-password"

type managedAlert struct {
	Status      string
	Labels      map[string]string
	Annotations map[string]string
}

// A pager keeps what an Alertmanager has sent it, by the alert's name and status.
type pager struct {
	*harness.Upstream
	pages sync.Map
}

func startPager(t *testing.T) *pager {
	p := new(pager)
	p.Upstream = harness.StartUpstream(t, func(_ http.ResponseWriter, r *http.Request) {
		var group struct{ Alerts []managedAlert }
		must(0, json.NewDecoder(r.Body).Decode(&group))
		for _, a := range group.Alerts {
			p.pages.Store(a.Labels["alertname"]+" "+a.Status, a)
		}
	})
	return p
}

func (p *pager) waitFor(t *testing.T, page string) managedAlert {
	t.Helper()
	var found any
	harness.WaitUntil(t, "the pager gets "+page, func() (ok bool) {
		found, ok = p.pages.Load(page)
		return ok
	})
	return found.(managedAlert)
}

// startAlertmanager runs one that wants the user sluice, and returns its address.
func startAlertmanager(t *testing.T, to *pager) (*harness.Process, string) {
	addr := harness.FreeAddr(t)
	config := fmt.Sprintf(`
route: {receiver: pager, group_by: ['...'], group_wait: 0s, group_interval: 1s}
receivers: [{name: pager, webhook_configs: [{url: %q}]}]`, to.URL)
	users := fmt.Sprintf("basic_auth_users: {sluice: %q}", must(bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)))
	p := harness.Start(t, nil, "prometheus-alertmanager", "--web.listen-address", addr, "--cluster.listen-address=",
		"--config.file", harness.WriteFile(t, "alertmanager.yaml", config), "--storage.path", t.TempDir(),
		"--web.config.file", harness.WriteFile(t, "web.yaml", users))
	p.WaitForPort(addr)
	return p, addr
}

func TestAlertsReachAPagerThroughAlertmanager(t *testing.T) {
	t.Parallel()
	pager := startPager(t)
	_, addr := startAlertmanager(t, pager)
	console := harness.StartConsole(t, "--public-url", "https://sluice.example")
	console.Publish("shop", "{}")
	run := func(args ...string) {
		t.Helper()
		if result := console.Run(args...); result.Code != 0 {
			t.Fatalf("%v: %s", args, result.Stderr)
		}
	}

	run("channels", "set", "pager", "--kind", "alertmanager", "--channel-url", "http://sluice:a-wrong-password@"+addr)
	if refused := console.Run("channels", "test", "pager").Stderr; !strings.Contains(refused, "401") || strings.Contains(refused, "wrong") {
		t.Errorf("with a wrong password: %q", refused)
	}
	run("channels", "set", "pager", "--channel-url", "http://sluice:"+password+"@"+addr)
	run("channels", "test", "pager")
	pager.waitFor(t, "SluiceTest firing")

	run("alerts", "set", "Nobody serves", "--app", "shop", "--condition", "no-instance", "--channel", "pager")
	fired := pager.waitFor(t, "Nobody serves firing")
	if fired.Labels["app"] != "shop" || fired.Labels["condition"] != "no-instance" ||
		!strings.Contains(fired.Annotations["description"], "No instance is connected") {
		t.Errorf("got %+v", fired)
	}
	console.StartGateway("shop")
	if resolved := pager.waitFor(t, "Nobody serves resolved"); resolved.Labels["id"] != fired.Labels["id"] {
		t.Errorf("%+v does not end %+v", resolved, fired)
	}
}

// A restarted Alertmanager has forgotten every alert, so only the reminder of each minute can page again.
func TestARestartedAlertmanagerIsToldAgain(t *testing.T) {
	t.Parallel()
	pager := startPager(t)
	manager, addr := startAlertmanager(t, pager)
	console := harness.StartConsole(t)
	console.Publish("shop", "{}")
	console.API(http.MethodPost, "/channels", map[string]string{
		"name": "pager", "kind": "alertmanager", "url": "http://sluice:" + password + "@" + addr + "/api/v2/alerts",
	}, nil)
	console.API(http.MethodPost, "/alerts", map[string]any{
		"name": "Nobody serves", "app": "shop", "condition": "no-instance", "channels": []string{"pager"},
	}, nil)
	pager.waitFor(t, "Nobody serves firing")
	manager.Kill()
	pager.pages.Clear()
	manager.Restart()
	manager.WaitForPort(addr)

	// As if the last round had been in the minute before.
	database := must(pgx.Connect(t.Context(), console.Database))
	defer database.Close(t.Context())
	must(database.Exec(t.Context(), `UPDATE alert_clock SET evaluated_at = now() - interval '1 minute'`))
	pager.waitFor(t, "Nobody serves firing")
}
