package agent

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// unsent is one line of the file of counts that the console has not acknowledged. The next
// run carries on under the same boot and numbers, so the console skips any that it did store.
type unsent struct {
	Boot    string        `json:"boot"`
	Reports []wire.Report `json:"reports"`
	Last    uint64        `json:"last,omitempty"` // the last number given out, when the line was written
}

const (
	// A run that is killed may have sent numbers that its file does not know of. It makes
	// one a second, so the next run leaves out more than a century's worth.
	numbersLeftOut = 1 << 32
	// The file is written anew, without what has been delivered or dropped, once it has
	// grown by this much, and to twice its size.
	unsentSlack = 4 << 20
)

// unsentLog keeps the waiting counts on disk. While the console keeps up, it writes nothing.
type unsentLog struct {
	folder      *folder
	boot        string
	backlog     *backlog
	overdue     uint64 // reports up to this one have waited since the last update
	written     uint64 // the last report in the file
	size        int    // of the file; 0 if there is none
	rewriteFrom int    // the size at which it is due
}

// keepUnsent bounds what kill -9 can lose to the counts of about three seconds.
func (a *Agent) keepUnsent(ctx context.Context) {
	if a.unsent == nil {
		return
	}
	for sleep(ctx, time.Second) {
		a.setProblem(problemUnsent, a.unsent.update())
	}
}

// update writes the waiting reports once one is overdue.
func (l *unsentLog) update() error {
	oldest, last := l.backlog.span()
	keepsUp := oldest > l.overdue
	l.overdue = last
	switch {
	case keepsUp:
		return l.remove()
	case l.size == 0 || l.size > l.rewriteFrom:
		return l.rewrite(l.backlog.waiting(0))
	}
	return l.append(l.backlog.waiting(l.written))
}

func (l *unsentLog) path() string { return filepath.Join(l.folder.path, unsentFile) }

func (l *unsentLog) remove() error {
	if l.size == 0 {
		return nil
	}
	l.size = 0
	return os.Remove(l.path())
}

func (l *unsentLog) rewrite(reports []wire.Report, last uint64) error {
	if len(reports) == 0 { // the console has just taken them
		return l.remove()
	}
	text := unsentLines(l.boot, reports, last)
	if err := l.folder.write(unsentFile, text); err != nil {
		return err
	}
	l.written = reports[len(reports)-1].N
	l.size = len(text)
	l.rewriteFrom = 2*len(text) + unsentSlack
	return nil
}

func (l *unsentLog) append(reports []wire.Report, last uint64) error {
	if len(reports) == 0 {
		return nil
	}
	file, err := os.OpenFile(l.path(), os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		var n int
		n, err = file.Write(unsentLines(l.boot, reports, last))
		err = errors.Join(err, file.Sync(), file.Close())
		l.written = reports[len(reports)-1].N
		l.size += n
	}
	if err != nil {
		l.rewriteFrom = 0 // nothing may follow half a line
	}
	return err
}

// unsentLines has a line for each report, so that one cut short by a crash costs no other.
func unsentLines(boot string, reports []wire.Report, last uint64) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for i := range reports {
		_ = encoder.Encode(unsent{Boot: boot, Reports: reports[i : i+1], Last: last}) // a report always encodes
	}
	return text.Bytes()
}

// shelveCounts is for after the uplink and the counting have stopped.
func (a *Agent) shelveCounts() {
	reports, last := a.backlog.waiting(0)
	if len(reports) == 0 {
		if a.unsent != nil {
			_ = a.unsent.remove() // the console would skip what is left in it
		}
		return
	}
	if err := a.write(unsentFile, unsentLines(a.hello.Boot, reports, last)); err != nil {
		a.log.Warn("the console did not take the last counts, and they may be lost", "error", err)
		return
	}
	a.log.Info("the console did not take the last counts; the next run will send them")
}

// resumeCounts takes up what an earlier run left, before anything else uses the backlog.
func (a *Agent) resumeCounts() {
	if a.cfg.Console == "" {
		return
	}
	a.unsent = &unsentLog{folder: a.folder, boot: a.hello.Boot, backlog: &a.backlog}
	err := a.unsent.resume()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.log.Warn("cannot take up the last run's counts", "error", err)
	}
	a.hello.Boot = a.unsent.boot
}

func (l *unsentLog) resume() error {
	file, err := os.Open(l.path())
	if err != nil {
		return err
	}
	defer file.Close()
	var (
		left backlog
		boot string
		last uint64
	)
	decoder := json.NewDecoder(bufio.NewReader(file))
	for {
		var line unsent
		if err := decoder.Decode(&line); err != nil {
			break // the end, or the line that was being written
		}
		for _, report := range line.Reports {
			left.add(report)
		}
		boot = line.Boot
		last = max(last, line.Last, left.last)
	}
	if len(left.reports) == 0 {
		return os.Remove(l.path())
	}
	// Until the file says that this run has numbers of its own, a third could use them again.
	own := l.boot
	l.boot = boot
	last += numbersLeftOut
	if err := l.rewrite(left.reports, last); err != nil {
		notRemoved := errors.Join(os.Remove(l.path()), syncDir(l.folder.path))
		if notRemoved != nil {
			l.boot = own
			return err
		}
	}
	l.backlog.reports = left.reports
	l.backlog.rows = left.rows
	l.backlog.last = last
	l.overdue = last
	return nil
}
