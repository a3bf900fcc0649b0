//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// buy sends a request that needs Nacos's list of services, and one that needs Redis's allowance.
func (r *rig) buy(g *gateway) {
	if !g.serving.TryRLock() {
		return
	}
	defer g.serving.RUnlock()
	for _, path := range []string{"/listed", "/direct"} {
		if answer, err := harness.Try(http.MethodGet, g.URL+path, ""); err != nil || answer.Status != http.StatusOK {
			r.Errorf("%s through gateway %q: %d %s %v", path, g.name, answer.Status, answer.Body, err)
		}
	}
	g.passed.Add(1)
}

// requestsFlow waits until each of the gateways has served for another second or so.
func (r *rig) requestsFlow(gateways ...*gateway) {
	r.Helper()
	goals := map[*gateway]int64{}
	for _, g := range gateways {
		goals[g] = g.passed.Load() + 10
	}
	for g, goal := range goals {
		g.WaitUntil("it serves more requests", func() bool { return g.passed.Load() >= goal })
	}
}

// A ledger is what the consoles have acknowledged. Its lock also guards the rig's list of gateways.
type ledger struct {
	sync.Mutex
	tried    int
	versions map[string]int64 // by change, which is both a reason and the name of the group that it adds
	refusal  string           // the latest that a console gave
}

func (l *ledger) nextChange() string {
	l.Lock()
	defer l.Unlock()
	l.tried++
	return fmt.Sprintf("change-%d", l.tried)
}

func (l *ledger) acknowledged() map[string]int64 {
	l.Lock()
	defer l.Unlock()
	return maps.Clone(l.versions)
}

// An editor adds one rule after another through one console.
type editor struct {
	console *harness.Console
	wanted  atomic.Bool
	busy    sync.Mutex
	done    atomic.Int64
}

func (r *rig) addEditor(console *harness.Console) {
	e := &editor{console: console}
	r.editors = append(r.editors, e)
	r.keep(300*time.Millisecond, func() {
		e.busy.Lock()
		defer e.busy.Unlock()
		if e.wanted.Load() && r.edit(console) {
			e.done.Add(1)
		}
	})
}

// startEditing returns once every console has taken two more changes.
func (r *rig) startEditing() {
	r.Helper()
	for _, e := range r.editors {
		e.wanted.Store(true)
	}
	for _, e := range r.editors {
		goal := e.done.Load() + 2
		e.console.WaitUntil("it takes changes", func() bool { return e.done.Load() >= goal })
	}
}

// stopEditing does not wait for a change that is under way.
func (r *rig) stopEditing() {
	for _, e := range r.editors {
		e.wanted.Store(false)
	}
}

// finishEditing does.
func (r *rig) finishEditing() {
	r.stopEditing()
	for _, e := range r.editors {
		e.busy.Lock()
		e.busy.Unlock() //nolint:staticcheck // taking the lock is the wait
	}
}

type ruleFile struct {
	Version int64
	Rules   map[string][]map[string]any
}

// edit adds a group to the rules that it reads, and reports whether that was acknowledged.
func (r *rig) edit(console *harness.Console) bool {
	const path = "/apps/" + app + "/rules"
	var base ruleFile
	if answer, err := console.Try(http.MethodGet, path, nil); !r.accepted(answer, err, &base) {
		return false
	}
	change := r.ledger.nextChange()
	base.Rules["groups"] = append(base.Rules["groups"], map[string]any{"name": change, "desc": "d", "match": map[string]any{"paths": []string{"/" + change}}})
	var outcome record.Outcome
	answer, err := console.Try(http.MethodPut, path, map[string]any{"baseVersion": base.Version, "reason": change, "rules": base.Rules})
	if !r.accepted(answer, err, &outcome) {
		return false
	}
	r.ledger.Lock()
	defer r.ledger.Unlock()
	if r.ledger.versions == nil {
		r.ledger.versions = map[string]int64{}
	}
	r.ledger.versions[change] = outcome.Version
	return true
}

// accepted decodes a success. Otherwise a console must give no answer, or say that it is unavailable.
func (r *rig) accepted(answer harness.Response, err error, into any) bool {
	switch {
	case err != nil:
	case answer.Status == http.StatusServiceUnavailable:
		r.ledger.Lock()
		defer r.ledger.Unlock()
		r.ledger.refusal = answer.Body
	case answer.Status != http.StatusOK || json.Unmarshal([]byte(answer.Body), into) != nil:
		r.Errorf("an editor was told %d %s", answer.Status, answer.Body)
	default:
		return true
	}
	return false
}

// observe holds what the console says against the gateways and Nacos. It asks
// them second, and their releases only rise, so none may be behind its word.
func (r *rig) observe() {
	r.ledger.Lock()
	gateways := slices.Clone(r.gateways)
	r.ledger.Unlock()
	for _, g := range gateways {
		if !g.reports || r.rewound.Load() || !g.serving.TryRLock() {
			continue
		}
		g.serving.RUnlock() // the console may keep us waiting
		said, err := r.listed(g)
		if err != nil || !g.serving.TryRLock() {
			continue
		}
		if runs, err := g.inForce(); err == nil && runs < said.Version && said.Presence == record.Live && !r.rewound.Load() {
			r.Errorf("the console says that gateway %q has applied release %d, and it runs %d", g.name, said.Version, runs)
		}
		g.serving.RUnlock()
	}
	excused := r.wiped.Load()
	if said, err := r.liveRelease(); err == nil && said.Delivery.Nacos == record.NacosPublished {
		if held, err := r.inNacos(); err == nil && held < said.Version && !excused && !r.wiped.Load() {
			r.Errorf("the console says that release %d is in Nacos, which holds %d", said.Version, held)
		}
	}
}

// inNacos is the release that Nacos holds, or 0.
func (r *rig) inNacos() (int64, error) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	held, err := r.centre.Get(ctx, wire.DataID(app))
	if err != nil || held == "" {
		return 0, err
	}
	release, err := wire.Open([]byte(held), app, wire.HandoversIn([]byte(held)).Follow(r.key))
	return release.Version, err
}

// releasesReach waits until a release newer than any so far is in force on each of the gateways.
func (r *rig) releasesReach(gateways ...*gateway) {
	r.Helper()
	before, err := r.liveRelease()
	r.must(err)
	r.until(func() (err error) {
		for _, g := range gateways {
			if runs, failure := g.inForce(); runs <= before.Version {
				err = errors.Join(err, failure, fmt.Errorf("gateway %q runs release %d, and none after %d", g.name, runs, before.Version))
			}
		}
		return err
	})
}
