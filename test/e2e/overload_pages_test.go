package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// mostFound is the highest limit that an adaptive rule has found in the last few minutes.
func mostFound(c *harness.Console, app, rule string) (most float64) {
	var chart record.Traffic
	c.API(http.MethodGet, "/apps/"+app+"/traffic?rule="+rule, nil, &chart)
	for _, p := range chart.Points {
		most = max(most, p.Found)
	}
	return most
}

// keepCalling has some callers send one request after another until the test ends.
func keepCalling(t *testing.T, url string, callers int, user func() string) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for range callers {
		running.Go(func() {
			for t.Context().Err() == nil {
				_, _ = harness.Try(http.MethodGet, url, "", "X-User-Id: "+user()) // the console tells how they went
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
}

func TestBrowserTakesAnAdaptiveLimitFromAdviceAndSeesWhoIsShed(t *testing.T) {
	t.Parallel()
	workers := make(chan struct{}, 3)
	upstream := harness.StartUpstream(t, func(http.ResponseWriter, *http.Request) {
		workers <- struct{}{}
		time.Sleep(80 * time.Millisecond)
		<-workers
	})
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", fmt.Sprintf(`
routes: [{name: orders, desc: d, match: {paths: [/**]}, upstreams: [%q]}]
limits: [{name: per-user, desc: d, resource: orders, key: ["header:X-User-Id"], threshold: 5000}]`, upstream.URL))
	g := c.StartGateway("shop")
	c.WaitApplied("shop", 1, 1)
	var buyers atomic.Int64
	keepCalling(t, g.URL, 2, func() string { return fmt.Sprint("buyer-", buyers.Add(1)) })
	c.WaitUntil("orders has traffic", func() bool { return chartTotal(c.Console, "shop", "resource=orders").Pass > 0 })

	b := browser.As(t, c.Console, "lin", "editor")
	b.Open("/apps/shop/advice")
	b.Press("Add an adaptive limit")
	b.Fill("name", "capacity")
	b.Press("Review change")
	b.WaitFor("recorded counts cannot tell")
	b.Publish("as advised")
	c.WaitUntil("the limit has seen the service cope", func() bool { return chartTotal(c.Console, "shop", "rule=capacity").Pass > 30 })

	keepCalling(t, g.URL, 30, func() string { return "script" })
	c.WaitUntil("a limit is found, and sheds", func() bool {
		return mostFound(c.Console, "shop", "capacity") > 0 && chartTotal(c.Console, "shop", "rule=capacity").Block > 20
	})
	b.Open("/apps/shop/rules")
	wantText(t, b.Text("main"), "what the service can take, heaviest refused first by header:X-User-Id, ip")
	b.Press("Who is shed")
	b.WaitFor("under the heaviest of its keys")
	b.WaitUntil(`document.querySelector(".keys a.blocked")`)
	b.Click(".keys caption .help a")
	b.WaitFor("Limit found, calls at once")
	b.Open("/apps/shop/refusals?rule=capacity")
	b.WaitFor("Heavy by")
	c.prints("LIMIT_FOUND", "traffic", "--app=shop", "--rule=capacity")
	c.prints("header:X-User-Id=script", "refusals", "--app=shop")
}
