package e2e

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/http"
	"testing"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/harness"
)

func awaitUsed(c *harness.Console, app, key string, want int64) {
	c.WaitUntil("the console has the usage", func() bool {
		var usage record.Usage
		c.API(http.MethodGet, "/apps/"+app+"/usage?key="+key, nil, &usage)
		return len(usage.Limits) == 1 && usage.Limits[0].Used == want
	})
}

func TestAQuotaIsExactUnderSluiceUpThroughAKill(t *testing.T) {
	t.Parallel()
	c := harness.StartUp(t)
	version := c.Publish("default", `
routes: [{name: api, desc: d, match: {paths: [/**]}, upstreams: ["`+harness.StartUpstream(t, nil).URL+`"]}]
limits: [{name: plan, desc: d, resource: api, key: ["header:X-User"], threshold: 20, window: 24h, scope: cluster}]`)
	c.WaitApplied("default", version, 1)
	passes := func(n int) (passed int) {
		for range n {
			if harness.Send(t, http.MethodGet, c.GatewayURL, "", "X-User: ann").Status == http.StatusOK {
				passed++
			}
		}
		return passed
	}
	passes(12)
	awaitUsed(c, "default", "ann", 12)
	c.Kill()
	c.Restart()
	c.WaitUntil("the gateway serves", func() bool { return harness.Answers(c.GatewayURL, http.StatusOK) })
	if passed := passes(20); passed != 8 {
		t.Errorf("%d more requests passed, want 8", passed)
	}
}

func TestExplainKnowsThatAQuotaIsUsedUp(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	upstream := harness.StartUpstream(t, nil).URL
	for app, header := range map[string]string{"plain": "X-User", "secret": "X-Api-Key"} {
		c.Publish(app, `
routes: [{name: api, desc: d, match: {paths: [/**]}, upstreams: ["`+upstream+`"]}]
limits:
  - {name: plan, desc: d, resource: api, key: ["header:`+header+`"], threshold: 2, window: 24h, scope: cluster,
     tierBy: "header:X-Plan", tiers: {pro: 3}, refusal: {status: 402}}`)
		g := c.StartGateway(app)
		for key, used := range map[string]int{"ann": 2, "bob": 1} {
			g.Statuses(used, "/", header+": "+key)
			awaitUsed(c.Console, app, key, int64(used))
		}
		c.prints("refuses (quota used up)", "explain", "--app", app, "-H", header+": ann", "/")
		c.prints("refused with 402 by plan", "explain", "--app", app, "-H", header+": ann", "/")
		c.prints("passes", "explain", "--app", app, "-H", header+": ann", "-H", "X-Plan: pro", "/")
		c.prints("passes", "explain", "--app", app, "-H", header+": bob", "/")
		c.prints("passes", "explain", "--app", app, "-H", header+": new", "/")
	}
}

func TestAServiceAndATokenServerShareAQuota(t *testing.T) {
	t.Parallel()
	c := harness.StartConsole(t)
	c.Publish("shop", `limits: [{name: plan, desc: d, resource: api, threshold: 10, window: 24h, scope: cluster, flowId: 1}]`)
	service := func(calls int) (passed int) {
		g, err := guard.New(guard.Config{App: "shop", Console: c.URL, Token: harness.Token, DataDir: t.TempDir()})
		if err != nil {
			t.Fatal(err)
		}
		defer g.Close()
		c.WaitUntil("the service has its rules", func() bool { return g.Ready() == nil })
		for range calls {
			if _, err := guard.Do(t.Context(), g, "api", func(context.Context) (int, error) { return 0, nil }); err == nil {
				passed++
			}
		}
		return passed
	}
	service(4)
	awaitUsed(c, "shop", "", 4)

	addr := harness.FreeAddr(t)
	server := harness.Start(t, nil, harness.Binary(t), "token-server", "--listen", addr, "--data", t.TempDir(),
		"--app", "shop", "--console", c.URL, "--token", harness.Token)
	server.WaitForPort(addr)
	const granted, blocked = 0, 1
	server.WaitUntil("the token server refuses more than is left", func() bool { return askFlow(t, addr, 7) == blocked })
	if status := askFlow(t, addr, 6); status != granted {
		t.Errorf("the 6 permits that are left got status %d", status)
	}
	server.Stop()
	awaitUsed(c, "shop", "", 10)
	if passed := service(5); passed != 0 {
		t.Errorf("a new service let %d calls pass beyond the quota", passed)
	}
}

// askFlow asks for permits of flow 1, as Sentinel's client does.
func askFlow(t *testing.T, addr string, permits int32) (status uint8) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ask := struct {
		Length   uint16
		ID       int32
		Type     uint8
		FlowID   int64
		Permits  int32
		Priority bool
	}{Length: 18, Type: 1, FlowID: 1, Permits: permits}
	var answer struct {
		Length       uint16
		ID           int32
		Type, Status uint8
	}
	if err := errors.Join(binary.Write(conn, binary.BigEndian, ask), binary.Read(conn, binary.BigEndian, &answer)); err != nil {
		t.Fatal(err)
	}
	return answer.Status
}
