package agent

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// A server still decides the last requests of its connections after its port has closed, when a successor may have
// started. The two must not spend from copies of one count. So the server holds a lock for as long as it may spend,
// and the successor asks for the counts by a file, and waits for that lock. Its own callers wait in its port's queue.

const (
	successorPoll = 10 * time.Millisecond
	// lastRequests outlasts the time that a draining gateway gives an idle connection to bring one.
	lastRequests = 300 * time.Millisecond
	// predecessorPatience bounds the wait for a process that is stuck.
	predecessorPatience = 5 * time.Second
)

// DrainForSuccessor is Drain for a server that closes its port next. A successor at its address also gets what it spends afterwards.
func (a *Agent) DrainForSuccessor() {
	a.Drain()
	if a.closing.Load() || a.spentIn == nil {
		return
	}
	_ = os.Remove(filepath.Join(a.spentIn.path, successorFile)) // an earlier run's, if any
	if _, err := a.spentIn.spending.TryLock(); err != nil {
		a.log.Warn("cannot make a successor wait for the last counts", "error", err)
	}
}

// yieldToSuccessor is the job that stops spending, and saves the counts, once a successor asks for them.
func (a *Agent) yieldToSuccessor(ctx context.Context) {
	<-a.serving.Done()
	if a.spentIn == nil {
		return
	}
	for sleep(ctx, successorPoll) {
		if a.spentIn.hasSuccessor() && sleep(ctx, lastRequests) {
			a.cfg.Engine.Seal()
			if a.Connected() { // or the successor would send the next report, and what answers add to it would be skipped
				a.closeUsage()
			}
			a.handedOver.Store(a.saveSpent(0))
			a.releaseSuccessor()
			return
		}
	}
}

func (f *folder) hasSuccessor() bool {
	if !f.spending.Locked() {
		return false
	}
	_, err := os.Stat(filepath.Join(f.path, successorFile))
	return err == nil
}

// releaseSuccessor comes after the last counts are saved.
func (a *Agent) releaseSuccessor() {
	if a.spentIn != nil {
		_ = a.spentIn.spending.Unlock() // the end of the process does as well
	}
}

// awaitLastCounts returns once no draining server will add to the folder's counts, and says whether there was one.
func (f *folder) awaitLastCounts() (wasDraining bool, err error) {
	defer f.spending.Close()
	if free, err := f.spending.TryLock(); free || err != nil {
		return false, err
	}
	askErr := os.WriteFile(filepath.Join(f.path, successorFile), nil, 0o600)
	ctx, cancel := context.WithTimeout(context.Background(), predecessorPatience)
	defer cancel()
	if _, err := f.spending.TryLockContext(ctx, successorPoll); err != nil {
		return true, errors.Join(askErr, err)
	}
	return true, nil
}
