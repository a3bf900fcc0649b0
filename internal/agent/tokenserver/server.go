// Package tokenserver answers Java Sentinel's cluster clients from the engine's
// cluster limits, so that they share a total with each other and with Go
// instances. An answer that needs Redis or the console holds up no other, and waits
// for only half of the client's timeout: after that the server decides by itself.
// The protocol has no authentication, so whoever can connect can use up a quota.
package tokenserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice-gateway/sluice/internal/agent/openfiles"
)

// maxWaiting bounds the requests that wait aside. Any more hold up their connection, and no more are held back.
const maxWaiting = 4096

// soonestGrant gives Sentinel's client the time to begin its wait. It does so only
// after it has sent, and drops an answer that comes before.
const soonestGrant = 2 * time.Millisecond

// The default number of connections is what the limit on open files leaves, within these.
const (
	fewestConnections = 16
	mostConnections   = 10_000
)

// Options bound a Server.
type Options struct {
	ClientTimeout  time.Duration // after which a client decides by itself
	MaxConnections int           // 0 for the default
}

// Server serves the flowIds of the apps given to Apply.
type Server struct {
	patience    time.Duration
	connections *semaphore.Weighted
	waiting     *semaphore.Weighted
	running     sync.WaitGroup
	complained  atomic.Int64 // the Unix second of the last warning

	applying sync.Mutex
	flows    atomic.Pointer[flows]

	naming      sync.Mutex
	byNamespace map[string]*atomic.Int64 // connections
}

// New returns a server that knows no flowId yet.
func New(o Options) *Server {
	allowed := min(max(openfiles.ForTraffic(), fewestConnections), mostConnections)
	s := &Server{
		patience:    o.ClientTimeout / 2,
		connections: semaphore.NewWeighted(int64(cmp.Or(o.MaxConnections, allowed))),
		waiting:     semaphore.NewWeighted(maxWaiting),
		byNamespace: map[string]*atomic.Int64{},
	}
	s.flows.Store(&flows{})
	return s
}

// Serve answers on ln until ctx ends. It then closes ln and every connection,
// and returns once no request is being decided.
func (s *Server) Serve(ctx context.Context, ln net.Listener) error {
	defer s.running.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(serving, func() { _ = ln.Close() })
	for {
		socket, err := ln.Accept()
		switch {
		case err == nil && s.connections.TryAcquire(1):
			s.running.Go(s.newConn(serving, socket).read)
		case err == nil:
			s.complain("closed a connection, as there are too many", "client", socket.RemoteAddr())
			_ = socket.Close()
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as a shortage of files, which passes
			s.complain("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// complain logs once a second at most, however many clients give cause.
func (s *Server) complain(message string, args ...any) {
	if now := time.Now().Unix(); s.complained.Swap(now) != now {
		slog.Warn(message, args...)
	}
}

// count adds to the connections that have named a namespace, and returns their counter.
func (s *Server) count(namespace string, change int64) *atomic.Int64 {
	s.naming.Lock()
	defer s.naming.Unlock()
	n := cmp.Or(s.byNamespace[namespace], new(atomic.Int64))
	s.byNamespace[namespace] = n
	if n.Add(change) == 0 {
		delete(s.byNamespace, namespace)
	}
	return n
}
