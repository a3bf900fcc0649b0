//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
	"github.com/sluice-gateway/sluice/test/interop/tokens"
)

// The window of "later" is under an hour. A quota's shares would shrink whenever the console tells of the other server's usage.
const tokenRules = `
routes:
  - {name: order, desc: Orders, match: {paths: [/**]}, upstreams: [UPSTREAM]}
limits:
  - {name: total, desc: For Java and Go together, resource: order, scope: cluster, flowId: 1, threshold: 90, window: 1h}
  - {name: later, desc: Untouched until Redis is gone, resource: refund, scope: cluster, flowId: 2, threshold: 30, window: 30m}
  - {name: paced, desc: Evenly spaced, resource: pay, scope: cluster, flowId: 3, threshold: 10, algorithm: leaky-bucket, maxWait: 2s}
  - name: per-item
    desc: For each item
    resource: item
    key: [arg:0]
    scope: cluster
    flowId: 4
    threshold: 0
    window: 1h
    exceptions: {"-7": 3, "300": 3, "70000": 3, "5000000000": 3, "0.1": 3, "2.0": 3, "true": 3, 茅台: 3}
`

// Left to itself a client refuses everything, so each pass is a server's word.
const tokenFallbacks = `limits:
  - {name: a, desc: d, resource: order, scope: cluster, flowId: 1, threshold: 0}
  - {name: b, desc: d, resource: refund, scope: cluster, flowId: 2, threshold: 0}
  - {name: c, desc: d, resource: pay, scope: cluster, flowId: 3, threshold: 0}
  - {name: d, desc: d, resource: item, scope: cluster, flowId: 4, threshold: 0, key: [arg:0], missing: skip}
`

// tokenFleet is two token servers with a Java client each, and a gateway, on one Redis.
type tokenFleet struct {
	redis   *harness.Redis
	console *harness.Console
	gateway *harness.Gateway
	clients [2]*tokens.Client
}

func startTokenFleet(t *testing.T) *tokenFleet {
	f := &tokenFleet{redis: harness.StartRedis(t), console: harness.StartConsole(t)}
	version := f.console.Publish("shop", strings.Replace(tokenRules, "UPSTREAM", harness.StartUpstream(t, nil).URL, 1))
	f.console.Publish("other", "limits: [{name: total, desc: Of another app, resource: order, scope: cluster, flowId: 9, threshold: 5}]")
	f.gateway = f.console.StartGateway("shop", "--redis", f.redis.URL)
	java, lists := tokens.Build(t), tokens.Export(t, tokenFallbacks)
	for i := range f.clients {
		addr := harness.FreeAddr(t)
		harness.Start(t, nil, harness.Binary(t), "token-server", "--listen", addr, "--data", t.TempDir(), "--redis", f.redis.URL, "--client-timeout", "1s",
			"--console", f.console.URL, "--app", "other,shop", "--token", harness.Token, "--token", harness.Token).WaitForPort(addr)
		f.clients[i] = java.Connect([]string{"java", "-Xmx64m", "-XX:TieredStopAtLevel=1"}, addr, time.Second)
		if loaded := f.clients[i].Ask("load", lists[0], lists[1])[0]; loaded != 4 {
			t.Fatalf("the client loaded %d rules", loaded)
		}
	}
	f.console.WaitApplied("shop", version, 3)
	f.console.WaitApplied("other", 1, 2)
	return f
}

// enter has each client make so many calls, and returns how many passed.
func (f *tokenFleet) enter(resource string, calls int, argument string) int {
	return f.clients[0].Ask("enter", resource, calls, argument)[0] + f.clients[1].Ask("enter", resource, calls, argument)[0]
}

// charted waits until a series has that many requests, and returns how many of them passed.
func (f *tokenFleet) charted(series string, requests int) (passed int) {
	f.console.WaitUntil(fmt.Sprintf("%s has %d requests", series, requests), func() bool {
		var chart struct{ Points []struct{ Pass, Block int } }
		to := url.QueryEscape(time.Now().Add(2 * time.Second).Format(time.RFC3339))
		f.console.API(http.MethodGet, "/apps/shop/traffic?to="+to+"&"+series, nil, &chart)
		seen := 0
		passed = 0
		for _, p := range chart.Points {
			passed, seen = passed+p.Pass, seen+p.Pass+p.Block
		}
		return seen == requests
	})
	return passed
}

// Sentinel's client can miss an answer that comes very soon, so exact totals are read from the console.
func TestTokenServers(t *testing.T) {
	f := startTokenFleet(t)

	t.Log("Java and Go hold one total, and only the rule's chart has Java's calls from the servers")
	inJava, inGo := 0, 0
	for range 10 {
		inJava += f.enter("order", 6, "string any")
		inGo += f.gateway.Statuses(3, "/")[http.StatusOK]
	}
	if granted := f.charted("rule=total", 150); granted != 90 || inJava+inGo > 90 || inJava < 50 || inGo < 10 {
		t.Errorf("of a total of 90, %d were granted; %d passed in Java and %d in Go", granted, inJava, inGo)
	}
	f.charted("resource=order", 30)
	f.charted("", 30)

	t.Log("each type of argument finds its exception, on both servers together")
	arguments := []string{"byte -7", "short 300", "int 70000", "long 5000000000", "float 0.1", "double 2", "boolean true", "string 茅台"}
	for _, argument := range arguments {
		if passed := f.enter("item", 2, argument); passed < 1 || passed > 3 {
			t.Errorf("%s: %d of 4 calls passed a limit of 3", argument, passed)
		}
	}
	if granted := f.charted("rule=per-item", 4*len(arguments)); granted != 3*len(arguments) {
		t.Errorf("%d were granted to %d items", granted, len(arguments))
	}

	t.Log("a client waits for its turn")
	began := time.Now()
	if passed, took := f.enter("pay", 5, "string any"), time.Since(began); passed < 7 || took < time.Duration(passed-2)*100*time.Millisecond {
		t.Errorf("at 10 a second, %d of 10 calls passed in %v", passed, took)
	}

	t.Log("without Redis each server keeps to a third, as one of three instances")
	f.redis.Kill()
	if passed, granted := f.enter("refund", 20, "string any"), f.charted("rule=later", 40); granted != 20 || passed < 10 {
		t.Errorf("%d were granted and %d passed, want 20", granted, passed)
	}
}
