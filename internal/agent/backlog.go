package agent

import (
	"errors"
	"sync"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// A row is the counts of the total, one resource or one rule in one second,
// and takes about 300 bytes. Past either bound the oldest seconds are dropped.
const (
	maxBacklogReports = 3600
	maxBacklogRows    = 100_000
	maxMessageRows    = 2000 // keeps a message far below wire.MaxMessage
	// Hot keys and refusals give way first: only the newest seconds name them.
	maxBacklogDetails = 20_000
)

var errBacklogFull = errors.New("the console has been away so long that the oldest counts are being dropped")

// backlog holds the reports that the console has not acknowledged.
type backlog struct {
	mu      sync.Mutex    // guards the fields below
	reports []wire.Report // by rising N
	rows    int
	last    uint64
}

func rowsOf(r wire.Report) int { return 1 + len(r.Resources) + len(r.Rules) + len(r.Keys) }

// add keeps r, and numbers it unless an earlier run has. It returns how many older reports that displaced.
func (b *backlog) add(r wire.Report) (dropped int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.N == 0 {
		r.N = b.last + 1
	}
	b.last = r.N
	b.reports = append(b.reports, r)
	b.rows += rowsOf(r)
	for b.overfull() {
		b.dropOldest()
		dropped++
	}
	b.dropOldDetails()
	return dropped
}

// overfull lets the newest report stay, however many rows it has.
func (b *backlog) overfull() bool {
	return len(b.reports) > maxBacklogReports || (b.rows > maxBacklogRows && len(b.reports) > 1)
}

func (b *backlog) dropOldDetails() {
	details := 0
	for i := len(b.reports) - 1; i >= 0; i-- {
		r := &b.reports[i]
		details += r.Details()
		if details > maxBacklogDetails && r.Details() > 0 {
			*r = r.WithoutDetails()
		}
	}
}

func (b *backlog) ack(n uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.reports) > 0 && b.reports[0].N <= n {
		b.dropOldest()
	}
}

func (b *backlog) dropOldest() {
	b.rows -= rowsOf(b.reports[0])
	b.reports[0] = wire.Report{}
	b.reports = b.reports[1:]
}

// after returns one message's worth of the reports that follow number n, and
// whether there are more.
func (b *backlog) after(n uint64) (batch []wire.Report, more bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	rows := 0
	for _, r := range b.reports {
		if r.N <= n {
			continue
		}
		rows += rowsOf(r) + r.Details()
		if rows > maxMessageRows && len(batch) > 0 {
			return batch, true
		}
		batch = append(batch, r)
	}
	return batch, false
}

func (b *backlog) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.reports)
}

// waiting returns the reports after number n, and the last number given out.
func (b *backlog) waiting(n uint64) (reports []wire.Report, last uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.reports {
		if r.N > n {
			reports = append(reports, r)
		}
	}
	return reports, b.last
}

// span gives the numbers of the oldest report that waits, or else the next, and of the last that was given out.
func (b *backlog) span() (oldest, last uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.reports) == 0 {
		return b.last + 1, b.last
	}
	return b.reports[0].N, b.last
}
