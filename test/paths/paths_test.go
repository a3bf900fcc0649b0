// Package paths sends generated paths to real servers, each of which answers with the path
// that it served. Whatever that is, a rule on it must have applied. `make interop` adds Tomcat.
package paths

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/harness"
)

const generated = 10_000

var (
	detours = []string{
		"x", "x", "..", "..", ".", "%2e%2E", ".%2e", "", ";", ";x", "..;", "..;x", ".;", "..%3B", "%3Bx", "admin", "api", "%252F", "%2e",
	}
	endings    = []string{";", ";x", "%3B", "%3bx", ";x=%2F", ".", "%20"}
	separators = []string{"%2F", "%2F", "%2f", "%5C", `\`, "//", "/%2F"}
)

// somePaths wander on their way to /api/admin/users, and many arrive for some server.
func somePaths() []string {
	random := rand.New(rand.NewPCG(1, 2))
	oneOf := func(list []string) string { return list[random.IntN(len(list))] }
	paths := []string{"/api/;%2F..%2Fadmin/users", "/api/a%5Cb%2F..%2Fadmin/users"}
	for len(paths) < generated {
		var segments []string
		for _, step := range [][]string{{"api", "api", "%61pi"}, {"admin", "admin", "adm%69n"}, {"users"}} {
			for random.IntN(3) == 0 {
				segments = append(segments, oneOf(detours))
				if random.IntN(2) == 0 {
					segments = append(segments, "..")
				}
			}
			segments = append(segments, oneOf(step))
		}
		path := ""
		for i, segment := range segments {
			separator := "/"
			if i > 0 && random.IntN(3) == 0 {
				separator = oneOf(separators)
			}
			path += separator + segment
			if random.IntN(10) == 0 {
				path += oneOf(endings)
			}
		}
		paths = append(paths, path)
	}
	return paths
}

// A client sends a path byte for byte, which net/http's would not.
type client struct {
	t    *testing.T
	addr string
	conn net.Conn
	in   *bufio.Reader
}

func newClient(t *testing.T, addr string) *client {
	c := &client{t: t, addr: addr}
	t.Cleanup(c.close)
	return c
}

func (c *client) close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

func (c *client) check(err error) {
	if err != nil {
		c.t.Fatal(err)
	}
}

// served returns the path that the server served, without empty segments, or false if it refused.
func (c *client) served(path string) (string, bool) {
	if c.conn == nil {
		conn, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", c.addr)
		c.check(err)
		c.conn, c.in = conn, bufio.NewReader(conn)
	}
	c.check(c.conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := fmt.Fprintf(c.conn, "GET %s HTTP/1.1\r\nHost: shop.test\r\n\r\n", path)
	c.check(err)
	answer, err := http.ReadResponse(c.in, nil)
	c.check(err)
	body, err := io.ReadAll(answer.Body)
	c.check(err)
	c.check(answer.Body.Close())
	if answer.Close {
		c.close()
	}
	segments := strings.FieldsFunc(string(body), func(r rune) bool { return r == '/' })
	return "/" + strings.Join(segments, "/"), answer.StatusCode == http.StatusOK
}

type pathRequest struct {
	request.None
	path string
}

func (r pathRequest) Path() string { return r.path }

// isDenied reports whether a deny list that holds only served refuses the path that was sent.
func isDenied(t *testing.T, e *engine.Engine, sent, served string, atGateway bool) bool {
	deny := &rules.Access{Meta: rules.Meta{Name: "deny", Desc: "d"}, Resource: "*", Key: []rules.Key{"path"}, Deny: []string{served}}
	everything := &rules.Group{Meta: rules.Meta{Name: "all", Desc: "d"}, Match: rules.Match{Paths: []string{"/**"}}}
	if err := e.Apply(&rules.Set{Access: []*rules.Access{deny}, Groups: []*rules.Group{everything}}); err != nil {
		t.Fatal(err)
	}
	if atGateway {
		return e.Route(new(engine.Call), pathRequest{path: sent}, engine.Now()).Refusal != nil
	}
	entry := &engine.Entry{Resource: "service", Inbound: true, HTTP: true, Request: pathRequest{path: sent}}
	return e.Enter(new(engine.Call), entry, engine.Now()).Refusal != nil
}

// compare checks that whatever the server at addr serves is one of the engine's readings of the path.
func compare(t *testing.T, addr string, atGateway bool) {
	c, e := newClient(t, addr), engine.New()
	answered, admin, missed := 0, 0, 0
	for _, path := range somePaths() {
		served, ok := c.served(path)
		if !ok {
			continue
		}
		answered++
		if served == "/api/admin/users" {
			admin++
		}
		if isDenied(t, e, path, served, atGateway) {
			continue
		}
		t.Errorf("%s is served as %s, and is not under its rules", path, served)
		missed++
		if missed == 10 {
			t.FailNow()
		}
	}
	t.Logf("%d of %d paths were served, %d as /api/admin/users", answered, generated, admin)
	if admin < generated/50 {
		t.Error("too few paths arrive to prove anything")
	}
}

// testBehindGateway puts the real gateway in front of a server: first open, to compare each reading,
// and then with an allow list, with and without a prefix that it strips.
func testBehindGateway(t *testing.T, addr string) {
	start := func(t *testing.T, routeFields, more string) string {
		file := fmt.Sprintf("routes: [{name: all, desc: d, match: {paths: /**}, upstreams: 'http://%s', %s}]\n%s", addr, routeFields, more)
		gateway := harness.StartGateway(t, "--rules", harness.WriteFile(t, "rules.yaml", file))
		gateway.WaitReady()
		return gateway.Addr
	}
	t.Run("readings", func(t *testing.T) { compare(t, start(t, "", ""), true) })
	const office = `
groups: [{name: admin, desc: d, match: {paths: ["/*/admin/**"]}}]
access: [{name: office, desc: d, resource: admin, key: ip, allow: 192.0.2.0/24}]`
	for fields, closed := range map[string]string{"stripPrefix: 0": "/api/admin/", "stripPrefix: 1": "/admin/"} {
		t.Run(fields, func(t *testing.T) {
			c := newClient(t, start(t, fields, office))
			if _, ok := c.served("/api/open"); !ok {
				t.Fatal("an open path is not served")
			}
			for _, path := range somePaths() {
				if served, ok := c.served(path); ok && strings.HasPrefix(served+"/", closed) {
					t.Fatalf("%s passes the allow list, and is served as %s", path, served)
				}
			}
		})
	}
}
