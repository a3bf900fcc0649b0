package poller

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// deliveryTime is how long a release may take to reach a client before that is a fault.
	deliveryTime = 10 * time.Second
	maxStates    = 100
)

// Release is one that an instance may have loaded.
type Release struct {
	Version, Seq int64
	Set          *rules.Set
	Loaded       func() (sentinel.Loaded, error)
}

var commands = map[sentinel.Type]string{
	sentinel.GatewayGroup: "gateway/getApiDefinitions", sentinel.GatewayFlow: "gateway/getRules", sentinel.ParamFlow: "getParamFlowRules",
}

// A reading is the rules that a machine gave back. Those that give the same share one.
type reading struct {
	once     sync.Once
	loaded   sentinel.Loaded
	err      error
	groups   map[string]bool
	compared sync.Map // an app's ID and a release's Seq to the types that differ
	used     atomic.Bool
}

func (p *Poller) readRules(ctx context.Context, at port, target sentinel.Target) (*reading, error) {
	lists, sum := map[sentinel.Type][]byte{}, sha256.New()
	for _, typ := range target.Types() {
		command, query := commands[typ], url.Values{}
		if command == "" {
			command, query = "getRules", url.Values{"type": {string(typ)}}
		}
		list, err := at.list(ctx, command, query)
		if err != nil {
			return nil, err
		}
		lists[typ] = list
		fmt.Fprintf(sum, "%v %d %s", target, len(list), list)
	}
	stored, _ := p.readings.LoadOrStore(string(sum.Sum(nil)), new(reading))
	r := stored.(*reading)
	r.used.Store(true)
	r.once.Do(func() {
		r.loaded, r.err = target.Load(lists)
		r.groups = map[string]bool{}
		for _, name := range r.loaded.Groups() {
			r.groups[name] = true
		}
	})
	return r, nil
}

// differences lists the types in which the rules depart from a release.
func (r *reading) differences(app int64, release Release) ([]sentinel.Type, error) {
	want, err := release.Loaded()
	if err != nil {
		return nil, fmt.Errorf("release %d cannot be compared with what it runs: %w", release.Version, err)
	}
	if r.err != nil {
		return nil, errors.New("it runs rules that Sluice cannot read, so they are not from a release")
	}
	key := [2]int64{app, release.Seq}
	types, known := r.compared.Load(key)
	if !known {
		types = r.loaded.Differences(want)
		r.compared.Store(key, types)
	}
	return types.([]sentinel.Type), nil
}

// check finds which release a machine runs: the live one, the one that it ran before, or neither.
func (p *Poller) check(ctx context.Context, b store.Bound, m store.Machine, w *watch) (wire.Status, error) {
	live, err := p.release(ctx, b, b.App.Version)
	if err != nil {
		return wire.Status{}, err
	}
	has, err := p.readRules(ctx, port(m.Address), b.Target())
	if err != nil {
		return wire.Status{}, err
	}
	w.groups = has.groups
	status := wire.Status{Source: record.SentinelKind, Rules: unenforced(live.Set, b.Target(), m.Version)}
	status.Rules = append(status.Rules, clusterStates(ctx, port(m.Address), b, live.Set)...)
	status.Rules = status.Rules[:min(len(status.Rules), maxStates)]
	types, err := has.differences(b.App.ID, live)
	switch {
	case err != nil:
		status.Error = err.Error()
		return status, nil //nolint:nilerr // it is the instance's fault, and shows as its status
	case len(types) == 0:
		status.Version, status.Seq = live.Version, live.Seq
		return status, nil
	case time.Since(time.UnixMilli(live.Seq)) > deliveryTime:
		status.Error = fmt.Sprintf("its %s rules are not those of v%d: check that it reads %s in group %s, and its Sentinel record log",
			types[0], live.Version, b.DataIDs[types[0]], b.Group)
	}
	if before := m.Status.Version; before > 0 && before < live.Version {
		earlier, err := p.release(ctx, b, before)
		if err != nil {
			return status, err
		}
		if types, err := has.differences(b.App.ID, earlier); err == nil && len(types) == 0 {
			status.Version, status.Seq = earlier.Version, earlier.Seq
		}
	}
	return status, nil
}

// unenforced lists the rules that a version of Sentinel takes and then ignores.
func unenforced(set *rules.Set, target sentinel.Target, version string) (states []wire.RuleState) {
	number := make([]int, 3)
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &number[0], &number[1], &number[2]); err != nil || slices.Compare(number, []int{1, 8, 7}) >= 0 {
		return nil
	}
	for _, r := range set.All() {
		state := wire.RuleState{Rule: r.Head().Name, State: wire.StateUnenforced}
		switch typ := target.ListOf(r); {
		case typ == sentinel.System && slices.Equal(number, []int{1, 8, 6}):
			state.Detail = "Sentinel 1.8.6 loads system rules and counts blocks, but refuses nothing. Run 1.8.7 or later."
		case typ != "" && rules.IsRegex(r):
			state.Detail = "Before 1.8.7, Sentinel takes a regex resource as a plain name."
		default:
			continue
		}
		states = append(states, state)
	}
	return states
}

// clusterStates points the client at the app's token server, and says which cluster limits it is not asking about there.
func clusterStates(ctx context.Context, p port, b store.Bound, set *rules.Set) (states []wire.RuleState) {
	if b.TokenServer == "" {
		return nil
	}
	connected, err := p.pointAt(ctx, b.TokenServer)
	detail := "It is not connected to the token server, and decides by itself."
	if err != nil {
		detail = "It cannot be pointed at the token server: " + err.Error()
	} else if connected {
		return nil
	}
	for _, l := range set.Limits {
		if l.Scope == rules.Cluster && b.Target().ListOf(l) != "" {
			states = append(states, wire.RuleState{Rule: l.Name, State: wire.StateDegraded, Detail: detail})
		}
	}
	return states
}
