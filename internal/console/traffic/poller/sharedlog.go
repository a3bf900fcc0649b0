package poller

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Unless told otherwise, the Java processes of one app on one host write to one metric log, and each answers
// with all of it. No command names the log, so it is known by its first lines, and only one process is asked for it.

const (
	// headLines are too many for two logs to have alike, latencies included.
	headLines = 20
	// maxHousemates is more than a host runs of one app. Beyond it they are containers with one host name, and logs of their own.
	maxHousemates = 64

	sharesLog = "it shares its metric log with another instance, so it has no counts of its own, and Sentinel may leave some out: " +
		"start them with -Dcsp.sentinel.log.use.pid=true"
)

// A logHead is the start of a machine's metric log, as last read.
type logHead struct {
	mu     sync.Mutex
	lines  []string
	readAt time.Time
}

// headOf gives what it last read if the machine does not answer, as the log outlives it.
func (p *Poller) headOf(ctx context.Context, mate store.Housemate) ([]string, error) {
	stored, _ := p.heads.LoadOrStore(mate.Address, new(logHead))
	head := stored.(*logHead)
	head.mu.Lock()
	defer head.mu.Unlock()
	isFresh := len(head.lines) == headLines && time.Since(head.readAt) < listEvery
	if isFresh || !mate.Live {
		return head.lines, nil
	}
	reply, err := port(mate.Address).call(ctx, "metric", url.Values{"startTime": {"0"}, "maxLines": {strconv.Itoa(headLines)}})
	if err == nil {
		head.lines, head.readAt = firstLines(string(reply)), time.Now()
	}
	return head.lines, err
}

func firstLines(reply string) (lines []string) {
	for line := range strings.Lines(reply) {
		_, name, _, ok := parseLine(line)
		if ok && !isGauge(name) && len(lines) < headLines {
			lines = append(lines, strings.Clone(line))
		}
	}
	return lines
}

// sameLog allows for a log that has grown between two readings.
func sameLog(a, b []string) bool {
	n := min(len(a), len(b))
	return n > 0 && slices.Equal(a[:n], b[:n])
}

// sharers are the machines that have m's log, m among them. There are none while the log is empty.
func (p *Poller) sharers(ctx context.Context, m store.Machine) (sharers []store.Housemate, err error) {
	own, err := p.headOf(ctx, store.Housemate{Address: m.Address, Live: true})
	if err != nil {
		return nil, err
	}
	for _, mate := range m.Housemates {
		head, _ := p.headOf(ctx, mate) // its own poll says why it does not answer
		if sameLog(own, head) {
			sharers = append(sharers, mate)
		}
	}
	return sharers, nil
}

// ownReports are the counts that m is to store. A shared log is read by the first live machine that has it.
func (p *Poller) ownReports(ctx context.Context, m store.Machine) (reports []wire.Report, shared bool, err error) {
	clock := time.Now().Add(m.ClockAhead)
	if len(m.Housemates) == 0 || len(m.Housemates) > maxHousemates {
		reports, err = port(m.Address).reports(ctx, m.Counted, clock)
		return reports, false, err
	}
	sharers, err := p.sharers(ctx, m)
	if err != nil {
		return nil, false, err
	}
	var stored int64
	var live []string
	for _, mate := range sharers {
		stored = max(stored, mate.Acked)
		if mate.Live {
			live = append(live, mate.Address)
		}
	}
	shared = len(live) > 1
	if len(live) > 0 && live[0] == m.Address {
		reports, err = port(m.Address).reports(ctx, max(m.Counted, stored), clock)
	}
	if len(reports) == 0 && stored > 0 { // so that m starts from there when it is left alone
		reports = []wire.Report{{N: uint64(stored), Second: stored}}
	}
	return reports, shared, err
}

// noteSharing says so in a status that has no other error, and takes that back.
func noteSharing(status *wire.Status, shared bool) {
	switch {
	case shared && status.Error == "":
		status.Error = sharesLog
	case !shared && status.Error == sharesLog:
		status.Error = ""
	}
}
