package control

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/sentinellist"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// fitSentinel readies a valid draft for an app that is bound, or that c binds. It
// refuses what Sentinel cannot enforce, and returns what is newly coarser or left out.
func (s *Service) fitSentinel(ctx context.Context, app record.App, b *store.Bound, c Change, head *rules.Set, next *draft) (rules.Problems, error) {
	known, target := map[string]bool{}, c.binds
	if target == nil {
		live, err := s.Lists.Live(ctx, *b)
		if err != nil {
			return nil, err
		}
		target = &live.Target
		for _, note := range slices.Concat(live.Notes, live.LeftOut) {
			known[note.String()] = true
		}
	}
	notes, err := s.numberFlows(ctx, app, head, next)
	if err != nil {
		return nil, err
	}
	exported, err := sentinellist.Export(*target, next.set)
	if err != nil {
		return nil, err
	}
	if c.binds != nil && app.ID != 0 {
		if err := s.fitEnds(ctx, app, *target, next.set); err != nil {
			return nil, err
		}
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

// fitEnds refuses a binding under which a running plan could not be taken back, as its change would then stay for good.
func (s *Service) fitEnds(ctx context.Context, app record.App, target sentinel.Target, set *rules.Set) error {
	head, err := s.Snapshot(ctx, app, app.Version)
	if err != nil {
		return err
	}
	running, err := s.runningIn(ctx, new(batch), app, head)
	if err != nil {
		return err
	}
	withoutLater := set
	for _, plan := range slices.Backward(running) {
		// A plan may end before those that started later, or after them.
		first, _ := without(set, plan.Trails[app.Name].Clone(), nil)
		last, _ := without(withoutLater, plan.Trails[app.Name].Clone(), nil)
		withoutLater = last.set
		for _, ended := range []draft{first, last} {
			if _, err := s.numberFlows(ctx, app, set, &ended); err != nil {
				return err
			}
			if _, err := target.Export(ended.set); err != nil {
				return fault.New(fault.Conflict, "plan %s could not end under this binding, so end it or keep it first: %v", plan.Label(), err)
			}
		}
	}
	return nil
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
