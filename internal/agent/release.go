package agent

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Where rules come from, as wire.Status names it.
const (
	fromConsole  = "console"
	fromNacos    = "nacos"
	fromSnapshot = "snapshot"
	fromFile     = wire.FromFile
)

var errNoKey = errors.New("the signing key is not known yet: it comes from the console, or from --trust")

// release is a rule set that was put in force. One from a file has only rules and a source.
type release struct {
	rules        *rules.Set
	version, seq int64
	source       string
	sealed       []byte
	key          ed25519.PublicKey
	signed       wire.Release // what sealed holds
	ended        int          // how many of its ends have been made in rules

	// chosenFor is the plan whose canary the instance is to run, and canary the one that rules is of.
	chosenFor, canary int64
	canaryError       string // why the two differ
}

// apply puts the release in sealed in force, if it is signed and newer.
// Envelopes from every source pass through here.
func (a *Agent) apply(source string, sealed []byte) {
	a.applying.Lock()
	defer a.applying.Unlock()
	if source == fromNacos {
		a.lastFromNacos = sealed
	}
	a.applyLocked(source, sealed)
}

func (a *Agent) applyLocked(source string, sealed []byte) {
	next, err := a.enforce(source, sealed)
	if err != nil {
		a.setProblem(source, fmt.Errorf("ignored the envelope from %s: %w", a.describe(source), err))
		return
	}
	if next == nil {
		a.setProblem(source, nil)
		return
	}
	a.setLive(next)
}

// enforce returns the release that it put in force, or nil if that is no newer.
func (a *Agent) enforce(source string, sealed []byte) (*release, error) {
	now := a.state()
	if now.key == nil {
		return nil, errNoKey
	}
	if now.live != nil && now.live.key.Equal(now.key) && bytes.Equal(sealed, now.live.sealed) {
		return nil, nil
	}
	r, key, err := a.open(sealed)
	if err != nil {
		return nil, err
	}
	// Seq orders the releases of one signer only, or whoever had the old key could outrank the new one for good.
	if now.live != nil && now.live.key.Equal(key) && r.Seq <= now.live.seq {
		return nil, nil
	}
	next := &release{version: r.Version, seq: r.Seq, source: source, sealed: sealed, key: key, signed: r}
	if err := a.enforceDue(next); err != nil {
		return nil, err
	}
	return next, nil
}

func (a *Agent) describe(source string) string {
	switch source {
	case fromNacos:
		return "Nacos"
	case fromSnapshot:
		return "the snapshot " + filepath.Join(a.folder.path, snapshotFile)
	}
	return "the " + source
}
