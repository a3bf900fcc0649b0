package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// loginSite is the rules of the login guide, on three gateways.
type loginSite struct {
	t        *testing.T
	console  *harness.Console
	gateways []*harness.Gateway
	guesses  atomic.Int32 // that reached the service
}

func startLoginSite(t *testing.T, scope string, gatewayArgs ...string) *loginSite {
	t.Helper()
	s := &loginSite{t: t, console: harness.StartConsole(t)}
	service := harness.StartUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !strings.Contains(string(body), "right") {
			s.guesses.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	guide, err := os.ReadFile("../../docs/guides/logins.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(guide), "```yaml\n")
	file, _, _ := strings.Cut(rest, "```")
	s.console.Publish("shop", strings.NewReplacer("http://127.0.0.1:9000", service.URL, "scope: cluster", "scope: "+scope).Replace(file))
	for range 3 {
		s.gateways = append(s.gateways, s.console.StartGateway("shop", gatewayArgs...))
	}
	return s
}

func (s *loginSite) logIn(g *harness.Gateway, user, password string) harness.Response {
	body := fmt.Sprintf(`{"username": %q, "password": %q}`, user, password)
	answer, err := harness.Try(http.MethodPost, g.URL+"/login", body, "Content-Type: application/json")
	if err != nil {
		s.t.Error(err)
	}
	return answer
}

func (s *loginSite) isBanned(g *harness.Gateway, user string) bool {
	answer := s.logIn(g, user, "right")
	until := answer.Header.Get("X-RateLimit-Banned-Until")
	return answer.Status == http.StatusTooManyRequests && until != "" && strings.Contains(answer.Body, "Banned until "+until)
}

func (s *loginSite) awaitBan(user string) {
	s.t.Helper()
	for _, g := range s.gateways {
		g.WaitUntil(user+" is banned", func() bool { return s.isBanned(g, user) })
	}
}

func (s *loginSite) awaitLogins(user string) {
	s.t.Helper()
	for _, g := range s.gateways {
		g.WaitUntil(user+" can log in", func() bool { return s.logIn(g, user, "right").Status == http.StatusOK })
	}
}

// bannedUntil is what the console says of the guide's first limit.
func (s *loginSite) bannedUntil(user string) time.Time {
	var usage struct {
		Limits []struct {
			Rule        string
			BannedUntil time.Time
		}
	}
	s.console.API(http.MethodGet, "/apps/shop/usage?key="+user, nil, &usage)
	for _, l := range usage.Limits {
		if l.Rule == "failed-logins" {
			return l.BannedUntil
		}
	}
	return time.Time{}
}

func (s *loginSite) lift(user string) {
	s.t.Helper()
	if left := time.Until(s.bannedUntil(user)); left < 10*time.Minute || left > 16*time.Minute {
		s.t.Errorf("the console says that the ban ends in %v", left)
	}
	s.console.API(http.MethodPost, "/apps/shop/usage/reset", map[string]string{"rule": "failed-logins", "key": user, "reason": "called"}, nil)
	s.awaitLogins(user)
	if until := s.bannedUntil(user); !until.IsZero() {
		s.t.Errorf("a lifted ban ends at %v", until)
	}
}

func TestTheLoginGuide(t *testing.T) {
	t.Parallel()
	s := startLoginSite(t, "cluster", "--redis", harness.StartRedis(t).URL)
	for range 5 {
		s.awaitLogins("bob")
	}
	for round := range int32(2) {
		// On a busy machine a guess may be refused because Redis is slow, so there can be more than one wave.
		s.console.WaitUntil("five guesses are made", func() bool {
			var wave sync.WaitGroup
			for i := range 100 {
				wave.Go(func() { s.logIn(s.gateways[i%3], "Ann", "wrong") })
			}
			wave.Wait()
			return s.guesses.Load() >= 5*(round+1)
		})
		s.awaitBan("ann")
		if got := s.guesses.Load(); got != 5*(round+1) {
			t.Errorf("%d guesses in %d rounds", got, round+1)
		}
		s.awaitLogins("bob")
		s.lift("ann")
	}
	s.console.WaitApplied("shop", 1, 3) // no ban has added a release
}

func TestABanNeedsNoRedisAndOutlivesEveryProcess(t *testing.T) {
	t.Parallel()
	s := startLoginSite(t, "instance")
	for range 10 {
		s.logIn(s.gateways[0], "ann", "wrong")
	}
	s.awaitBan("ann")

	s.console.Kill()
	s.gateways[1].Stop()
	s.gateways[1].Restart()
	s.gateways[1].WaitReady()
	if !s.isBanned(s.gateways[1], "ann") {
		t.Error("a restart with the console away ended the ban")
	}
	s.console.Restart()
	newcomer := s.console.StartGateway("shop")
	if !s.isBanned(newcomer, "ann") || s.guesses.Load() != 5 {
		t.Errorf("a new gateway does not know the ban, or there were %d guesses", s.guesses.Load())
	}
	s.lift("ann")
}

func TestBrowserOffersItsZoneAndShowsTheNextReset(t *testing.T) {
	t.Parallel()
	c := harness.StartConsole(t)
	c.Publish("shop", "limits: [{name: plan, desc: d, resource: '*', algorithm: fixed-window, window: month, threshold: 9}]")
	b := browser.As(t, c, "ann", "admin")
	b.Open("/apps/shop/rule?kind=limit&name=plan")
	b.Click("[data-next-reset] button")
	if zone := browser.Eval[string](b, "Intl.DateTimeFormat().resolvedOptions().timeZone"); b.Value("timeZone") != zone {
		t.Errorf("the zone is %q, and the browser's %q", b.Value("timeZone"), zone)
	}
	b.Fill("timeZone", "Asia/Kathmandu")
	b.WaitFor("-01 00:00:00 Asia/Kathmandu")
	b.Publish("monthly, as the contract says")
	b.Open("/apps/shop/rules")
	b.WaitFor("9 per calendar month")
}
