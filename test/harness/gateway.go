package harness

import "net/http"

// Gateway is a running `sluice gateway` or `sluice decide`.
type Gateway struct {
	*Process
	Addr, URL, AdminURL, Data string
}

// StartGateway runs `sluice gateway` with args, on free ports and a new data
// folder. It waits until the gateway listens, which may be before it has rules.
func StartGateway(t T, args ...string) *Gateway {
	t.Helper()
	return startFront(t, "gateway", args)
}

// StartDecide is StartGateway for `sluice decide`.
func StartDecide(t T, args ...string) *Gateway {
	t.Helper()
	return startFront(t, "decide", args)
}

func startFront(t T, command string, args []string) *Gateway {
	t.Helper()
	addr, admin := FreeAddr(t), FreeAddr(t)
	g := &Gateway{Addr: addr, URL: "http://" + addr, AdminURL: "http://" + admin, Data: t.TempDir()}
	g.Process = Start(t, nil, Binary(t), append([]string{command, "--listen", addr, "--admin-listen", admin, "--data", g.Data}, args...)...)
	g.ready = func() {
		g.WaitForPort(addr)
		g.WaitForPort(admin)
	}
	g.ready()
	return g
}

// WaitReady waits until the gateway has rules.
func (g *Gateway) WaitReady() {
	g.t.Helper()
	g.WaitUntil("the gateway is ready", func() bool { return Answers(g.AdminURL+"/readyz", http.StatusOK) })
}

// Metric reads one series from the gateway, which may be away.
func (g *Gateway) Metric(series string) (float64, error) {
	page, err := Try(http.MethodGet, g.AdminURL+"/metrics", "")
	if err != nil {
		return 0, err
	}
	return page.Metric(series)
}

// Get sends a request through the gateway. Each header is written "Name: value".
func (g *Gateway) Get(path string, headers ...string) Response {
	g.t.Helper()
	return Send(g.t, http.MethodGet, g.URL+path, "", headers...)
}

// Statuses sends the same request n times, one after another, and counts the answers by status.
func (g *Gateway) Statuses(n int, path string, headers ...string) map[int]int {
	g.t.Helper()
	counts := map[int]int{}
	for range n {
		counts[g.Get(path, headers...).Status]++
	}
	return counts
}
