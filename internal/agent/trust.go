package agent

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	problemKey = "signing key"
	// handoversFile keeps an old key refused after a restart, though --trust names it and the snapshot is lost.
	handoversFile = "key-handovers.json"
)

var errRetiredKey = errors.New("the console signs with a key that has been replaced, as after a restore of an older backup: " +
	"replace its key, and restart this instance with --trust and the new one")

// follow moves to the key that the handovers lead to, and reports whether that is another. It needs a.applying.
func (a *Agent) follow(handovers wire.Handovers) bool {
	old := a.state().key
	key := handovers.Follow(old)
	if key.Equal(old) {
		return false
	}
	a.log.Info("the signing key has been replaced, and the old one is refused", "old", wire.FormatKey(old), "new", wire.FormatKey(key))
	a.setKey(key, handovers)
	return true
}

func (a *Agent) setKey(key ed25519.PublicKey, handovers wire.Handovers) {
	a.update(func(s *state) { s.key, s.handovers = key, handovers })
	wake(a.unsaved)
}

// open returns the release in sealed, and the key that signed it: the trusted one, or one that it has handed over to.
func (a *Agent) open(sealed []byte) (wire.Release, ed25519.PublicKey, error) {
	key := a.state().key
	r, err := wire.Open(sealed, a.cfg.App, key)
	if errors.Is(err, wire.ErrUntrusted) && a.follow(wire.HandoversIn(sealed)) {
		key = a.state().key
		r, err = wire.Open(sealed, a.cfg.App, key)
	}
	return r, key, err
}

// learnKey takes the console's word for the first key only. Whoever can pass for the console cannot bring another.
func (a *Agent) learnKey(offered ed25519.PublicKey, handovers wire.Handovers) {
	a.applying.Lock()
	defer a.applying.Unlock()
	moved := a.follow(handovers)
	if a.state().key == nil {
		a.setKey(offered, handovers)
		moved = true
	}
	if moved && a.lastFromNacos != nil {
		a.applyLocked(fromNacos, a.lastFromNacos)
	}
	if a.cfg.RuleFile == "" {
		a.setProblem(problemKey, a.state().checkOffered(offered))
	}
}

func (s state) checkOffered(key ed25519.PublicKey) error {
	switch {
	case key.Equal(s.key):
		return nil
	case s.handovers.Retire(wire.FormatKey(key)):
		return errRetiredKey
	}
	return fmt.Errorf("the console has a signing key that the trusted one did not hand over to: "+
		"if `sluice signing-key` prints %s, restart this instance with that as --trust", wire.FormatKey(key))
}

// signing says which key the instance goes by. It has moved only once a restart would not take it back.
func (a *Agent) signing(now state) wire.Signing {
	key := now.key
	if now.saved != nil && now.saved.key != nil {
		key = now.saved.key
	}
	trust, _ := wire.ParseKey(a.cfg.Trust) // nil if there is none
	return wire.Signing{TakesHandovers: true, Key: wire.FormatKey(key), Trust: wire.FormatKey(trust)}
}

// handovers is nil if the folder has none, or damaged ones.
func (f *folder) handovers() (all wire.Handovers) {
	text, _ := f.read(handoversFile)
	_ = json.Unmarshal(text, &all)
	return all
}

// restoreHandovers comes after the snapshots, as one of those may be from just before the last handover.
func (a *Agent) restoreHandovers(folders []*folder) {
	a.applying.Lock()
	defer a.applying.Unlock()
	for _, f := range folders {
		saved := f.handovers()
		now := a.state()
		endsHere := len(saved) > len(now.handovers) && saved[len(saved)-1].To == wire.FormatKey(now.key)
		if !a.follow(saved) && endsHere {
			a.setKey(now.key, saved)
		}
	}
}

func (a *Agent) saveHandovers(now state) error {
	if len(now.handovers) == 0 || now.key.Equal(a.savedHandoverTo) {
		return nil
	}
	text, err := json.Marshal(now.handovers)
	if err == nil {
		err = a.write(handoversFile, text)
	}
	if err != nil {
		return fmt.Errorf("the signing key has been replaced, but a restart would forget that: %w", err)
	}
	a.savedHandoverTo = now.key
	return nil
}

// ownKeys are those that a file on the instance's own disk may be signed with, the newest first.
func (s state) ownKeys() []ed25519.PublicKey {
	keys := []ed25519.PublicKey{s.key}
	for _, h := range slices.Backward(s.handovers) {
		former, _ := wire.ParseKey(h.From) // nil opens nothing
		keys = append(keys, former)
	}
	return keys
}

// planeOfTrust returns the default folder of an instance that has only Nacos, which is named after its --trust. That
// stays the folder of an earlier key if it was used under that one: a new flag must not cost the snapshot or what is spent.
func planeOfTrust(root, trust string) string {
	own := planeDir(root, trust)
	if _, err := os.Stat(own); err == nil {
		return own
	}
	wanted, _ := wire.ParseKey(trust)
	planes, _ := os.ReadDir(root)
	for _, plane := range planes {
		dir := filepath.Join(root, plane.Name())
		instances, _ := os.ReadDir(filepath.Join(dir, "instances"))
		for _, instance := range instances {
			f := folder{path: filepath.Join(dir, "instances", instance.Name())}
			handovers := f.handovers()
			leadsHere := slices.ContainsFunc(handovers, func(h wire.Handover) bool { return h.To == wire.FormatKey(wanted) })
			namedAfter := slices.ContainsFunc(handovers, func(h wire.Handover) bool { return planeDir(root, h.From) == dir })
			if leadsHere && namedAfter {
				return dir
			}
		}
	}
	return own
}
