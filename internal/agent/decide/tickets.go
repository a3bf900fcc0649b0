package decide

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
)

// issuerLength gives 40 bits, which tell the instances behind one address apart.
const issuerLength = 8

// tickets are the calls that passed /check, and wait for their /done.
type tickets struct {
	timeout time.Duration
	atMost  int
	issuer  string // begins each ticket of this run

	mu  sync.Mutex // guards out; whoever takes a call from it ends that call
	out map[string]ticket
}

type ticket struct {
	*checked
	expiry *time.Timer
}

// issue takes the call over and names it, or returns "" if too many are out.
func (t *tickets) issue(c *checked) string {
	id := t.issuer + rand.Text()
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.out) >= t.atMost {
		return ""
	}
	if t.out == nil {
		t.out = map[string]ticket{}
	}
	t.out[id] = ticket{c, time.AfterFunc(t.timeout, func() { t.abandon(id) })}
	return id
}

// redeem hands the call back, once. It returns nil for a ticket that is not out.
func (t *tickets) redeem(id string) *checked {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, isOut := t.out[id]
	if !isOut {
		return nil
	}
	delete(t.out, id)
	found.expiry.Stop()
	return found.checked
}

func (t *tickets) abandon(id string) {
	if c := t.redeem(id); c != nil {
		c.abandon()
	}
}

func (t *tickets) abandonAll() {
	t.mu.Lock()
	out := t.out
	t.out = nil
	t.mu.Unlock()
	for _, left := range out {
		left.expiry.Stop()
		left.abandon()
	}
}

// abandon frees what the call holds. It says nothing of the resource: it may be the caller that died.
func (c *checked) abandon() {
	c.call.Finish(engine.Ignored, engine.Now())
	c.recycle()
}
