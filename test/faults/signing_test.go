//go:build linux

package faults

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

func (r *rig) privateKey() ed25519.PrivateKey {
	db, err := store.Open(r.Context(), r.console.Database)
	r.must(err)
	defer db.Close()
	key, err := db.SigningKey(r.Context())
	r.must(err)
	return key.Private
}

func (r *rig) replaceKey(console *harness.Console) (key string) {
	r.Helper()
	result := console.Run("signing-key", "replace", "-m", "it has leaked")
	if result.Code != 0 {
		r.Fatalf("%+v", result)
	}
	return strings.TrimSpace(result.Stdout)
}

// allMoved waits until the console says that Nacos and each instance have the key, and that so many still name an old one.
func (r *rig) allMoved(key string, oldTrust int) {
	r.Helper()
	r.until(func() error {
		status, err := ask[record.KeyStatus](r.console, "/signing-key/status")
		moved := len(status.In(record.KeyOldTrust)) == oldTrust && len(status.In(record.KeyCurrent)) == len(status.Instances)-oldTrust
		if err == nil && (status.Key != key || !moved || len(status.NotInNacos) > 0) {
			err = fmt.Errorf("not all have moved to %s: %+v", key, status)
		}
		return err
	})
}

func TestTheKeyIsReplacedUnderLoad(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	leaked, trust := s.privateKey(), wire.FormatKey(s.key)
	other := s.startConsole(s.console.Database)
	s.addEditor(other)
	pinned := s.addGateway("with --trust", other, "--nacos", s.nacos.Addr, "--nacos-group", "EMPTY", "--trust", trust)
	sleeper := s.addGateway("stopped, on Nacos", nil, "--nacos", s.nacos.Addr, "--trust", trust)

	var key string
	s.startEditing()
	s.survive(fault{
		victim: sleeper,
		begin: func() {
			sleeper.Stop()
			s.replaceKey(s.console)
			s.releasesReach(s.both, s.viaConsole, s.viaNacos, pinned)
		},
		meanwhile: func() { key = s.replaceKey(other) },
		end:       sleeper.Restart,
	})
	s.allMoved(key, 1)
	s.check()

	// With no console to put it right, Nacos gets a release from the old key.
	other.Freeze()
	s.console.Freeze()
	s.wiped.Store(true)
	stale, err := wire.Seal(wire.Release{App: app, Version: 9999, Seq: time.Now().Add(time.Hour).UnixMilli(), Rules: new(rules.Set)}, leaked)
	s.must(err)
	s.until(func() error {
		held, err := s.centre.Get(s.Context(), wire.DataID(app))
		if err != nil {
			return err
		}
		return s.centre.Publish(s.Context(), wire.DataID(app), string(stale), held)
	})
	s.survive(fault{victim: sleeper, begin: func() {}, meanwhile: func() {}, end: sleeper.Restart})
	for _, g := range []*gateway{s.both, s.viaNacos, sleeper} {
		g.WaitUntil("the gateway has refused the old key", func() bool {
			problem, _ := g.Metric("sluice_release_problem")
			return problem == 1
		})
	}
	s.requestsFlow(s.gateways...)
	other.Thaw()
	s.console.Thaw()
	s.suffer()
	if live, err := s.liveRelease(); err != nil || live.Version >= 9999 {
		t.Errorf("the console has recovered a release of the old key: %+v, %v", live, err)
	}
}

func TestABackupFromBeforeANewKeyIsRestored(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var key string
	s.suffer(fault{
		name: "restore, with the old key",
		begin: func() {
			s.backUp()
			key = s.replaceKey(s.console)
			s.allMoved(key, 0)
		},
		meanwhile: s.restore,
		end:       s.recovered,
	})
	s.console.Restart()
	var signing struct{ Key string }
	s.console.API(http.MethodGet, "/signing-key", nil, &signing)
	if signing.Key != key {
		t.Errorf("the database has key %s, want %s", signing.Key, key)
	}
}
