package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// saveSpentEvery is how much of what limits have counted a crash can lose.
	saveSpentEvery = 5 * time.Second
	// restBetweenSaves keeps saving to a fiftieth of the time, however many keys there are.
	restBetweenSaves = 50
)

// restoreSpent gives the engine what an earlier run's limits had counted. It comes before any rules.
func (a *Agent) restoreSpent() {
	ours := a.folder.withOthersAt(a.cfg.Address)
	for _, f := range ours[1:] {
		wasDraining, err := f.awaitLastCounts()
		a.isSuccessor = a.isSuccessor || wasDraining
		if err != nil {
			a.log.Warn("the last run has not handed over its counts, so what it still spends is lost", "folder", f.path, "error", err)
		}
	}
	path := newestSpent(ours)
	file, err := os.Open(path)
	if err == nil {
		err = errors.Join(a.cfg.Engine.Restore(file, time.Now(), engine.Now()), file.Close())
	}
	a.hasEarlierCounts = err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.log.Warn("cannot take up what the last run's limits had counted, so they start afresh", "file", path, "error", err)
	}
	// Whoever counted an earlier run's instances, and counts no more, must not have the last word for good.
	if a.cfg.Console == "" {
		a.cfg.Engine.SetPeers(1)
	}
	if !a.cfg.countsInNacos() {
		a.cfg.Engine.SetListedPeers(1, 0, engine.Now())
	}
}

// withOthersAt lists f and then the other folders of the same address, for when a new process starts before the old one has ended.
func (f *folder) withOthersAt(address string) []*folder {
	found := []*folder{f}
	for _, other := range existingFolders(f.stem) {
		if other.path != f.path && address != "" && other.identity().Address == address {
			found = append(found, other)
		}
	}
	return found
}

func newestSpent(folders []*folder) string {
	newest, savedAt := filepath.Join(folders[0].path, spentFile), time.Time{}
	for _, f := range folders {
		path := filepath.Join(f.path, spentFile)
		info, err := os.Stat(path)
		if err == nil && info.ModTime().After(savedAt) {
			newest = path
			savedAt = info.ModTime()
		}
	}
	return newest
}

// keepSpent returns the job that saves the limits' counts: while they change, and when the instance stops.
func (a *Agent) keepSpent() func(context.Context) {
	var busy atomic.Bool
	a.Observe(func(report wire.Report) {
		if !quiet(report) {
			busy.Store(true)
		}
	})
	return func(ctx context.Context) {
		savedPeers := 1
		pause := time.Second
		for sleep(ctx, pause) {
			peers := a.cfg.Engine.Peers()
			pause = time.Second
			wasBusy := busy.Swap(false)
			hasNews := a.usage.unsaved.Swap(false)
			if !wasBusy && !hasNews && peers == savedPeers {
				continue
			}
			began := time.Now()
			// No process is back from a crash in time for a count that ends within the second.
			saved := a.saveSpent(time.Second)
			if saved {
				savedPeers = peers
			} else {
				busy.Store(true)
			}
			pause = max(saveSpentEvery, restBetweenSaves*time.Since(began))
		}
		a.saveSpent(0)
	}
}

func (a *Agent) saveSpent(after time.Duration) (saved bool) {
	a.savingSpent.Lock()
	defer a.savingSpent.Unlock()
	if a.handedOver.Load() { // a later file would pass for newer than the successor's
		return true
	}
	err := a.spentIn.writeWith(spentFile, func(w io.Writer) error { return a.cfg.Engine.Save(w, after, time.Now(), engine.Now()) })
	if err != nil {
		err = fmt.Errorf("a restart would lose what limits have counted: %w", err)
	}
	a.setProblem(problemSpent, err)
	return err == nil
}
