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

const maxVacant = 128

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
	h2Server *http.Server
	h2Conns  *handover
	draining atomic.Bool
	vacant   chan *conn // to goroutines whose connection has closed
	waiting  atomic.Int32

	running  sync.WaitGroup
	streams  sync.RWMutex // read-held by each HTTP/2 request, which may outlive its connection
	connsMu  sync.Mutex
	conns    map[*conn]struct{}
	refusing int // how many of them are surplus
}

// Serve answers on ln, a TCP listener, until ctx ends. It then closes ln and
// lets requests finish, for DrainTimeout at most. A Gateway serves once.
func (g *Gateway) Serve(ctx context.Context, ln net.Listener) error {
	s := &server{Gateway: g, conns: map[*conn]struct{}{}, vacant: make(chan *conn), h2Conns: newHandover(ln.Addr())}
	s.h2Server = s.newH2Server()
	s.running.Go(func() { _ = s.h2Server.Serve(s.h2Conns) }) // ends only by drain
	defer context.AfterFunc(ctx, func() { _ = ln.Close() })()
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
		} else if err != nil { // such as a shortage of files, which passes
			s.opts.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		sock, err := newSocket(accepted)
		if err != nil {
			return errors.Join(err, ln.Close())
		}
		s.admit(&conn{server: s, sock: sock, stream: sock})
	}
}

func (s *server) admit(c *conn) {
	s.connsMu.Lock()
	defer s.connsMu.Unlock()
	if c.surplus = len(s.conns)-s.refusing >= s.opts.MaxConnections; c.surplus {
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
func (s *server) work(c *conn) {
	for c.serve(); s.waiting.Add(1) <= maxVacant; c.serve() {
		if c = <-s.vacant; c == nil {
			return
		}
		s.waiting.Add(-1)
	}
	s.waiting.Add(-1)
}

func (s *server) forget(c *conn) {
	s.connsMu.Lock()
	if delete(s.conns, c); c.surplus {
		s.refusing--
	}
	s.connsMu.Unlock()
	s.running.Done()
}

func (s *server) eachConn(do func(*conn)) {
	s.connsMu.Lock()
	defer s.connsMu.Unlock()
	for c := range s.conns {
		do(c)
	}
}

func (s *server) drain() {
	s.draining.Store(true)
	s.stopServing()
	ctx, cancel := context.WithTimeout(context.Background(), s.opts.DrainTimeout)
	defer cancel()
	context.AfterFunc(ctx, s.losePatience)
	s.eachConn(func(c *conn) { c.sock.nudge() })
	_ = s.h2Server.Shutdown(ctx) // its only error is the timeout
	drained, markDrained := context.WithCancel(context.Background())
	go func() {
		s.running.Wait()
		s.streams.Lock()
		markDrained()
	}()
	select {
	case <-drained.Done():
	case <-ctx.Done():
		s.opts.Log.Warn("closing the connections that outlasted the drain timeout")
		s.eachConn(func(c *conn) { go c.sock.Close() }) // a close waits for a request served inside a read
		sleep(drained, lingerTime)                      // for those requests to be counted and logged
	}
}
