//go:build linux

// Package faults breaks one part of a running Sluice at a time, while requests
// flow and rules change, and holds it to the same four promises after each:
// nothing acknowledged is lost, all converge unaided, no request through a
// surviving gateway fails, and the console tells the truth.
package faults

import (
	"crypto/ed25519"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

const app = "shop"

// The tests mostly wait for timeouts, so more of them run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const firstRules = `
routes:
  - {name: listed, desc: d, match: {paths: [/listed]}, upstreams: ["lb://order"]}
  - {name: direct, desc: d, match: {paths: [/direct]}, upstreams: [%q]}
limits:
  - {name: local, desc: d, resource: listed, threshold: 100000}
  - {name: shared, desc: d, resource: direct, threshold: 100000, scope: cluster, algorithm: token-bucket}`

// A rig is every part of Sluice, with buyers, an editor and an observer at work on it.
type rig struct {
	*testing.T
	console *harness.Console // the one that is asked and believed
	nacos   *harness.Nacos
	redis   *harness.Redis
	// The gateways, by where they get releases from.
	both, viaConsole, viaNacos *gateway

	gateways []*gateway
	centre   *nacos.Client
	key      ed25519.PublicKey
	upstream string
	editors  []*editor
	ledger   ledger
	// wiped excuses the console's word on Nacos until it has looked again.
	wiped atomic.Bool
	// rewound means that version numbers may fall, as a change was made on top of a backup.
	rewound atomic.Bool
}

type gateway struct {
	*harness.Gateway
	name    string
	reports bool         // to a console
	serving sync.RWMutex // locked while it is the victim, which gets no requests
	passed  atomic.Int64
}

func newRig(t *testing.T, database string) *rig {
	r := &rig{T: t, nacos: harness.StartNacos(t), redis: harness.StartRedis(t), upstream: harness.StartUpstream(t, nil).URL}
	r.centre = nacostest.Dial(t, nacos.Config{Addr: r.nacos.Addr})
	_, err := r.centre.Register("", "order", strings.TrimPrefix(r.upstream, "http://"))
	r.must(err)
	r.console = r.startConsole(database)
	r.console.Publish(app, fmt.Sprintf(firstRules, r.upstream))
	var signing struct{ Key string }
	r.console.API(http.MethodGet, "/signing-key", nil, &signing)
	r.key, err = wire.ParseKey(signing.Key)
	r.must(err)

	r.both = r.addGateway("both", r.console, "--nacos", r.nacos.Addr)
	// In another group it finds the services, but no release.
	r.viaConsole = r.addGateway("via the console", r.console, "--nacos", r.nacos.Addr, "--nacos-group", "EMPTY")
	r.viaNacos = r.addGateway("via Nacos", nil, "--nacos", r.nacos.Addr, "--trust", signing.Key)
	r.addEditor(r.console)
	r.keep(300*time.Millisecond, r.observe)
	return r
}

func (r *rig) startConsole(database string) *harness.Console {
	return harness.StartConsoleOn(r.T, database, "--nacos", r.nacos.Addr)
}

func (r *rig) addGateway(name string, console *harness.Console, args ...string) *gateway {
	g := &gateway{name: name, reports: console != nil}
	if args = append(args, "--app", app, "--redis", r.redis.URL); g.reports {
		args = append(args, "--console", console.URL, "--token", harness.Token)
	}
	g.Gateway = harness.StartGateway(r.T, args...)
	g.waitServing()
	r.keep(100*time.Millisecond, func() { r.buy(g) })
	r.ledger.Lock()
	defer r.ledger.Unlock()
	r.gateways = append(r.gateways, g)
	return g
}

func (g *gateway) waitServing() {
	g.WaitUntil("the gateway finds the service", func() bool { return harness.Answers(g.URL+"/listed", http.StatusOK) })
}

// inForce is the release that the gateway itself says it enforces.
func (g *gateway) inForce() (int64, error) {
	version, err := g.Metric("sluice_applied_version")
	return int64(version), err
}

// A fault is one thing going wrong, and being put right by nothing but its own end.
type fault struct {
	name   string
	victim *gateway // if it is one
	begin  func()
	// meanwhile waits for what must hold while the fault lasts.
	meanwhile func()
	end       func()
}

// suffer begins each fault while rules are changing. They stop changing before
// it ends, as a later release would hide an earlier one that is stuck.
func (r *rig) suffer(faults ...fault) {
	for _, f := range faults {
		r.Log("fault:", f.name)
		r.startEditing()
		r.survive(f)
		r.check()
		if r.Failed() {
			r.FailNow()
		}
	}
	r.Log("faults over")
	r.startEditing()
	r.stopEditing()
	r.check()
}

func (r *rig) survive(f fault) {
	if f.victim != nil {
		f.victim.serving.Lock()
		defer f.victim.serving.Unlock()
	}
	f.begin()
	f.meanwhile()
	r.stopEditing()
	f.end()
	if f.victim != nil {
		f.victim.waitServing()
	}
}

// A part is a server that can fail as a whole.
type part interface {
	Kill()
	Stop() int
	Restart()
	Freeze()
	Thaw()
}

func killed(p part, meanwhile func()) fault {
	return fault{name: "kill -9", begin: p.Kill, meanwhile: meanwhile, end: p.Restart}
}

func frozen(p part, meanwhile func()) fault {
	return fault{name: "freeze", begin: p.Freeze, meanwhile: meanwhile, end: p.Thaw}
}

func restarted(p part, meanwhile func()) fault {
	return fault{name: "restart", begin: func() { p.Stop() }, meanwhile: meanwhile, end: p.Restart}
}

func (f fault) of(g *gateway) fault {
	f.victim = g
	return f
}

// keep runs job, with a pause after each run, until the test ends.
func (r *rig) keep(pause time.Duration, job func()) {
	var running sync.WaitGroup
	r.Cleanup(running.Wait)
	running.Go(func() {
		for r.Context().Err() == nil {
			job()
			time.Sleep(pause)
		}
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// until waits for check to pass, and fails the test with its last complaint.
func (r *rig) until(check func() error) {
	r.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(150 * time.Millisecond) {
		// One call to a console can take half of the patience, so the last begins after it.
		last := time.Now().After(deadline)
		err := check()
		if err == nil {
			return
		}
		if last {
			r.Fatal("gave up waiting:", err)
		}
	}
}

// ask reads a path of the API from a console that may be away.
func ask[T any](c *harness.Console, path string) (answer T, err error) {
	response, err := c.Try(http.MethodGet, path, nil)
	if err != nil {
		return answer, err
	}
	if response.Status != http.StatusOK {
		return answer, fmt.Errorf("GET %s: %d %s", path, response.Status, response.Body)
	}
	return answer, json.Unmarshal([]byte(response.Body), &answer)
}

func (r *rig) liveRelease() (record.Release, error) {
	answer, err := ask[struct{ Releases []record.Release }](r.console, "/apps/"+app+"/releases?limit=1")
	if err != nil {
		return record.Release{}, err
	}
	return answer.Releases[0], nil
}

// listed is what the console says of a gateway.
func (r *rig) listed(g *gateway) (record.Instance, error) {
	answer, err := ask[struct{ Instances []record.Instance }](r.console, "/apps/"+app+"/instances")
	for _, instance := range answer.Instances {
		if instance.Address == g.Addr {
			return instance, nil
		}
	}
	if err == nil {
		err = fmt.Errorf("the console does not list gateway %q", g.name)
	}
	return record.Instance{}, err
}

// shows waits until what the console says of a gateway is as wanted.
func (r *rig) shows(g *gateway, what string, wanted func(record.Instance) bool) {
	r.Helper()
	r.until(func() error {
		instance, err := r.listed(g)
		if err == nil && !wanted(instance) {
			err = fmt.Errorf("gateway %q should show as %s: %+v", g.name, what, instance)
		}
		return err
	})
}
