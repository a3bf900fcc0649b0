package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxVacant bounds the goroutines, each with a grown stack, that wait for another connection.
	maxVacant = 128
	// acceptPause keeps an error that lasts from spinning the loop and flooding the log.
	acceptPause = 100 * time.Millisecond
)

// Listen opens a TCP listener without the keep-alive probes and multipath that
// net.Listen sets up on each connection: the gateway has timeouts of its own.
func Listen(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// server is one call of Serve.
type server struct {
	*Gateway
	h2Server  *http.Server
	h2Conns   *handover
	grpcConns *handover // nil without a Front
	draining  atomic.Bool
	vacant    chan *clientConn // to goroutines whose connection has closed
	waiting   atomic.Int32     // how many of those there are

	running  sync.WaitGroup // admit adds each connection, and forget takes it off
	streams  sync.RWMutex   // read-held by each HTTP/2 request, which may outlive its connection; see endStreams
	connsMu  sync.Mutex     // guards conns and refusing
	conns    map[*clientConn]struct{}
	refusing int // how many of them are surplus
}

// Serve answers on ln, a TCP listener, until ctx ends. It then closes ln and
// lets requests finish, for DrainTimeout at most. A Gateway serves once.
func (g *Gateway) Serve(ctx context.Context, ln net.Listener) error {
	s := &server{Gateway: g, conns: map[*clientConn]struct{}{}, vacant: make(chan *clientConn), h2Conns: newHandover(ln.Addr())}
	s.h2Server = s.newH2Server()
	s.running.Go(func() { _ = s.h2Server.Serve(s.h2Conns) }) // ends only by drain
	if front := g.opts.Front; front != nil {
		s.grpcConns = newHandover(ln.Addr())
		s.running.Go(func() { front.ServeGRPC(g.serving, s.grpcConns) })
	}
	g.deferral.begin(ln)
	stopWatching := context.AfterFunc(ctx, func() {
		time.Sleep(g.Retire())
		_ = ln.Close()
	})
	defer stopWatching()
	err := s.accept(ln)
	close(s.vacant)
	s.drain()
	g.close()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (s *server) accept(ln net.Listener) error {
	for {
		accepted, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return err
		}
		if err != nil { // such as a shortage of files, which passes
			s.opts.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		s.deferral.noteAccept(clock())
		sock, err := newSocket(accepted)
		if err != nil {
			return errors.Join(err, ln.Close())
		}
		s.admit(&clientConn{server: s, sock: sock, transport: sock})
	}
}

func (s *server) admit(c *clientConn) {
	s.connsMu.Lock()
	defer s.connsMu.Unlock()
	c.surplus = len(s.conns)-s.refusing >= s.opts.MaxConnections
	if c.surplus {
		if s.refusing == maxRefusing {
			_ = c.sock.Close()
			return
		}
		s.refusing++
	}
	s.conns[c] = struct{}{}
	s.running.Add(1)
	select {
	case s.vacant <- c:
	default:
		go s.work(c)
	}
}

// work serves c, and then others: its stack has grown to fit, as a new goroutine's has not.
func (s *server) work(c *clientConn) {
	for c != nil {
		c.serve()
		c = s.nextConn()
	}
}

// nextConn waits for a connection to serve. It returns nil if enough goroutines wait already, or no more will come.
func (s *server) nextConn() *clientConn {
	waiting := s.waiting.Add(1)
	defer s.waiting.Add(-1)
	if waiting > maxVacant {
		return nil
	}
	return <-s.vacant
}

func (s *server) forget(c *clientConn) {
	s.connsMu.Lock()
	delete(s.conns, c)
	if c.surplus {
		s.refusing--
	}
	s.connsMu.Unlock()
	s.running.Done()
}

func (s *server) eachConn(do func(*clientConn)) {
	s.connsMu.Lock()
	defer s.connsMu.Unlock()
	for c := range s.conns {
		do(c)
	}
}

// endStreams waits for the HTTP/2 requests under way. It keeps the lock for good, so that serveH2Request turns away any later one.
func (s *server) endStreams() { s.streams.Lock() }

func (s *server) drain() {
	s.Retire()
	s.draining.Store(true)
	s.stopServing()
	ctx, cancel := context.WithTimeout(context.Background(), s.opts.DrainTimeout)
	defer cancel()
	context.AfterFunc(ctx, s.losePatience)
	s.eachConn(func(c *clientConn) { c.sock.nudge() })
	_ = s.h2Server.Shutdown(ctx) // its only error is the timeout
	drained, markDrained := context.WithCancel(context.Background())
	go func() {
		s.running.Wait()
		s.endStreams()
		markDrained()
	}()
	select {
	case <-drained.Done():
	case <-ctx.Done():
		s.opts.Log.Warn("closing the connections that outlasted the drain timeout")
		s.eachConn(func(c *clientConn) { go c.sock.Close() }) // a close waits for a request served inside a read
		sleep(drained, lingerTime)                            // for those requests to be counted and logged
	}
}
