package agent

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// saveRetry is the pause after a failed save: a full disk may have room again, with no new release to ask.
const saveRetry = time.Second

// restore takes up the key and the release that an earlier run saved. It looks in
// the app's other folders too: when a new process starts before the old one has
// stopped, the folder that is free is the one that has lain unused.
func (a *Agent) restore() {
	others := slices.DeleteFunc(existingFolders(a.folder.stem), func(f *folder) bool { return f.path == a.folder.path })
	a.savedKey = a.folder.key()
	a.update(func(s *state) {
		for _, f := range append([]*folder{a.folder}, others...) {
			if s.key == nil {
				s.key = f.key()
			}
		}
	})
	sealed, err := a.folder.read(snapshotFile)
	switch {
	case err == nil:
		a.apply(fromSnapshot, sealed)
		a.update(func(s *state) { s.saved = s.live })
	case !errors.Is(err, fs.ErrNotExist):
		a.setProblem(fromSnapshot, fmt.Errorf("cannot read the snapshot: %w", err))
	}
	for _, f := range others {
		// What is wrong with another's snapshot is for its owner to report.
		sealed, _ := f.read(snapshotFile)
		next, _ := a.enforce(fromSnapshot, sealed)
		if next != nil {
			a.setLive(next)
		}
	}
	a.restoreHandovers(append(others, a.folder))
}

// keepSaved writes releases apart from apply, so that a slow disk never holds
// up the next one.
func (a *Agent) keepSaved(ctx context.Context) {
	var retry <-chan time.Time
	for running := true; running; {
		select {
		case <-a.unsaved:
		case <-retry:
		case <-ctx.Done():
			running = false
		}
		err := a.save()
		a.setProblem(problemDisk, err)
		retry = nil
		if err != nil {
			retry = time.After(saveRetry)
		}
	}
}

func (a *Agent) save() error {
	now := a.state()
	if err := a.saveHandovers(now); err != nil {
		return err
	}
	if now.live == nil || now.onFallback() {
		return a.saveKey(now.key)
	}
	if now.live == now.saved {
		return nil
	}
	// The key on disk is the one that opens the snapshot, even if a newer is known.
	err := a.saveKey(now.live.key)
	if err == nil {
		err = a.write(snapshotFile, now.live.sealed)
	}
	if err != nil {
		return fmt.Errorf("release %d is in force, but a restart would lose it: %w", now.live.version, err)
	}
	a.update(func(s *state) { s.saved = now.live })
	return nil
}

func (a *Agent) saveKey(key ed25519.PublicKey) error {
	if key.Equal(a.savedKey) {
		return nil
	}
	if err := a.write(keyFile, []byte(wire.FormatKey(key)+"\n")); err != nil {
		return fmt.Errorf("save the signing key: %w", err)
	}
	a.savedKey = key
	return nil
}

// write claims a folder first if there was none to be had at the start.
func (a *Agent) write(name string, content []byte) error {
	if a.folder == nil {
		if err := a.claim(); err != nil {
			return err
		}
	}
	return a.folder.write(name, content)
}
