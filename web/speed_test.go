package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const benchSecret = "a-long-secret-for-a-benchmark"

// A benchConsole is a console in this process, so that a profile shows it, with an admin who is logged in.
type benchConsole struct {
	b       *testing.B
	routes  http.Handler
	session []*http.Cookie
}

func startBenchConsole(b *testing.B) *benchConsole {
	services := consoletest.Start(b, pgtest.URL(b), nil)
	server := &Server{
		Control: services.Control, Insight: services.Insight, Uplink: services.Uplink, Auth: auth.New(services.Store, benchSecret),
		ClientAddr: func(*http.Request) netip.Addr { return netip.IPv6Loopback() },
	}
	c := &benchConsole{b: b, routes: server.Router()}
	c.send(http.MethodPost, "/api/v1/users", fmt.Sprintf(`{"name": "sre", "password": %q, "role": "admin"}`, benchSecret))
	c.session = c.send(http.MethodPost, "/login", "name=sre&password="+benchSecret).Result().Cookies()
	return c
}

func (c *benchConsole) send(method, path, body string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(c.b.Context(), method, path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+benchSecret)
	if !strings.HasPrefix(path, "/api/") {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for _, cookie := range c.session {
		r.AddCookie(cookie)
	}
	answer := httptest.NewRecorder()
	c.routes.ServeHTTP(answer, r)
	if answer.Code >= http.StatusBadRequest {
		c.b.Fatalf("%s answered %d: %.500s", path, answer.Code, answer.Body)
	}
	return answer
}

func (c *benchConsole) publish(base int, file []byte) {
	c.send(http.MethodPut, "/api/v1/apps/shop/rules", fmt.Sprintf(`{"baseVersion": %d, "reason": "a sale", "rules": %s}`, base, file))
}

// largeFile has a route and four limits for each five rules.
func largeFile(size int, firstThreshold float64) []byte {
	var set rules.Set
	for i := range size / 5 {
		set.Routes = append(set.Routes, &rules.Route{
			Meta:  rules.Meta{Name: fmt.Sprint("route-", i), Desc: "One of the shop's services"},
			Match: rules.Match{Paths: []string{fmt.Sprintf("/service-%d/**", i)}}, Upstreams: []string{"http://127.0.0.1:9001"},
		})
	}
	for i := range size - len(set.Routes) {
		set.Limits = append(set.Limits, &rules.Limit{
			Meta:     rules.Meta{Name: fmt.Sprint("limit-", i), Desc: "Stops one account from scripting the sale"},
			Resource: set.Routes[i%len(set.Routes)].Name, Key: []rules.Key{"header:X-User-Id"}, Threshold: 50,
		})
	}
	set.Limits[0].Threshold = firstThreshold
	file, _ := json.Marshal(&set) // a set always encodes
	return file
}

func BenchmarkLargeApp(b *testing.B) {
	for _, size := range []int{10_000, 40_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c, files := startBenchConsole(b), [][]byte{largeFile(size, 60), largeFile(size, 70)}
			version := 0
			publish := func() {
				c.publish(version, files[version%2])
				version++
			}
			publish()
			publish()
			runtime.GC()
			b.Run("publish", func(b *testing.B) {
				for b.Loop() {
					publish()
				}
			})
			for _, page := range []string{"shadow", "rollback?to=" + fmt.Sprint(version-1), "key?rule=limit-0&key=user-7"} {
				name, _, _ := strings.Cut(page, "?")
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						c.send(http.MethodGet, "/apps/shop/"+page, "")
					}
				})
			}
		})
	}
}
