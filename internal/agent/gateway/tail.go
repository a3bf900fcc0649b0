package gateway

import (
	"context"
	"sync"
)

// tail is the rest of an answer whose trailers may say what it costs. It is read even
// if its client leaves, or hanging up just before the end would make the answer nearly free.
type tail struct {
	mu     sync.Mutex // an HTTP/2 upstream learns of the leaving on another goroutine
	wanted bool
	while  context.Context // nil until the client has left
	cancel context.CancelFunc
}

func (t *tail) want() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wanted = true
}

// end comes after the upstream's side is interrupted, so it needs no lock.
func (t *tail) end() {
	if t.cancel != nil {
		t.cancel()
	}
	t.wanted, t.while, t.cancel = false, nil, nil
}

// runOnForCost notes that the client has left after the answer's header, and reports whether to read on.
// A stream need never end, so that lasts for the route's timeout at most.
func (x *exchange) runOnForCost() (runsOn bool) {
	t := &x.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.while != nil {
		return t.while.Err() == nil
	}
	if !t.wanted || (!x.runningOn && !x.g.hasRoomToRunOn()) {
		return false
	}
	if !x.runningOn {
		x.runningOn = true
		x.g.runningOn.Add(1)
	}
	t.while, t.cancel = context.WithTimeout(x.g.serving, x.route.timeout)
	x.upstream.outliveClient(t.while)
	return t.while.Err() == nil
}

// readTail discards what the client will not take, if the call is to run on. x.judged charges it at its end.
func (x *exchange) readTail() {
	var err error
	for err == nil && x.call.AwaitsCost() && x.runOnForCost() {
		_, err = x.judged.Read(x.buf[:cap(x.buf)])
	}
}
