package gateway

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
)

func TestStreamsCannotUseUpTheOpenFiles(t *testing.T) {
	t.Parallel()
	const allowed, streams = 8, 200
	service := newSlowService(t)
	upstream := "http://" + backend(t, service.serve)
	g := start(t, Options{connectionsAllowed: allowed}, routeTo(upstream, "connectTimeout: 1m")+opensAtOneError)
	client := newClient(t, &http.Transport{Protocols: protocols(false, true)})
	do(client, g.request("GET", "/", nil)).expect(t, 200, "")
	var callers sync.WaitGroup
	call := func(n int) {
		for range n {
			callers.Go(func() { do(client, g.request("GET", "/slow", nil)).expect(t, 200, "") })
		}
	}
	call(allowed)
	eventually(t, "the streams have all their files", func() bool { return len(service.arrived) == allowed })
	g.apply(routeTo(upstream, "connectTimeout: 1s") + opensAtOneError)
	do(client, g.request("GET", "/", nil)).expect(t, 503, "too many connections")

	g.apply(routeTo(upstream, "connectTimeout: 1m") + opensAtOneError)
	call(streams - allowed)
	g.get("/").expect(t, 200, "") // others have room, and the breaker has blamed nobody
	equal(t, "calls at the upstream", len(service.arrived), allowed)
	close(service.statuses)
	callers.Wait()
}

func TestIdleConnectionsGiveUpTheirFiles(t *testing.T) {
	t.Parallel()
	var conns atomic.Int32
	server := func() string {
		return rawBackend(t, func(w *wire) {
			conns.Add(1)
			defer conns.Add(-1)
			for w.head() != "" {
				w.send(emptyOK)
			}
		})
	}
	g := start(t, Options{connectionsAllowed: 8}, routeTo(server()+","+server()))
	equal(t, "all files but one are taken", g.files.open.TryAcquire(8+spareUpstreams-1), true)
	for range 4 {
		g.get("/").expect(t, 200, "")
		eventually(t, "one connection is open", func() bool { return conns.Load() == 1 })
	}
}
