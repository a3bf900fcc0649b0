package gateway

import (
	"net"
	"runtime"
	"sync"
)

// batchedConn carries HTTP/2 for net/http, which flushes after nearly every
// frame. Here the frames of all streams that are ready share a write.
// Its owner runs writeAll, and closes the connection below when that returns.
type batchedConn struct {
	net.Conn

	mu      sync.Mutex // guards the fields below
	changed sync.Cond
	pending *[largeBuffer]byte
	filled  int
	closed  bool
}

func newBatchedConn(conn net.Conn) *batchedConn {
	c := &batchedConn{Conn: conn}
	c.changed.L = &c.mu
	return c
}

func (c *batchedConn) Write(p []byte) (written int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for written < len(p) {
		switch {
		case c.closed:
			return written, net.ErrClosed
		case c.pending == nil:
			c.pending = largeBuffers.Get().(*[largeBuffer]byte)
			c.changed.Broadcast()
		case c.filled == largeBuffer:
			c.changed.Wait()
		default:
			n := copy(c.pending[c.filled:], p[written:])
			c.filled += n
			written += n
		}
	}
	return written, nil
}

// Close lets what is pending go out first.
func (c *batchedConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.changed.Broadcast()
	return nil
}

func (c *batchedConn) writeAll() {
	defer c.Close()
	for {
		c.awaitPending()
		runtime.Gosched() // lets the other streams add theirs
		batch, n := c.takePending()
		if batch == nil {
			return
		}
		_, err := c.Conn.Write(batch[:n])
		largeBuffers.Put(batch)
		if err != nil {
			return
		}
	}
}

func (c *batchedConn) awaitPending() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pending == nil && !c.closed {
		c.changed.Wait()
	}
}

// takePending hands over the buffer, which is to go back to largeBuffers. It is nil once all is written and closed.
func (c *batchedConn) takePending() (batch *[largeBuffer]byte, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch, n = c.pending, c.filled
	c.pending, c.filled = nil, 0
	c.changed.Broadcast()
	return batch, n
}
