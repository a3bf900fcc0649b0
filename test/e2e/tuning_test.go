package e2e

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// serviceOfCapacity takes up one request after another by the clock, so a busy machine does not lower its capacity.
func serviceOfCapacity(perSecond int) http.HandlerFunc {
	var (
		mu   sync.Mutex
		free time.Time
	)
	return func(http.ResponseWriter, *http.Request) {
		mu.Lock()
		free = time.Now().Add(max(time.Until(free), 0) + time.Second/time.Duration(perSecond))
		done := free.Add(150 * time.Millisecond)
		mu.Unlock()
		time.Sleep(time.Until(done))
	}
}

func TestBrowserTakesAdviceForAServiceOfKnownCapacity(t *testing.T) {
	t.Parallel()
	const capacity = 50
	c, upstream := terminal{t, harness.StartConsole(t)}, harness.StartUpstream(t, serviceOfCapacity(capacity)).URL
	c.Publish("shop", saleRules(upstream, 1000))
	g := c.StartGateway("shop")
	b := browser.As(t, c.Console, "lin", "editor")

	var (
		buyers sync.WaitGroup
		sent   int64
	)
	for at, began := 0.0, time.Now(); at < 26; at += 1 / (capacity * (0.2 + at/20)) {
		time.Sleep(time.Until(began.Add(time.Duration(at * float64(time.Second)))))
		buyers.Go(func() { harness.Answers(g.URL+"/buy", http.StatusOK) })
		sent++
	}
	buyers.Wait()
	lowered := harness.WriteFile(t, "shop.yaml", saleRules(upstream, 0))
	c.WaitUntil("the preview has every request", func() bool {
		return strings.Contains(c.ok("preview", "--app=shop", lowered), fmt.Sprintf("total: would have refused %d of %[1]d requests", sent))
	})
	var advice []record.Advice
	if c.decode(&advice, "advice", "--app=shop"); len(advice) != 1 || math.Abs(advice[0].Bend/capacity-1) > 0.2 {
		t.Fatalf("the service takes %d a second, and the advice is %+v", capacity, advice)
	}
	t.Logf("the bend is put at %v a second", advice[0].Bend)

	proposed := fmt.Sprint(advice[0].Proposal.Threshold)
	b.Open("/apps/shop/advice")
	b.Press("Set total to " + proposed)
	b.Press("Review change")
	b.WaitUntil(`document.querySelector(".forecast [data-rule=total] canvas")`)
	b.Publish("as advised")
	c.prints("threshold: 1000 → "+proposed, "diff", "--app=shop", "--from=1")
}

func TestLintSetsAFleetAgainstTheServiceBehindIt(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("order", `limits: [{name: pool, desc: d, resource: "*", threshold: 150}]`)
	c.Publish("shop", saleRules("http://order:9001", 100))
	c.StartGateway("shop")
	c.WaitApplied("shop", 1, 1)
	c.prints("0 warnings", "check", "--app=shop")

	c.StartGateway("shop")
	c.WaitApplied("shop", 1, 2)
	const finding = `the fleet lets 200 requests a second through to app "order", whose rule "pool" allows only 150`
	c.exits(0, finding, "check", "--app=shop")
	b := browser.As(t, c.Console, "lin", "viewer")
	b.Open("/apps/shop/rules")
	b.WaitFor("1 lint finding")
	b.Press("1 lint finding")
	wantText(t, b.Text("main"), finding, "100 × 2 live instances", "50 too many")
}
