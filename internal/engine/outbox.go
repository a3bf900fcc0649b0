package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/sluice-gateway/sluice/internal/limit"
)

// Errand is one count's Ask on its way to the ledger, which sets Grant or Err.
type Errand struct {
	Rule string
	Key  string // a hash, never a request's own text
	Ask  limit.Ask

	Grant *limit.Grant // read only, as errands may share one
	Err   error

	from  *lease
	round int64 // of reminders, when it was sent
}

// outbox gathers the errands that are due together, as a call to the ledger costs several times what an Ask in it does.
// None waits for a timer or for an earlier call's answer. Nothing is locked under its lock.
type outbox struct {
	mu  sync.Mutex
	due []*Errand
}

// post sends an errand in the background. The answer goes to its lease.
func (l *ledgerState) post(errand *Errand) {
	l.outbox.mu.Lock()
	defer l.outbox.mu.Unlock()
	l.outbox.due = append(l.outbox.due, errand)
	if len(l.outbox.due) == 1 {
		go l.dispatch()
	}
}

func (o *outbox) takeAll() []*Errand {
	o.mu.Lock()
	defer o.mu.Unlock()
	due := o.due
	o.due = nil
	return due
}

func (l *ledgerState) dispatch() {
	runtime.Gosched() // so that the requests that are ready to run add theirs
	for errands := range slices.Chunk(l.outbox.takeAll(), l.ErrandsAtOnce()) {
		go l.carry(errands)
	}
}

func (l *ledgerState) carry(errands []*Errand) {
	ctx, cancel := context.WithTimeout(l.ctx, ledgerTimeout)
	l.Deliver(ctx, errands)
	cancel()
	for _, errand := range errands {
		errand.from.receive(errand)
	}
}

// Lease sends an Ask that belongs to no lease, and waits for the answer.
func (l *ledgerState) Lease(ctx context.Context, rule, key string, ask *limit.Ask) (*limit.Grant, error) {
	errand := &Errand{Rule: rule, Key: key, Ask: *ask}
	l.Deliver(ctx, []*Errand{errand})
	return errand.Grant, errand.Err
}
