package control

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic/poller"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// An export is one release as an app's Java clients get it.
type export struct {
	sentinel.Exported
	snapshot *store.Snapshot
	target   sentinel.Target
	refused  error // about rules that came in while the app was being bound
	loaded   func() (sentinel.Loaded, error)
}

// export remembers an app's last two, as instances are compared with the live
// release and with the one that they ran before.
func (s *Service) export(ctx context.Context, b store.Bound, version int64) (*export, error) {
	if version == Live {
		version = b.App.Version
	}
	live := version == b.App.Version
	key := fmt.Sprint(b.App.ID, live)
	if cached, ok := s.exports.Load(key); ok {
		if x := cached.(*export); x.target == b.Target() && x.snapshot.Version == version && (!live || x.snapshot.Seq == b.App.Seq) {
			return x, nil
		}
	}
	snapshot, err := s.Snapshot(ctx, b.App, version)
	if err != nil {
		return nil, err
	}
	x := &export{snapshot: snapshot, target: b.Target()}
	x.Exported, x.refused = exportLists(x.target, snapshot.Set)
	x.loaded = sync.OnceValues(func() (sentinel.Loaded, error) { return x.target.Load(x.JSON) })
	s.exports.Store(key, x)
	return x, nil
}

// exportLists gives the lists as any Nacos can store them.
func exportLists(target sentinel.Target, set *rules.Set) (sentinel.Exported, error) {
	exported, err := target.Export(set)
	for typ, list := range exported.JSON {
		exported.JSON[typ] = wire.EscapeWide(list)
	}
	return exported, err
}

// digest names the content of one list. It is also the ID of an outside edit.
func digest(typ sentinel.Type, content string) string {
	sum := sha256.Sum256([]byte(string(typ) + "\n" + content))
	return hex.EncodeToString(sum[:8])
}

func (x *export) digest() (all string) {
	for _, typ := range x.target.Types() {
		all += digest(typ, string(x.JSON[typ]))
	}
	return all
}

// JavaRelease returns a release of a bound app, or its live one, for the poller to look for on its instances.
func (s *Service) JavaRelease(ctx context.Context, b store.Bound, version int64) (poller.Release, error) {
	x, err := s.export(ctx, b, version)
	if err != nil {
		return poller.Release{}, err
	}
	return poller.Release{Version: x.snapshot.Version, Seq: x.snapshot.Seq, Set: x.snapshot.Set, Loaded: x.loaded}, nil
}

// bound returns an app's binding, or nil if it has none.
func (s *Service) bound(ctx context.Context, appID int64) (*store.Bound, error) {
	b, err := s.store.Bound(ctx, appID)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return &b, err
}

// fitSentinel readies a valid draft for an app that is bound, or that c binds. It
// refuses what Sentinel cannot enforce, and returns what is newly coarser or left out.
func (s *Service) fitSentinel(ctx context.Context, app record.App, b *store.Bound, c Change, head *rules.Set, next *draft) (rules.Problems, error) {
	known, target := map[string]bool{}, c.binds
	if target == nil {
		live, err := s.export(ctx, *b, Live)
		if err != nil {
			return nil, err
		}
		target = &live.target
		for _, note := range slices.Concat(live.Notes, live.LeftOut) {
			known[note.String()] = true
		}
	}
	notes, err := s.numberFlows(ctx, app, head, next)
	if err != nil {
		return nil, err
	}
	exported, err := exportLists(*target, next.set)
	if err != nil {
		return nil, err
	}
	for _, typ := range target.Types() {
		if nacos.CheckContent(string(exported.JSON[typ])) != nil {
			return nil, fault.New(fault.Invalid, "the %s rules would be more than the %d bytes that Nacos takes; split the app", typ, nacos.MaxContent)
		}
	}
	for _, note := range slices.Concat(exported.LeftOut, exported.Notes) {
		if !known[note.String()] {
			notes.Add(note)
		}
	}
	return notes, nil
}

// numberFlows gives each cluster limit a flowId that no other bound app has: its own,
// else the one that it had, else one made from its name, so a preview shows the same.
func (s *Service) numberFlows(ctx context.Context, app record.App, head *rules.Set, next *draft) (notes rules.Problems, err error) {
	had, used := map[string]int64{}, map[int64]bool{0: true}
	for _, l := range head.Limits {
		had[cmp.Or(next.renames[l.Name], l.Name)] = l.FlowID
	}
	var wanted []int64
	for _, l := range next.set.Limits {
		if l.Scope == rules.Cluster {
			used[l.FlowID], wanted = true, append(wanted, l.FlowID, had[l.Name], madeFlowID(app.Name, l.Name))
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	others, err := s.store.TakenFlowIDs(ctx, app.ID, wanted)
	taken := map[int64]bool{0: true}
	for _, id := range others {
		taken[id] = true
	}
	set := *next.set
	set.Limits = slices.Clone(set.Limits)
	for i, l := range set.Limits {
		if l.Scope != rules.Cluster || !taken[l.FlowID] {
			continue
		}
		numbered := *l
		if numbered.FlowID = had[l.Name]; used[numbered.FlowID] || taken[numbered.FlowID] {
			numbered.FlowID = madeFlowID(app.Name, l.Name)
		}
		for used[numbered.FlowID] || taken[numbered.FlowID] {
			numbered.FlowID++
		}
		if l.FlowID != 0 {
			notes.Add(rules.Problem{Rule: l.Name, Field: "flowId"}.Saying("%d belongs to a rule of another app, so this one gets %d", l.FlowID, numbered.FlowID))
		}
		set.Limits[i], used[numbered.FlowID] = &numbered, true
	}
	next.set = &set
	return notes, err
}

// madeFlowID has 48 bits, which any JSON reader keeps exactly.
func madeFlowID(app, rule string) int64 {
	sum := sha256.Sum256([]byte(app + "\n" + rule))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 16)
}
