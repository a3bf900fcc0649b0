package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/harness"
)

var _ = register("ingest", "1,000 instances of 50 resources on one core, and the time from a request to the browser", func(t harness.T) {
	rows := []string{fmt.Sprint(scaled(1000)) + " instances in\tconsole CPU\tresident\tlost\trequest to browser, median\tworst\t"}
	for _, apps := range []int{1, scaled(200)} {
		if only.MatchString(fmt.Sprint(apps, " apps")) && !harness.Script(func(t harness.T) { rows = append(rows, ingest(t, apps)) }) {
			t.Fatalf("with %d apps", apps)
		}
	}
	printTable(rows...)
})

func ingest(t harness.T, apps int) string {
	console := harness.StartConsole(t)
	console.Args = pinned(subjectCore, console.Args...)
	console.Restart()
	gateway, session := watchedGateway(t, console), logIn(t, console)
	f, began := newFleet(t, console), time.Now()
	f.gathering.Store(true)
	for i := range scaled(1000) {
		app := fmt.Sprint("app-", i%apps)
		f.add(app, sampleReport(50, 1))
		if i < apps { // its first instance has made the app
			f.issueToken(app)
		}
	}
	f.gathering.Store(false)
	time.Sleep(2 * time.Second)

	process, start := &subject{Process: console.Process}, time.Now()
	before, _ := process.usage(t)
	delays := timeCounts(t, gateway, openCharts(t, console, session, "/apps/watched/live", nil), 10**runTime)
	after, resident := process.usage(t)
	load := (after - before) / time.Since(start).Seconds()
	f.finish()

	lost := f.passes.Load()
	for i := range apps {
		var traffic record.Traffic
		console.API(http.MethodGet, fmt.Sprintf("/apps/app-%d/traffic?from=%s", i, began.Add(-time.Minute).UTC().Format(time.RFC3339)), nil, &traffic)
		for _, p := range traffic.Points {
			lost -= p.Pass
		}
	}
	if lost != 0 {
		t.Fatalf("the charts lack %d of %d requests", lost, f.passes.Load())
	}
	worst := quantile(delays, 1)
	return fmt.Sprintf("%d apps\t%.0f%% of a core\t%.0f MB\t%d\t%.2f s\t%.2f s\t%s", apps, 100*load, resident, lost, median(delays), worst, verdict(worst, 1.5, " s"))
}

var _ = register("stalled", "the time from a request to one browser, while 20 others have stopped reading", func(t harness.T) {
	console := harness.StartConsole(t)
	gateway, session := watchedGateway(t, console), logIn(t, console)
	seedMinutes(t, console, "busy")
	measure := func(beside string) string {
		delays := timeCounts(t, gateway, openCharts(t, console, session, "/apps/watched/live", nil), 4**runTime)
		return fmt.Sprintf("%s\t%.2f s\t%.2f s\t%s", beside, median(delays), quantile(delays, 1), verdict(quantile(delays, 1), 1.5, " s"))
	}
	alone := measure("alone")
	// The first frame is some megabytes, which a window this small never takes in.
	narrow := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err == nil {
			err = conn.(*net.TCPConn).SetReadBuffer(1024)
		}
		return conn, err
	}}}
	for range scaled(20) {
		openCharts(t, console, session, "/apps/busy/live?range=15m", narrow)
	}
	time.Sleep(2 * time.Second)
	printTable("\tmedian\tworst\t", alone, measure(fmt.Sprintf("beside %d stalled", scaled(20))))
})

// seedMinutes gives an app its last quarter of an hour, second by second.
func seedMinutes(t harness.T, console *harness.Console, app string) {
	now := time.Now().Unix()
	seconds := make([]int64, 900)
	for i := range seconds {
		seconds[i] = now - int64(i)
	}
	connectStandIn(t, console, app, "past").report(t, console, 12, 1, seconds)
}

func watchedGateway(t harness.T, console *harness.Console) *harness.Gateway {
	console.Publish("watched", "routes: [{name: all, desc: Everything, match: {paths: [/**]}, upstreams: ['"+harness.StartUpstream(t, nil).URL+"']}]")
	return console.StartGateway("watched")
}

// logIn returns the cookie of an admin's session. A database that was kept has the admin already.
func logIn(t harness.T, console *harness.Console) string {
	const password = "the-same-in-every-run"
	console.Call(http.MethodPost, "/users", map[string]string{"name": "sre", "password": password, "role": "admin"})
	answer := harness.Send(t, http.MethodPost, console.URL+"/login", "name=sre&password="+password, "Content-Type: application/x-www-form-urlencoded")
	cookie, _, found := strings.Cut(answer.Header.Get("Set-Cookie"), ";")
	if !found {
		t.Fatalf("cannot log in: %d %s", answer.Status, answer.Body)
	}
	return cookie
}

func openCharts(t harness.T, console *harness.Console, session, path string, client *http.Client) *websocket.Conn {
	conn, _, err := websocket.Dial(context.Background(), console.URL+path, //nolint:bodyclose // Dial closes it
		&websocket.DialOptions{HTTPHeader: http.Header{"Cookie": {session}}, HTTPClient: client})
	check(t, "open "+path, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	return conn
}

// timeCounts sends requests for a while, and returns the seconds until each was in a frame on the socket.
func timeCounts(t harness.T, gateway *harness.Gateway, charts *websocket.Conn, length time.Duration) (delays []float64) {
	var (
		mu      sync.Mutex
		shownAt []time.Time // of each request in turn
		sentAt  []time.Time
		since   = time.Now().Truncate(time.Second).Add(time.Second)
	)
	defer func() { _ = charts.CloseNow() }()
	go func() {
		passes := map[int64]int64{}
		for {
			var frame record.Charts
			if wsjson.Read(context.Background(), charts, &frame) != nil {
				return
			}
			for _, line := range frame.Lines[:min(len(frame.Lines), 1)] {
				for _, p := range line.Points {
					if !p.Time.Before(since) {
						mu.Lock()
						for ; passes[p.Time.Unix()] < p.Pass; passes[p.Time.Unix()]++ {
							shownAt = append(shownAt, time.Now())
						}
						mu.Unlock()
					}
				}
			}
		}
	}()
	for time.Sleep(time.Until(since) + 20*time.Millisecond); time.Since(since) < length; time.Sleep(rand.N(40 * time.Millisecond)) {
		sentAt = append(sentAt, time.Now())
		gateway.Get("/")
	}
	harness.WaitUntil(t, "every request is on the chart", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(shownAt) >= len(sentAt)
	})
	for i, sent := range sentAt {
		delays = append(delays, shownAt[i].Sub(sent).Seconds())
	}
	return delays
}
