package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/token/tokentest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// This file has the traffic under tokens, tiers, quotas, bans and canaries, and checks what it gets.
// The customers are few, as a month's usage of ever new keys would rightly grow.

const (
	payingCustomers = 20
	freeQuota       = 50
	loginTries      = 3
	// A name's ban and window are both over after this many more names are banned.
	bansUntilOver = 15
	banEvery      = 5 * time.Second
)

// Each release renames the quota and the limit that bans, which must keep their usage and bans.
const customerLimitsFormat = `
  - name: plan-%[1]d
    desc: d
    resource: api
    key: [jwt:sub]
    algorithm: fixed-window
    window: month
    timeZone: %[2]s
    threshold: %[3]d
    tiers: {pro: 1000000000, suspended: 0}
    scope: cluster
  - {name: tries-%[1]d, desc: d, resource: login, key: [body:name], threshold: %[4]d, window: 1m, countWhen: {status: [401]}, banFor: 1m, scope: cluster}
  - {name: api-capacity, desc: d, resource: api, algorithm: adaptive, fairBy: [jwt:sub]}
  - {name: doorman, desc: d, resource: door, threshold: 1000000}`

// zoneWithNoNewMonth returns a time zone in which no month begins within that time.
func zoneWithNoNewMonth(within time.Duration) string {
	now := time.Now().UTC()
	if now.Month() == now.Add(within+time.Hour).Month() {
		return "UTC"
	}
	return "Etc/GMT-12" // where it has begun already
}

type customer struct {
	name, bearer  string
	asked, passed atomic.Int64
}

func newCustomer(name string) *customer {
	return &customer{name: name, bearer: "Bearer " + tokentest.Shared.Sign(tokentest.Claims{"sub": name})}
}

func (s *site) addCustomers() {
	s.free, s.wavering = newCustomer("free"), newCustomer("wavering")
	for i := range payingCustomers {
		s.paying = append(s.paying, newCustomer(fmt.Sprint("paying-", i)))
		s.setTier(s.paying[i].name, "pro")
	}
}

func (s *site) setTier(key, tier string) {
	s.console.API(http.MethodPut, "/apps/"+app+"/tiers/"+key, map[string]string{"tier": tier, "reason": "soak"}, nil)
}

// callAPI reports whether a customer's call passes. Of the decider's tickets, one in a hundred is never handed back.
func (s *site) callAPI(g *harness.Gateway, c *customer) (passed bool) {
	asked := c.asked.Add(1)
	switch {
	case g != s.decider:
		passed = g.Get("/api", "Authorization: "+c.bearer).Status == http.StatusOK
	case asked%2 == 0:
		passed = g.Get("/auth", "X-Forwarded-Uri: /api", "Authorization: "+c.bearer).Status == http.StatusOK
	default:
		passed = s.check(map[string]any{"resource": "api", "headers": map[string]string{"Authorization": c.bearer}}, http.StatusOK, asked%200 != 1).Allowed
	}
	if passed {
		c.passed.Add(1)
	}
	return passed
}

type decision struct {
	Allowed         bool
	Ticket, Message string
}

func (s *site) check(question map[string]any, status int, handBack bool) (d decision) {
	text, _ := json.Marshal(question) // plain data
	answer := harness.Send(s.t, http.MethodPost, s.decider.URL+"/check", string(text))
	if err := json.Unmarshal([]byte(answer.Body), &d); err != nil || answer.Status != http.StatusOK {
		s.t.Fatalf("/check got %+v", answer)
	}
	if d.Ticket != "" && handBack {
		harness.Send(s.t, http.MethodPost, s.decider.URL+"/done", fmt.Sprintf(`{"ticket": %q, "status": %d}`, d.Ticket, status))
	}
	return d
}

// changeTier suspends a customer or lets them back, and sees each instance follow.
func (s *site) changeTier() {
	s.suspended = !s.suspended
	tier := "pro"
	if s.suspended {
		tier = "suspended"
	}
	s.setTier(s.wavering.name, tier)
	for _, g := range s.staying() {
		g.WaitUntil("the tier "+tier+" is in force", func() bool { return s.callAPI(g, s.wavering) != s.suspended })
	}
	if got := s.orphaned.Get("/api", "Authorization: "+s.wavering.bearer+"x"); got.Status != http.StatusUnauthorized {
		s.t.Fatalf("a token with a wrong signature got %+v", got)
	}
}

// guess sends a wrong password.
func (s *site) guess(g *harness.Gateway, name string) (passed, banned bool) {
	const contentType, ban = "application/json", "Banned until"
	body := fmt.Sprintf(`{"name": %q}`, name)
	if g == s.decider {
		question := map[string]any{"resource": "login", "body": body, "headers": map[string]string{"Content-Type": contentType}}
		d := s.check(question, http.StatusUnauthorized, true)
		return d.Allowed, strings.Contains(d.Message, ban)
	}
	answer := harness.Send(s.t, http.MethodPost, g.URL+"/login", body, "Content-Type: "+contentType)
	return answer.Status == http.StatusUnauthorized, strings.Contains(answer.Body, ban)
}

// banName has a new name banned on each instance, and sees that an old ban is over.
func (s *site) banName() {
	s.banned++
	name, instances, passes := fmt.Sprint("name-", s.banned), s.staying(), 0
	for i := range instances {
		g := instances[(s.banned+i)%len(instances)]
		g.WaitUntil(name+" is banned", func() bool {
			passed, banned := s.guess(g, name)
			if passed {
				passes++
			}
			return banned
		})
	}
	if passes == 0 || passes >= loginTries+len(instances) { // each other instance may add one while Redis is away
		s.t.Fatalf("%s had %d tries", name, passes)
	}
	if s.banned > bansUntilOver {
		s.relinked.WaitUntil("an old ban is over", func() bool {
			passed, _ := s.guess(s.relinked, fmt.Sprint("name-", s.banned-bansUntilOver))
			return passed
		})
	}
}

// turnCanary starts a canary that shuts a door on one gateway, or takes it back. Other releases go on meanwhile.
func (s *site) turnCanary() {
	if s.canary != 0 {
		s.awaitDoors()
		s.console.API(http.MethodPost, fmt.Sprintf("/plans/%d/end", s.canary), map[string]string{"reason": "soak"}, nil)
		s.canary = 0
	} else {
		var outcome record.Outcome
		s.console.API(http.MethodPut, "/apps/"+app+"/rules", map[string]any{
			"rules": strings.Replace(s.rules, "door, threshold: 1000000", "door, threshold: 0", 1), "reason": "soak",
			"baseVersion": s.version,
			"canary":      map[string]any{"labels": map[string]string{"track": "canary"}},
		}, &outcome)
		s.canary = outcome.Plan.ID
	}
	s.awaitDoors()
}

func (s *site) awaitDoors() {
	for _, g := range []*harness.Gateway{s.relinked, s.orphaned, s.passing} {
		shut := g == s.relinked && s.canary != 0
		g.WaitUntil(fmt.Sprint("its door is shut: ", shut), func() bool { return (g.Get("/door").Status == http.StatusTooManyRequests) == shut })
	}
}

// checkUsage comes after the last call.
func (s *site) checkUsage() {
	if passed := s.free.passed.Load(); passed < freeQuota || passed > freeQuota*3/2 { // with room for a stall of Redis
		s.t.Fatalf("%d calls passed under a quota of %d", passed, freeQuota)
	}
	for _, c := range s.paying {
		if asked, passed := c.asked.Load(), c.passed.Load(); passed < asked*95/100 {
			s.t.Fatalf("only %d of the %d calls of %s passed", passed, asked, c.name)
		}
	}
	for _, c := range append(s.paying, s.free, s.wavering) {
		s.console.WaitUntil(fmt.Sprintf("it says that %s has used %d", c.name, c.passed.Load()), func() bool {
			var usage record.Usage
			s.console.API(http.MethodGet, "/apps/"+app+"/usage?key="+c.name, nil, &usage)
			return len(usage.Limits) > 0 && usage.Limits[0].Used == c.passed.Load()
		})
	}
}
