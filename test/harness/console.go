package harness

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
)

// Token is every console's SLUICE_BOOTSTRAP_TOKEN.
var Token = "test-" + rand.Text() + rand.Text()

// Console is a running `sluice console` or `sluice up`.
type Console struct {
	*Process
	URL        string
	Database   string // of `sluice console`
	Data       string // of `sluice up`
	GatewayURL string // of `sluice up`
}

// StartConsole runs `sluice console` with args on a new database, and waits until it is ready.
func StartConsole(t T, args ...string) *Console {
	t.Helper()
	return StartConsoleOn(t, pgtest.URL(t), args...)
}

// StartConsoleOn is StartConsole on a given database.
func StartConsoleOn(t T, database string, args ...string) *Console {
	t.Helper()
	c := &Console{Database: database}
	c.start(t, []string{"console", "--database", database}, args)
	return c
}

// StartUp runs `sluice up` with args on a new data folder, and waits until its console is ready.
func StartUp(t T, args ...string) *Console {
	t.Helper()
	gateway := FreeAddr(t)
	c := &Console{Data: t.TempDir(), GatewayURL: "http://" + gateway}
	c.start(t, []string{"up", "--data", c.Data, "--gateway-listen", gateway}, args)
	return c
}

func (c *Console) start(t T, command, args []string) {
	t.Helper()
	addr := FreeAddr(t)
	c.URL = "http://" + addr
	c.Process = Start(t, []string{"SLUICE_BOOTSTRAP_TOKEN=" + Token}, Binary(t), slices.Concat(command, []string{"--listen", addr}, args)...)
	c.ready = func() {
		c.WaitUntil("the console is ready", func() bool { return Answers(c.URL+"/readyz", http.StatusOK) })
	}
	c.ready()
}

// StartGateway runs a gateway of app that this console manages, and waits until it has rules.
func (c *Console) StartGateway(app string, args ...string) *Gateway {
	c.t.Helper()
	g := StartGateway(c.t, append([]string{"--app", app, "--console", c.URL, "--token", Token}, args...)...)
	g.WaitReady()
	return g
}

// Run runs a sluice command as a client of this console.
func (c *Console) Run(args ...string) Result {
	c.t.Helper()
	return RunWith(c.t, []string{"SLUICE_CONSOLE=" + c.URL, "SLUICE_TOKEN=" + Token}, "", args...)
}

// Call sends body, unless it is nil, as JSON to a path below /api/v1, as an admin.
func (c *Console) Call(method, path string, body any) Response {
	c.t.Helper()
	response, err := c.Try(method, path, body)
	must(c.t, "call the console", err)
	return response
}

// Try is Call for a console that may be away.
func (c *Console) Try(method, path string, body any) (_ Response, err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return Response{}, err
		}
	}
	return Try(method, c.URL+"/api/v1"+path, string(text), "Authorization: Bearer "+Token, "Content-Type: application/json")
}

// LogIn returns the cookie of a new admin's session.
func (c *Console) LogIn() string {
	c.t.Helper()
	c.API(http.MethodPost, "/users", map[string]string{"name": "sre", "password": Token, "role": "admin"}, nil)
	answer := Send(c.t, http.MethodPost, c.URL+"/login", "name=sre&password="+Token, "Content-Type: application/x-www-form-urlencoded")
	cookie, _, found := strings.Cut(answer.Header.Get("Set-Cookie"), ";")
	if !found {
		c.t.Fatalf("cannot log in: %d %s", answer.Status, answer.Body)
	}
	return cookie
}

// API is a Call that must succeed. It decodes the answer into out, unless that is nil.
func (c *Console) API(method, path string, body, out any) {
	c.t.Helper()
	response := c.Call(method, path, body)
	if response.Status/100 != 2 {
		c.t.Fatalf("%s %s: %d %s", method, path, response.Status, response.Body)
	}
	if out != nil {
		must(c.t, "decode "+response.Body, json.Unmarshal([]byte(response.Body), out))
	}
}

// Publish makes a rule file, in YAML or JSON, the app's next release, and returns its version.
func (c *Console) Publish(app, ruleFile string) int {
	c.t.Helper()
	var document any
	must(c.t, "read the rules", yaml.Unmarshal([]byte(ruleFile), &document))
	var release struct{ Version int }
	path := "/apps/" + app + "/rules"
	if current := c.Call(http.MethodGet, path, nil); current.Status == http.StatusOK {
		must(c.t, "decode the release", json.Unmarshal([]byte(current.Body), &release))
	}
	c.API(http.MethodPut, path, map[string]any{"baseVersion": release.Version, "reason": "set by a test", "rules": document}, &release)
	return release.Version
}

// WaitApplied waits until at least n instances of app report the version.
func (c *Console) WaitApplied(app string, version, n int) {
	c.t.Helper()
	c.WaitUntil("the instances of "+app+" apply the release", func() bool {
		var answer struct{ Instances []struct{ Version int } }
		c.API(http.MethodGet, "/apps/"+app+"/instances", nil, &answer)
		applied := 0
		for _, instance := range answer.Instances {
			if instance.Version == version {
				applied++
			}
		}
		return applied >= n
	})
}
