package harness

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const probeEvery = 100 * time.Millisecond

// Balancer spreads TCP connections over its ready backends, as a Kubernetes Service does.
// It never tries a second backend, and goes on using one for a while after it has turned unready.
type Balancer struct {
	URL string

	ctx context.Context
	lag time.Duration

	mu       sync.Mutex // guards the rest
	backends []string
	turn     int
}

// StartBalancer returns a Balancer with no backends, which takes lag to act on a failed probe.
func StartBalancer(t T, lag time.Duration) *Balancer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, "listen", err)
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(func() {
		stop()
		_ = listener.Close()
	})
	b := &Balancer{URL: "http://" + listener.Addr().String(), ctx: ctx, lag: lag}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.relay(client)
		}
	}()
	return b
}

// Add takes addr into use once readyURL has passed three probes, and out of use after it has failed one.
func (b *Balancer) Add(t T, addr, readyURL string) {
	t.Helper()
	for range 3 {
		WaitUntil(t, addr+" is ready", func() bool { return Answers(readyURL, http.StatusOK) })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends = append(b.backends, addr)
	go func() {
		for b.ctx.Err() == nil && Answers(readyURL, http.StatusOK) {
			time.Sleep(probeEvery)
		}
		time.Sleep(b.lag)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.backends = slices.DeleteFunc(b.backends, func(other string) bool { return other == addr })
	}()
}

func (b *Balancer) next() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.backends) == 0 {
		return ""
	}
	b.turn++
	return b.backends[b.turn%len(b.backends)]
}

func (b *Balancer) relay(client net.Conn) {
	defer client.Close()
	backend, err := net.Dial("tcp", b.next())
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(backend, client) // however it ends, closing is next
		_ = backend.Close()
	}()
	_, _ = io.Copy(client, backend)
}
