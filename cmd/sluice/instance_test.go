package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// runGateway returns once the gateway listens. stop begins its shutdown.
func runGateway(t *testing.T, c gatewayCommand) (address string, stop func()) {
	t.Helper()
	in, err := c.start()
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- in.run(ctx) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return in.Addr(), stop
}

// statusOf is zero if there is no answer.
func statusOf(ctx context.Context, url string) int {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0
	}
	req.Close = true
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0
	}
	_ = res.Body.Close()
	return res.StatusCode
}

func isOpen(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	return err == nil && conn.Close() == nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A port that has been busy stays open a little longer, and the successor starts while the old gateway still drains.
func TestASuccessorKnowsWhatWasSpentWhileABusyPortStayedOpen(t *testing.T) {
	ctx, slowArrived := t.Context(), make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(slowArrived)
			<-ctx.Done()
		}
	}))
	t.Cleanup(upstream.Close)
	c := gatewayCommand{Listen: "127.0.0.1:0"}
	c.App, c.Data, c.Rules = "shop", t.TempDir(), filepath.Join(t.TempDir(), "rules.yaml")
	file := "routes: [{name: all, desc: d, match: {paths: [/**]}, upstreams: ['" + upstream.URL + "']}]\n" +
		"limits: [{name: daily, desc: d, resource: all, key: [query:u], threshold: 1, window: 24h}]"
	if err := os.WriteFile(c.Rules, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	address, stop := runGateway(t, c)
	go statusOf(ctx, "http://"+address+"/slow?u=bob")
	<-slowArrived
	// The next of the regular saves is then seconds away.
	for spent := filepath.Join(c.Data, "instances", "shop.1", "spent.gob.gz"); !exists(spent); {
		time.Sleep(20 * time.Millisecond)
	}
	for range 300 {
		isOpen(ctx, address)
	}

	stop()
	time.Sleep(500 * time.Millisecond)
	first := statusOf(ctx, "http://"+address+"/?u=ann")
	for isOpen(ctx, address) {
		time.Sleep(20 * time.Millisecond)
	}
	c.Listen = address
	runGateway(t, c)
	second := statusOf(ctx, "http://"+address+"/?u=ann")
	if (first == http.StatusOK) == (second == http.StatusOK) {
		t.Errorf("under a limit of one, the old gateway answered %d and the new one %d", first, second)
	}
}
