package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/sluice-gateway/sluice/internal/token/tokentest"
	"github.com/sluice-gateway/sluice/test/harness"
)

const (
	app          = "shop"
	browserCount = 4
	buyerPause   = 20 * time.Millisecond
)

// Each release renames a route, a limit and a breaker, whose state and series must then go.
const rulesFormat = `
routes:
  - {name: order, desc: d, match: {paths: [/order/**]}, upstreams: [%[1]q]}
  - {name: api, desc: d, match: {paths: [/api]}, upstreams: [%[1]q]}
  - {name: login, desc: d, match: {paths: [/login]}, upstreams: [%[1]q]}
  - {name: door, desc: d, match: {paths: [/door]}, upstreams: [%[1]q]}
  - {name: sale-%[2]d, desc: d, match: {paths: [/**]}, upstreams: [%[1]q]}
access:
  - {name: signed-in, desc: d, resource: api, key: [jwt:sub], allow: ["*"]}
limits:%[4]s
  - {name: order-capacity, desc: d, resource: order, algorithm: adaptive, fairBy: [header:X-User]}
  - {name: per-user, desc: d, resource: order, key: [header:X-User], threshold: %[3]d}
  - {name: per-user-in-all, desc: d, resource: order, key: [header:X-User], threshold: 50, algorithm: token-bucket, scope: cluster}
  - {name: sale-cap-%[2]d, desc: d, resource: sale-%[2]d, threshold: 10}
  - {name: sale-user-%[2]d, desc: d, resource: sale-%[2]d, key: [header:X-User], threshold: 5}
breakers:
  - {name: sale-errors-%[2]d, desc: d, resource: sale-%[2]d, strategy: error-ratio, threshold: 0.5, minRequests: 20, window: 10s, openFor: 10s}`

// A site is two consoles on one database, with gateways on both and a decider.
type site struct {
	t              harness.T
	nacos          *harness.Nacos
	redis          *harness.Redis
	upstream       string
	console, other *harness.Console
	link           *harness.SlowLink // from relinked to console
	relinked       *harness.Gateway
	orphaned       *harness.Gateway // of the other console
	passing        *harness.Gateway
	decider        *harness.Gateway

	free, wavering *customer
	paying         []*customer
	suspended      bool  // is wavering
	banned         int   // names so far
	canary         int64 // its plan, while one runs

	zone, rules       string
	version, replaced int
	session           string
	browsers          []*websocket.Conn
}

func startSite(t harness.T, length time.Duration) *site {
	s := &site{t: t, nacos: harness.StartNacos(t), redis: harness.StartRedis(t), zone: zoneWithNoNewMonth(length)}
	s.upstream = harness.StartUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}).URL
	s.console = harness.StartConsole(t, "--nacos", s.nacos.Addr)
	s.other = harness.StartConsoleOn(t, s.console.Database, "--nacos", s.nacos.Addr)
	s.link = harness.StartSlowLink(t, strings.TrimPrefix(s.console.URL, "http://"))
	s.session = s.console.LogIn()
	s.release()
	s.addCustomers()
	s.relinked = s.start(harness.StartGateway, "http://"+s.link.Addr, "--label", "track=canary")
	s.orphaned, s.passing = s.start(harness.StartGateway, s.other.URL), s.start(harness.StartGateway, s.console.URL)
	s.decider = s.start(harness.StartDecide, s.console.URL, "--ticket-timeout", "1s")
	return s
}

func (s *site) start(command func(harness.T, ...string) *harness.Gateway, console string, args ...string) *harness.Gateway {
	g := command(s.t, append(args, "--app", app, "--console", console, "--token", harness.Token,
		"--nacos", s.nacos.Addr, "--redis", s.redis.URL, "--jwt-secret", tokentest.Secret)...)
	g.WaitReady()
	return g
}

// staying are the instances that stay up.
func (s *site) staying() []*harness.Gateway {
	return []*harness.Gateway{s.relinked, s.orphaned, s.decider}
}

func (s *site) release() {
	forCustomers := fmt.Sprintf(customerLimitsFormat, s.version, s.zone, freeQuota, loginTries)
	s.rules = fmt.Sprintf(rulesFormat, s.upstream, s.version, 10+s.version%7, forCustomers)
	s.version = s.console.Publish(app, s.rules)
}

// replaceGateway ends one instance, cleanly or not by turns, and starts another under a new name.
func (s *site) replaceGateway() {
	if s.replaced++; s.replaced%2 == 0 {
		s.passing.Kill()
	}
	s.passing.Stop()
	s.passing = s.start(harness.StartGateway, s.console.URL)
}

func (s *site) restartConsole() {
	s.other.Kill()
	s.other.Restart()
}

// replaceBrowsers drops the live sockets without a goodbye, and opens the pages again.
func (s *site) replaceBrowsers() {
	for _, conn := range s.browsers {
		_ = conn.CloseNow()
	}
	for _, page := range []string{"/", "/apps/" + app, "/apps/" + app + "/instances"} {
		if answer := harness.Send(s.t, http.MethodGet, s.console.URL+page, "", "Cookie: "+s.session); answer.Status != http.StatusOK {
			s.t.Fatalf("%s: %d", page, answer.Status)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	for s.browsers = nil; len(s.browsers) < browserCount; {
		options := &websocket.DialOptions{HTTPHeader: http.Header{"Cookie": {s.session}}}
		conn, _, err := websocket.Dial(ctx, s.console.URL+"/apps/"+app+"/live?range=5m", options) //nolint:bodyclose // Dial closes it
		if err == nil {
			conn.SetReadLimit(-1)
			_, _, err = conn.Read(ctx)
		}
		if err != nil {
			s.t.Fatalf("open a live chart: %v", err)
		}
		s.browsers = append(s.browsers, conn)
	}
}

// startBuyers sends requests to the instances that stay up. stop says how many had a new key.
func (s *site) startBuyers() (stop func() int64) {
	ctx, cancel := context.WithCancel(context.Background())
	var (
		buyers sync.WaitGroup
		sent   atomic.Int64
	)
	for _, g := range []*harness.Gateway{s.relinked, s.orphaned} {
		buyers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(buyerPause) {
				if got := g.Get("/order/1", fmt.Sprint("X-User: ", sent.Add(1))); got.Status != http.StatusOK {
					s.t.Fatalf("an order got %+v", got)
				}
				if got := g.Get("/sale", fmt.Sprint("X-User: ", sent.Add(1))); got.Status != http.StatusOK && got.Status != http.StatusTooManyRequests {
					s.t.Fatalf("the sale got %+v", got)
				}
			}
		})
	}
	for _, g := range s.staying() {
		buyers.Go(func() {
			for turn := 0; ctx.Err() == nil; turn++ {
				s.callAPI(g, s.paying[turn%len(s.paying)])
				s.callAPI(g, s.free)
				time.Sleep(2 * buyerPause)
			}
		})
	}
	stop = func() int64 {
		cancel()
		buyers.Wait()
		return sent.Load()
	}
	s.t.Cleanup(func() { stop() })
	return stop
}
