package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// A Promotion asks for another app's rules.
type Promotion struct {
	From      string
	Rule      string              // "" for all
	Upstreams map[string][]string // of the routes that the target lacks, by name
}

// Promote returns the Change that carries a promotion into an app. newRoutes are those that need upstreams,
// with or without an error.
func (s *Service) Promote(ctx context.Context, actor record.Actor, app string, asked Promotion) (_ Change, newRoutes []string, _ error) {
	if asked.From == "" || asked.From == app {
		return Change{}, nil, fault.Field("from", "name another app to promote from")
	}
	from, err := s.App(ctx, actor, asked.From)
	if err != nil {
		return Change{}, nil, err
	}
	if from.Version == 0 {
		return Change{}, nil, fault.Field("from", "app %q has no release to promote", from.Name)
	}
	target, err := s.Rules(ctx, actor, app, Live)
	if err != nil {
		return Change{}, nil, err
	}
	source, notes, err := s.sourceOf(ctx, from, target.Set)
	if err != nil {
		return Change{}, nil, err
	}
	source.Only, source.Upstreams = asked.Rule, asked.Upstreams
	promoted, err := source.Into(target.Set)
	change := edit(record.Promote, func(base *rules.Set) (draft, error) {
		promoted, err := source.Into(base)
		return draft{set: promoted.Set, renames: promoted.Renames}, err
	})
	change.subject = fmt.Sprintf("%s v%d", from.Name, from.Version)
	change.notes = slices.Concat(notes, promoted.Notes)
	return change, promoted.NewRoutes, err
}

// origin says where a promotion came from, and is "" for any other change.
func (c Change) origin() string {
	if c.action != record.Promote {
		return ""
	}
	return c.subject
}

// checkNewBlocks refuses a promotion into head, which was checked against an earlier release, if it frees what has been blocked since.
func checkNewBlocks(checked, head *store.Snapshot, next draft) error {
	if checked.Version == head.Version {
		return nil
	}
	return rules.NewBlocksFreed(rules.Edited{Set: checked.Set, Renames: checked.RenamesTo(head)}, head.Set, next.edited()).Err()
}

// freedBy says where an edit that is made after p would let in a key that p blocks.
func (p proposal) freedBy(later rules.Edited) rules.Problems {
	return rules.NewBlocksFreed(rules.Edited{Set: p.head.Set, Renames: p.renames}, p.set, later)
}

// sourceOf returns an app's lasting rules, with what became there of the target's rules. The notes say what is left out.
func (s *Service) sourceOf(ctx context.Context, from record.App, target *rules.Set) (_ rules.Environment, notes rules.Problems, _ error) {
	head, err := s.Snapshot(ctx, from, Live)
	if err != nil {
		return rules.Environment{}, nil, err
	}
	running, err := s.runningIn(ctx, new(batch), from, head)
	if err != nil {
		return rules.Environment{}, nil, err
	}
	for _, p := range running {
		if !p.Ends.IsZero() {
			notes.Add(rules.Problem{}.Saying("what plan %s has set in %s for a time is not carried", p.Label(), from.Name))
		}
	}
	c, err := s.canaryIn(ctx, new(batch), from, head)
	if err != nil {
		return rules.Environment{}, nil, err
	}
	if c != nil {
		notes.Add(rules.Problem{}.Saying("what plan %s tries on a canary of %s is not carried", c.plan.Label(), from.Name))
	}
	lasting := withoutTemporary(head.Set, from.Name, running)
	lineages, err := s.store.LastLineages(ctx, from.ID, slices.Collect(maps.Keys(byName(target, nil))))
	names := make(map[int64]string, len(head.Lineage))
	for name, lineage := range head.Lineage {
		names[lineage] = cmp.Or(lasting.Renames[name], name)
	}
	source := rules.Environment{Set: lasting.Set, Became: map[string]string{}}
	for name, lineage := range lineages {
		source.Became[name] = names[lineage]
	}
	return source, notes, err
}

// withoutTemporary returns set as it will be once each of the running plans that has an end is over.
func withoutTemporary(set *rules.Set, app string, running []*store.Plan) rules.Edited {
	lasting := rules.Edited{Set: set}
	for i, p := range slices.Backward(running) {
		if p.Ends.IsZero() {
			continue
		}
		next, _ := without(lasting.Set, p.Trails[app], nil)
		for _, earlier := range running[:i] {
			earlier.Trails[app].Follow(lasting.Set, next.renames)
		}
		lasting = lasting.Then(set, next.edited())
	}
	return lasting
}
