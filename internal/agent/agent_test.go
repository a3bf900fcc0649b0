package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

type signer struct{ private ed25519.PrivateKey }

var (
	ours     = signer{ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))}
	stranger = signer{ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))}
)

func (s signer) key() string { return wire.FormatKey(s.private.Public().(ed25519.PublicKey)) }

// seal makes a release whose one limit has the version as its threshold.
func (s signer) seal(t *testing.T, version, seq int64) []byte {
	t.Helper()
	set := &rules.Set{Limits: []*rules.Limit{{Meta: rules.Meta{Name: "cap", Desc: "d"}, Resource: "pay", Threshold: float64(version)}}}
	sealed, err := wire.Seal(wire.Release{App: "shop", Version: version, Seq: seq, Rules: set}, s.private)
	must(t, err)
	return sealed
}

type fakeNacos struct {
	changed func(string)
	listed  chan string
	// counted is the instance's own. Unless isSilent, it hears at once of that many members, or that it is the only one.
	counted  func(int, error)
	isSilent bool
	members  int
}

func (n *fakeNacos) Watch(_ context.Context, _ string, changed func(string)) error {
	n.changed = changed
	return nil
}

func (*fakeNacos) Err() error { return nil }

func (n *fakeNacos) Join(_, _ string, _ bool, counted func(int, int, error)) error {
	n.counted = func(members int, err error) { counted(members, 0, err) }
	if !n.isSilent {
		n.counted(max(n.members, 1), nil)
	}
	return nil
}

func (n *fakeNacos) publish(content []byte) { n.changed(string(content)) }

func (n *fakeNacos) Register(_, service, address string) (func(), error) {
	n.listed <- service + " at " + address
	return func() { close(n.listed) }, nil
}

func start(t *testing.T, cfg Config) *Agent {
	t.Helper()
	cfg.App, cfg.Kind, cfg.Token, cfg.Engine = "shop", Service, "secret", cmp.Or(cfg.Engine, engine.New())
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if cfg.Enforce == nil {
		cfg.Enforce = cfg.Engine.Apply
	}
	a, err := Start(cfg)
	must(t, err)
	t.Cleanup(a.Close)
	return a
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func wantNotReady(t *testing.T, a *Agent, why string) {
	t.Helper()
	if err := a.Ready(); err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("readiness is %v, want %q", err, why)
	}
}

func TestOnlyNewerSignedReleasesApply(t *testing.T) {
	nacos := new(fakeNacos)
	a := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir(), Enforce: func(set *rules.Set) error {
		if set.Limits[0].Threshold == 13 {
			return errors.New("unlucky")
		}
		return nil
	}})
	wantNotReady(t, a, "no release has arrived")
	for _, step := range []struct {
		name    string
		sealed  []byte
		version int64
		problem string
	}{
		{"the first", ours.seal(t, 5, 500), 5, ""},
		{"an older one", ours.seal(t, 4, 400), 5, ""},
		{"a stranger's", stranger.seal(t, 9, 900), 5, "not signed"},
		{"plain rules", []byte(`{"limits": []}`), 5, "format 0"},
		{"a deletion", nil, 5, "format 0"},
		{"one that does not compile", ours.seal(t, 13, 1300), 5, "release 13: unlucky"},
		{"a restored database's lower version", ours.seal(t, 2, 600), 2, ""},
	} {
		nacos.publish(step.sealed)
		problem := a.Status().Error
		if a.Version() != step.version || !strings.Contains(problem, step.problem) || (problem == "") != (step.problem == "") {
			t.Errorf("after %s: version %d and problem %q, want %d and %q", step.name, a.Version(), problem, step.version, step.problem)
		}
	}
}

func TestSnapshot(t *testing.T) {
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()}
	first := start(t, cfg)
	nacos.publish(ours.seal(t, 3, 300))
	first.Close()

	second := start(t, cfg)
	if s := second.Status(); second.Ready() != nil || s.Version != 3 || s.Source != fromSnapshot {
		t.Errorf("restarted with status %+v", s)
	}
	second.Close()

	other := cfg
	other.Trust = stranger.key()
	third := start(t, other)
	wantNotReady(t, third, "not signed")
	third.Close()

	must(t, os.Truncate(filepath.Join(first.folder.path, snapshotFile), 40))
	torn := start(t, cfg)
	wantNotReady(t, torn, snapshotFile+": not a Sluice envelope")
	nacos.publish(ours.seal(t, 3, 300))
	eventually(t, "the release to be saved again", func() bool { s := torn.Status(); return s.Version == 3 && s.Error == "" })
}

func TestAnOverlappingRestartGetsTheNewestSnapshot(t *testing.T) {
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir()}
	var old *Agent
	for version := range int64(3) {
		a := start(t, cfg)
		if a.Version() != version {
			t.Errorf("started at version %d, want %d", a.Version(), version)
		}
		if old != nil {
			old.Close()
		}
		nacos.publish(ours.seal(t, version+1, version+1))
		eventually(t, "the snapshot", func() bool { return a.Status().Version == version+1 })
		old, cfg.Trust = a, ""
	}
}

func TestAReleaseThatCannotBeSavedIsInForceButNotApplied(t *testing.T) {
	for name, obstacle := range map[string]func(dataDir string) string{
		"no folder": func(dataDir string) string {
			must(t, os.WriteFile(filepath.Join(dataDir, "instances"), nil, 0o600))
			return filepath.Join(dataDir, "instances")
		},
		"no file": func(dataDir string) string {
			draft := filepath.Join(dataDir, "instances", "shop.1", snapshotFile+".new")
			must(t, os.MkdirAll(draft, 0o700))
			return draft
		},
	} {
		nacos, dataDir := new(fakeNacos), t.TempDir()
		path := obstacle(dataDir)
		a := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: dataDir})
		nacos.publish(ours.seal(t, 1, 100))
		eventually(t, "the failure to show", func() bool { return strings.Contains(a.Status().Error, "a restart would lose it") })
		if a.Ready() != nil || a.Version() != 1 || a.Status().Version != 0 {
			t.Errorf("%s: version %d in force, status %+v", name, a.Version(), a.Status())
		}
		must(t, os.Remove(path))
		eventually(t, "the release to be saved", func() bool { s := a.Status(); return s.Version == 1 && s.Error == "" })
	}
}

func TestIdentity(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", home)
	for _, dataDir := range []string{t.TempDir(), ""} {
		at := func(address string) *Agent {
			return start(t, Config{Nacos: new(fakeNacos), DataDir: dataDir, Address: address})
		}
		a, b := at(":80"), at(":81")
		if a.ID() == b.ID() {
			t.Errorf("two instances are both %s", a.ID())
		}
		a.Close()
		b.Close()
		if again := at(":81"); again.ID() != b.ID() {
			t.Errorf("%s came back first, as %s", b.ID(), again.ID())
		}
		if moved := at(":82"); moved.ID() != a.ID() {
			t.Errorf("%s came back on another port as %s", a.ID(), moved.ID())
		}
	}
}

func TestRuleFileKeepsTheLastGoodSet(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	write := func(text string) { must(t, os.WriteFile(path, []byte(text), 0o600)) }
	limit := func(threshold string) string {
		return "limits: [{name: cap, desc: d, resource: pay, threshold: " + threshold + "}]"
	}
	write(limit("1"))
	a := start(t, Config{RuleFile: path})
	for problem, edit := range map[string]func(){
		"threshold":    func() { write(limit("-1")) },
		"is empty":     func() { write("") },
		"no such file": func() { must(t, os.Remove(path)) },
	} {
		edit()
		eventually(t, problem, func() bool { return strings.Contains(a.Status().Error, problem) })
		if a.Ready() != nil || a.Rules().Limits[0].Threshold != 1 {
			t.Errorf("%s: lost the last good set", problem)
		}
	}
	write(limit("20"))
	eventually(t, "the mended file", func() bool { return a.Rules().Limits[0].Threshold == 20 && a.Status().Error == "" })
}

func TestAnInstanceIsRegisteredOnlyWhileReady(t *testing.T) {
	nacos := &fakeNacos{listed: make(chan string, 1)}
	a := start(t, Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir(), Address: "[::]:80"})
	if err := a.Register(nacos, "", ""); err == nil {
		t.Error("registered an address that nobody can call")
	}
	must(t, a.Register(nacos, "", "192.0.2.1:80"))
	select {
	case <-nacos.listed:
		t.Fatal("registered with no rules")
	case <-time.After(50 * time.Millisecond):
	}
	nacos.publish(ours.seal(t, 1, 100))
	if listed := <-nacos.listed; listed != "shop at 192.0.2.1:80" {
		t.Errorf("registered %s", listed)
	}
	a.Drain()
	if _, open := <-nacos.listed; open {
		t.Error("registered twice")
	}
	wantNotReady(t, a, "stopping")
}
