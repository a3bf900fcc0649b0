//go:build linux

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestTheConsoleFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t))
	cutOff := func() {
		r.cutOff(r.both, r.viaConsole)
		r.requestsFlow(r.gateways...)
	}
	r.suffer(killed(r.console, cutOff), frozen(r.console, cutOff), restarted(r.console, cutOff))
}

// cutOff waits until the gateways have noticed that they have no console.
func (r *rig) cutOff(gateways ...*gateway) {
	r.Helper()
	for _, g := range gateways {
		r.until(func() error {
			connected, err := g.Metric("sluice_console_connected")
			if connected != 0 {
				return fmt.Errorf("gateway %q takes itself to be connected", g.name)
			}
			return err
		})
	}
}

func TestNacosFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t))
	bypassed := func() {
		r.releasesReach(r.both, r.viaConsole)
		r.finishEditing()
		r.until(func() error {
			live, err := r.liveRelease()
			if d := live.Delivery; err == nil && (d.Nacos != record.NacosFailing || d.NacosError == "") {
				err = fmt.Errorf("the delivery should show as failing: %+v", d)
			}
			return err
		})
	}
	r.suffer(killed(r.nacos, bypassed), frozen(r.nacos, bypassed), restarted(r.nacos, bypassed))
}

func TestNacosIsWiped(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t))
	r.suffer(fault{
		name: "wiped, with nothing left to deliver",
		begin: func() {
			r.check()
			r.wiped.Store(true)
			r.nacos.Wipe()
		},
		meanwhile: func() { r.requestsFlow(r.gateways...) },
		end:       func() {},
	})
}

func TestRedisFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t))
	degraded := func() {
		for _, g := range []*gateway{r.both, r.viaConsole} {
			r.shows(g, "degraded", func(i record.Instance) bool {
				return slices.ContainsFunc(i.Rules, func(s wire.RuleState) bool { return s.Rule == "shared" && s.State == wire.StateDegraded })
			})
		}
		r.releasesReach(r.gateways...)
		r.requestsFlow(r.gateways...)
	}
	r.suffer(killed(r.redis, degraded), frozen(r.redis, degraded), restarted(r.redis, degraded))
}

func TestAGatewayFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t))
	g := r.viaConsole
	missed := func(presence record.Presence) func() {
		return func() {
			r.shows(g, string(presence), func(i record.Instance) bool { return i.Presence == presence && !i.Current })
			r.releasesReach(r.both, r.viaNacos)
		}
	}
	r.suffer(killed(g, missed(record.Lost)).of(g), frozen(g, missed(record.Lost)).of(g), restarted(g, missed(record.Stopped)).of(g))
}

func TestAGatewaysDiskFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t))
	full := fault{
		name:  "full disk",
		begin: func() { r.must(limitFiles(noRoom, nil, r.both.PID())) },
		meanwhile: func() {
			r.shows(r.both, "unable to save", func(i record.Instance) bool { return strings.Contains(i.Error, "a restart would lose it") })
			r.releasesReach(r.gateways...)
			r.finishEditing()
			said, err := r.listed(r.both)
			r.must(err)
			saved, err := os.ReadFile(r.both.file("snapshot.json"))
			r.must(err)
			if release, err := wire.Open(saved, app, r.key); err != nil || release.Version != said.Version || said.Current {
				r.Errorf("the disk has release %d (%v), and the console shows %+v", release.Version, err, said)
			}
		},
		end: func() { r.must(limitFiles(room, nil, r.both.PID())) },
	}
	r.suffer(full, r.torn(r.viaConsole, "snapshot.json"), r.torn(r.viaNacos, "snapshot.json"), r.torn(r.both, "signing-key.pub"))
}

// torn kills a gateway and leaves half of a file, as a disk that lies about syncing may.
func (r *rig) torn(g *gateway, name string) fault {
	tear := func() {
		info, err := os.Stat(g.file(name))
		r.must(err)
		r.must(os.Truncate(g.file(name), info.Size()/2))
	}
	return fault{name: "torn " + name, victim: g, begin: g.Kill, meanwhile: tear, end: func() {
		g.Restart()
		g.WaitForLog("ignored the envelope from the snapshot")
	}}
}

func (g *gateway) file(name string) string { return filepath.Join(g.Data, "instances", app+".1", name) }
