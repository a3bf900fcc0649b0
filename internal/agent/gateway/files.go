package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sluice-gateway/sluice/internal/agent/openfiles"
)

// Open files are shared out ahead, so that traffic can never take those that the
// rule file, the certificate and the connections to the console and Redis need.
const (
	// maxRefusing bounds the connections past the cap that are being told so. Any more are just closed.
	maxRefusing = 256
	// spareUpstreams are the upstream connections that HTTP/2 streams always leave to other clients.
	spareUpstreams = 128
	// fewestFiles go to traffic even under a limit that leaves none.
	fewestFiles = 64
)

var errNoFiles = errors.New("no more connections to upstreams can be open; raise the limit on open files")

// connectionsAllowed leaves each client a file for its upstream.
func connectionsAllowed() int {
	forTraffic := openfiles.ForTraffic() - maxRefusing - spareUpstreams
	return max(forTraffic, fewestFiles) / 2
}

// upstreamFiles bounds the connections to upstreams, idle ones included.
type upstreamFiles struct {
	open *semaphore.Weighted
	// streams bounds the HTTP/2 requests with an HTTP/1.1 upstream: each takes a file, and one client brings hundreds.
	streams   *semaphore.Weighted
	waiting   atomic.Int32 // while any dial does, no connection is kept idle
	closeIdle func()
}

func newUpstreamFiles(connections int, closeIdle func()) *upstreamFiles {
	return &upstreamFiles{
		open:      semaphore.NewWeighted(int64(connections + spareUpstreams)),
		streams:   semaphore.NewWeighted(int64(connections)),
		closeIdle: closeIdle,
	}
}

func (f *upstreamFiles) take(ctx context.Context) error {
	if f.open.TryAcquire(1) {
		return nil
	}
	waiting := f.waiting.Add(1)
	defer f.waiting.Add(-1)
	if waiting == 1 {
		f.closeIdle()
	}
	return f.open.Acquire(ctx, 1)
}

// dial connects once there is a file for it, which the socket's Close gives back.
func (f *upstreamFiles) dial(ctx context.Context, address, fallback string) (*socket, error) {
	if err := f.take(ctx); err != nil {
		return nil, errNoFiles
	}
	giveBack := sync.OnceFunc(func() { f.open.Release(1) })
	sock, err := dialSocket(ctx, address)
	if err != nil && fallback != "" && ctx.Err() == nil {
		sock, err = dialSocket(ctx, fallback)
	}
	if err != nil {
		giveBack()
		return nil, err
	}
	sock.onClose = giveBack
	return sock, nil
}

// awaitStream waits, as long as for a connection, until an HTTP/2 request may have one.
// The place that it takes is given back by h1Upstream.release.
func (x *exchange) awaitStream() error {
	streams := x.g.files.streams
	if streams.TryAcquire(1) {
		return nil
	}
	present, stop := x.client.context()
	defer stop()
	ctx, cancel := context.WithTimeout(present, x.route.connectTimeout)
	defer cancel()
	err := streams.Acquire(ctx, 1)
	switch {
	case err == nil:
		return nil
	case present.Err() != nil:
		return errClientGone
	}
	return errNoFiles
}
