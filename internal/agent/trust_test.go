package agent

import (
	"bytes"
	"crypto/ed25519"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// An heir is a key that others have handed over to.
type heir struct {
	signer
	handovers wire.Handovers
}

func (h heir) replaced(seed byte) heir {
	next := signer{ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))}
	return heir{next, h.handovers.Then(h.private, wire.PublicKey(next.private))}
}

func (h heir) seal(t *testing.T, version, seq int64) []byte {
	t.Helper()
	r, err := wire.Open(h.signer.seal(t, version, seq), "shop", wire.PublicKey(h.private))
	must(t, err)
	r.Handovers = h.handovers
	sealed, err := wire.Seal(r, h.private)
	must(t, err)
	return sealed
}

var (
	firstKey  = heir{signer: ours}
	secondKey = firstKey.replaced(3)
	thirdKey  = secondKey.replaced(4)
)

func wantVersion(t *testing.T, a *Agent, version int64) {
	t.Helper()
	if a.Version() != version {
		t.Fatalf("version %d is in force, want %d: %+v", a.Version(), version, a.Status())
	}
}

func TestAReplacedKeyStaysRefused(t *testing.T) {
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()}
	a := start(t, cfg)
	nacos.publish(firstKey.seal(t, 1, math.MaxInt64))
	nacos.publish(secondKey.seal(t, 2, 200))
	wantVersion(t, a, 2)
	offerOldKey := func() {
		nacos.publish(firstKey.seal(t, 66, 6600))
		nacos.publish(firstKey.replaced(9).seal(t, 67, 6700))
	}
	offerOldKey()
	wantVersion(t, a, 2)
	a.Close()

	a = start(t, cfg)
	offerOldKey()
	wantVersion(t, a, 2)
	if got, want := a.Status().Signing, (wire.Signing{TakesHandovers: true, Key: secondKey.key(), Trust: ours.key()}); got != want {
		t.Errorf("it reports %+v, want %+v", got, want)
	}
	a.Close()

	must(t, os.Remove(filepath.Join(a.folder.path, snapshotFile)))
	a = start(t, cfg)
	offerOldKey()
	wantVersion(t, a, 0)
	nacos.publish(thirdKey.seal(t, 3, 300))
	wantVersion(t, a, 3)
}

func TestOnlyTheTrustedKeyHandsOver(t *testing.T) {
	nacos := new(fakeNacos)
	a := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()})
	unsigned := heir{signer: stranger}.replaced(9)
	unsigned.handovers[0].From = ours.key()
	nacos.publish(unsigned.seal(t, 66, 6600))
	wantVersion(t, a, 0)
	nacos.publish(thirdKey.seal(t, 3, 300))
	wantVersion(t, a, 3)
}

func TestANewTrustFlagWinsBackAnInstance(t *testing.T) {
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()}
	a := start(t, cfg)
	astray := firstKey.replaced(9)
	nacos.publish(astray.seal(t, 66, 6600))
	a.Close()

	cfg.Trust = secondKey.key()
	a = start(t, cfg)
	nacos.publish(astray.seal(t, 67, 6700))
	wantVersion(t, a, 0)
	nacos.publish(secondKey.seal(t, 2, 200))
	wantVersion(t, a, 2)
}

func TestANewTrustFlagKeepsTheDefaultFolder(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	nacos := new(fakeNacos)
	before := start(t, Config{Nacos: nacos, Trust: ours.key()})
	nacos.publish(secondKey.seal(t, 2, 200))
	before.Close()

	after := start(t, Config{Nacos: nacos, Trust: secondKey.key()})
	wantVersion(t, after, 2)
	if after.ID() != before.ID() {
		t.Errorf("%s has become %s", before.ID(), after.ID())
	}
}
